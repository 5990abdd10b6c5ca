/* A task's output in the log: its first part, redacted, in records that are neither huge nor countless. */
#include "record/writer.h"

/* While a log is this short, output is written as it comes. After that it waits until it fills a record. */
#define PROMPT_RECORDS 64
#define FEED_MAX 1024
#define UTF8_MAX 4

/* How much of the end may be the first part of a character, which two records would turn into U+FFFD. */
static size_t unfinished(const char *data, size_t size)
{
	for (size_t back = 1; back < UTF8_MAX && back <= size; back++)
		if ((unsigned char)data[size - back] >= 0xc0)
			return text_utf8_length(data + size - back, back) == 0 ? back : 0;
	return 0;
}

static int write_pending(struct audit *audit, struct output_stream *stream, bool end, struct error *err)
{
	size_t size = stream->size - (end ? 0 : unfinished(stream->pending, stream->size));
	if (size == 0)
		return 0;
	AUTO_ARENA struct arena arena = { 0 };
	struct record record = record_begin(&arena, audit, RECORD_OUTPUT);
	json_put_string(&record.json, "stream", stream == &audit->streams[AUDIT_STDOUT] ? "stdout" : "stderr");
	json_put_bytes(&record.json, "text", (struct bytes){ stream->pending, size });
	stream->size -= size;
	memmove(stream->pending, stream->pending + size, stream->size);
	return record_commit(&record, err);
}

static int add_pending(struct audit *audit, struct output_stream *stream, const struct text *clean, struct error *err)
{
	int result = 0;
	for (size_t at = 0; at < clean->size; at++) {
		stream->pending[stream->size++] = clean->data[at];
		if (stream->size == sizeof(stream->pending))
			ATTEMPT(result, err, write_pending(audit, stream, false, &attempt_err));
	}
	return result;
}

int output_flush(struct audit *audit, bool end, struct error *err)
{
	int result = 0;
	FOR_EACH_IN_TABLE(stream, audit->streams) {
		AUTO_ARENA struct arena arena = { 0 };
		struct text clean = { .arena = &arena };
		if (end)
			redactor_finish(&stream->redactor, &audit->ledger->output_room, &clean);
		ATTEMPT(result, err, add_pending(audit, stream, &clean, &attempt_err));
		ATTEMPT(result, err, write_pending(audit, stream, end, &attempt_err));
	}
	return result;
}

int audit_output(struct audit *audit, enum audit_stream stream, struct bytes chunk, struct error *err)
{
	if (!audit)
		return 0;
	struct ledger *ledger = audit->ledger;
	struct output_stream *own = &audit->streams[stream];
	ledger->output_bytes += chunk.size;
	if (ledger->output_room == 0)
		return 0;

	int result = 0;
	for (size_t at = 0; at < chunk.size && ledger->output_room > 0; at += FEED_MAX) {
		AUTO_ARENA struct arena arena = { 0 };
		struct text clean = { .arena = &arena };
		struct bytes part = { chunk.data + at, chunk.size - at < FEED_MAX ? chunk.size - at : FEED_MAX };
		redactor_feed(&own->redactor, part, &ledger->output_room, &clean);
		ATTEMPT(result, err, add_pending(audit, own, &clean, &attempt_err));
	}
	if (writer_link(audit)->records + ledger->lost < PROMPT_RECORDS || ledger->output_room == 0)
		ATTEMPT(result, err, output_flush(audit, false, &attempt_err));
	return result;
}
