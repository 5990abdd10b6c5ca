/* A printable text is valid UTF-8 without control characters, whatever it was made from. */
#include "fuzz.h"

#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	assert(text_utf8_length((const char *)data, size) <= size);
	const char *shown = text_printable(&arena, arena_copy(&arena, data, size));
	for (const char *at = shown, *end = shown + strlen(shown); at < end;) {
		size_t length = text_utf8_length(at, (size_t)(end - at));
		assert(length > 0 && (unsigned char)*at >= ' ' && *at != 0x7f);
		at += length;
	}
	assert(streq(text_printable(&arena, shown), shown));
	return 0;
}
