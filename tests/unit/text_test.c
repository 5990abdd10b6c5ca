#include "base/text.h"
#include "unit.h"

static void a_text_grows_and_stays_terminated(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct text text = { .arena = &arena };
	assert_string_equal(text_string(&text), "");
	for (size_t i = 0; i < 5000; i++) {
		text_printf(&text, "%zu", i % 10);
		assert_int_equal(strlen(text.data), i + 1);
		assert_int_equal(text.data[i / 2], '0' + i / 2 % 10);
	}
}

static void splitting_drops_empty_pieces(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	assert_string_equal(text_join(&arena, text_split(&arena, ",a, b,,c ", ", "), "|"), "a|b|c");
	assert_int_equal(text_split(&arena, ",,", ",").count, 0);
}

static void only_the_shortest_form_of_a_scalar_value_is_utf8(void **state)
{
	(void)state;
	static const char *const good[] = { "a", "\xc2\x80", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xf4\x8f\xbf\xbf" };
	static const char *const bad[] = {
		"", "\x80", "\xc0\xaf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\xc2z"
	};
	FOR_EACH_IN_TABLE(text, good)
		assert_int_equal(text_utf8_length(*text, strlen(*text)), strlen(*text));
	FOR_EACH_IN_TABLE(text, bad)
		assert_int_equal(text_utf8_length(*text, strlen(*text)), 0);
}

static void nothing_printable_can_steer_a_terminal(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	assert_string_equal(text_printable(&arena, "\x1b[2J\n\xc2\x9b\xff\xc3\xa9"),
	                    "\\x1b[2J\\x0a\\xc2\\x9b\\xff\xc3\xa9");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_text_grows_and_stays_terminated),
		cmocka_unit_test(splitting_drops_empty_pieces),
		cmocka_unit_test(only_the_shortest_form_of_a_scalar_value_is_utf8),
		cmocka_unit_test(nothing_printable_can_steer_a_terminal),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
