/* ttrpc's frames: a big-endian length and stream number, a type, flags, and a body. Nothing here does I/O. */
#pragma once

#include "base/macros.h"

#define FRAME_HEADER_SIZE 10
#define FRAME_BODY_MAX ((size_t)4 * 1024 * 1024)

enum frame_type {
	FRAME_REQUEST = 1,
	FRAME_RESPONSE = 2,
};

struct frame {
	uint32_t stream;
	uint8_t type;
	bool oversized; /* then the body is empty, and the reader skips what was announced */
	struct bytes body;
};

/* A zeroed one is at the start of a frame. */
struct frame_reader {
	uint8_t header[FRAME_HEADER_SIZE];
	size_t header_size;
	char *body;
	size_t body_size;
	size_t to_skip;
};

/* Consumes `input` up to the end of the next frame. False once it is used up. The body lasts until the next call. */
bool frame_read(struct frame_reader *reader, struct bytes *input, struct frame *out);
void frame_reader_free(struct frame_reader *reader);

void frame_write_header(uint8_t header[FRAME_HEADER_SIZE], const struct frame *frame);
