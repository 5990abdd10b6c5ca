/* A number that is accepted is what the C library reads, or reads back from its printed form. */
#include "fuzz.h"

#include <stdlib.h>

#include "base/number.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = arena_copy(&arena, data, size);
	struct error err;
	struct bitmap bitmap;
	uint64_t value;
	uint64_t again;
	int64_t integer;
	uint32_t id;
	if (number_parse_id(text, &id, &err) == 0)
		assert(id != UINT32_MAX && id == strtoull(text, NULL, 10));
	if (number_parse_i64(text, INT64_MIN, INT64_MAX, &integer, &err) == 0)
		assert(integer == strtoll(text, NULL, 10));
	if (number_parse_size(text, &value, &err) == 0)
		assert(number_parse_size(number_format_size(&arena, value), &again, &err) == 0 && again == value);
	if (number_parse_duration(text, &value, &err) == 0)
		assert(number_parse_duration(number_format_duration(&arena, value), &again, &err) == 0 &&
		       again == value);
	if (number_parse_bitmap(text, &bitmap, &err) == 0)
		assert((bitmap_count(&bitmap) > 0) == (strpbrk(text, "0123456789") != NULL));
	return 0;
}
