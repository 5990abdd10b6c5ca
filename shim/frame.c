#include "shim/frame.h"

#include "shim/heap.h"

static uint32_t get_u32(const uint8_t *at)
{
	return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static void put_u32(uint8_t *at, uint32_t value)
{
	for (int index = 0; index < 4; index++)
		at[index] = (uint8_t)(value >> (24 - 8 * index));
}

/* The only way that input is read: takes at most `wanted` bytes, into `out` unless that is NULL. */
static size_t take(struct bytes *input, void *out, size_t wanted)
{
	size_t size = wanted < input->size ? wanted : input->size;
	if (size == 0)
		return 0;
	if (out)
		memcpy(out, input->data, size);
	input->data += size;
	input->size -= size;
	return size;
}

bool frame_read(struct frame_reader *reader, struct bytes *input, struct frame *out)
{
	if (reader->header_size == 0)
		frame_reader_free(reader);
	reader->to_skip -= take(input, NULL, reader->to_skip);
	reader->header_size +=
		take(input, reader->header + reader->header_size, FRAME_HEADER_SIZE - reader->header_size);
	if (reader->header_size < FRAME_HEADER_SIZE)
		return false;

	size_t size = get_u32(reader->header);
	struct frame frame = { .stream = get_u32(reader->header + 4), .type = reader->header[8] };
	if (size > FRAME_BODY_MAX) {
		frame.oversized = true;
		reader->to_skip = size;
	} else {
		if (!reader->body)
			reader->body = heap_checked(malloc(size + 1));
		reader->body_size += take(input, reader->body + reader->body_size, size - reader->body_size);
		if (reader->body_size < size)
			return false;
		frame.body = (struct bytes){ reader->body, size };
	}
	reader->header_size = 0;
	*out = frame;
	return true;
}

void frame_reader_free(struct frame_reader *reader)
{
	free(reader->body);
	reader->body = NULL;
	reader->body_size = 0;
}

void frame_write_header(uint8_t header[FRAME_HEADER_SIZE], const struct frame *frame)
{
	put_u32(header, (uint32_t)frame->body.size);
	put_u32(header + 4, frame->stream);
	header[8] = frame->type;
	header[9] = 0;
}
