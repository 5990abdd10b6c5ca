#include "base/number.h"
#include "unit.h"

struct reading {
	const char *text;
	uint64_t value;
};

static void an_id_is_plain_digits_below_the_reserved_one(void **state)
{
	(void)state;
	static const char *const bad[] = { "",   "-1",  "-0",  "+1",         " 1",         "1 ",
		                           "1a", "0x1", "1.0", "4294967295", "4294967296", "18446744073709551616" };
	struct error err;
	uint32_t id = 7;
	FOR_EACH_IN_TABLE(text, bad)
		assert_int_equal(number_parse_id(*text, &id, &err), -EINVAL);
	assert_int_equal(id, 7);
	assert_int_equal(number_parse_id("4294967294", &id, &err), 0);
	assert_int_equal(id, 4294967294);
}

static void integers_reach_both_ends_and_no_further(void **state)
{
	(void)state;
	struct error err;
	int64_t value;
	assert_int_equal(number_parse_i64("-9223372036854775808", INT64_MIN, INT64_MAX, &value, &err), 0);
	assert_true(value == INT64_MIN);
	assert_int_equal(number_parse_i64("-9223372036854775809", INT64_MIN, INT64_MAX, &value, &err), -EINVAL);
	assert_int_equal(number_parse_i64("9223372036854775808", INT64_MIN, INT64_MAX, &value, &err), -EINVAL);
	assert_int_equal(number_parse_i64("-", INT64_MIN, INT64_MAX, &value, &err), -EINVAL);
	assert_int_equal(number_parse_i64("-2", -1, 1, &value, &err), -EINVAL);
}

static void sizes_are_read_as_people_write_them(void **state)
{
	(void)state;
	static const struct reading good[] = { { "0", 0 },
		                               { "512M", 512 << 20 },
		                               { "512MiB", 512 << 20 },
		                               { "512 mb", 512 << 20 },
		                               { "1.5g", 3 << 29 },
		                               { "7B", 7 } };
	static const char *const bad[] = { "", "M", "-1", "1.", ".5k", "1x", "1k1", "0.1", "8388608T", "1,5g" };
	struct error err;
	uint64_t value;
	FOR_EACH_IN_TABLE(reading, good) {
		assert_int_equal(number_parse_size(reading->text, &value, &err), 0);
		assert_int_equal(value, reading->value);
	}
	FOR_EACH_IN_TABLE(text, bad)
		assert_int_equal(number_parse_size(*text, &value, &err), -EINVAL);
}

static void times_are_read_as_people_write_them(void **state)
{
	(void)state;
	static const struct reading good[] = {
		{ "90", 90000 }, { "250ms", 250 }, { "1.5h", 5400000 }, { "1h30m", 5400000 }, { "2 days", 172800000 }
	};
	static const char *const bad[] = { "", "s", "-1s", "1h30", "0.0001s", "1y", "999999999999d" };
	struct error err;
	uint64_t value;
	FOR_EACH_IN_TABLE(reading, good) {
		assert_int_equal(number_parse_duration(reading->text, &value, &err), 0);
		assert_int_equal(value, reading->value);
	}
	FOR_EACH_IN_TABLE(text, bad)
		assert_int_equal(number_parse_duration(*text, &value, &err), -EINVAL);
}

static void what_is_printed_reads_back(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	uint64_t seed = 4;
	for (int round = 0; round < 5000; round++) {
		uint64_t value = random_next(&seed) >> random_below(&seed, 64);
		value = (value << random_below(&seed, 45)) & INT64_MAX;
		uint64_t read;
		struct error err;
		assert_int_equal(number_parse_size(number_format_size(&arena, value), &read, &err), 0);
		assert_int_equal(read, value);
		assert_int_equal(number_parse_duration(number_format_duration(&arena, value), &read, &err), 0);
		assert_int_equal(read, value);
	}
	assert_string_equal(number_format_size(&arena, 3 << 29), "1536MiB");
	assert_string_equal(number_format_duration(&arena, 600000), "10m");
}

static void a_range_sets_exactly_its_bits(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const size_t word_bits = 8 * sizeof(unsigned long);
	uint64_t seed = 5;
	struct bitmap bitmap;
	struct error err;
	for (int round = 0; round < 2000; round++) {
		size_t first = random_below(&seed, BITMAP_BITS);
		size_t last = first + random_below(&seed, BITMAP_BITS - first);
		assert_int_equal(
			number_parse_bitmap(arena_printf(&arena, "%zu-%zu, %zu", first, last, first), &bitmap, &err),
			0);
		assert_int_equal(bitmap_count(&bitmap), last - first + 1);
		assert_true(bitmap.words[first / word_bits] >> first % word_bits & 1);
		assert_true(bitmap.words[last / word_bits] >> last % word_bits & 1);
	}
	static const char *const bad[] = { "8192", "2-1", "1-", "-1", "1 2", "a", "1-2-3" };
	FOR_EACH_IN_TABLE(text, bad)
		assert_int_equal(number_parse_bitmap(*text, &bitmap, &err), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_id_is_plain_digits_below_the_reserved_one),
		cmocka_unit_test(integers_reach_both_ends_and_no_further),
		cmocka_unit_test(sizes_are_read_as_people_write_them),
		cmocka_unit_test(times_are_read_as_people_write_them),
		cmocka_unit_test(what_is_printed_reads_back),
		cmocka_unit_test(a_range_sets_exactly_its_bits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
