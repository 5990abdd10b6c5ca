#include "base/file.h"
#include "spec_support.h"

static const char *rewritten(struct arena *arena, struct bytes text, enum json_syntax syntax, bool indent)
{
	const struct json *document = NULL;
	struct error err;
	struct json_writer writer = { .text.arena = arena, .indent = indent };
	assert_int_equal(json_parse(arena, text, syntax, &document, &err), 0);
	json_put_value(&writer, NULL, document);
	return json_written(&writer).data;
}

static void numbers_order_and_repeated_keys_are_kept(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes text = requoted(&arena, "{'b':18446744073709551615,'':[-1.50e3,true,null,{}],'b':'\\n\\\\ud800'}");
	assert_string_equal(rewritten(&arena, text, JSON_STRICT, false), text.data);
	assert_string_equal(rewritten(&arena, requoted(&arena, "'\\ud83d\\uDE00'"), JSON_STRICT, false),
	                    "\"\xf0\x9f\x98\x80\"");
	assert_string_equal(rewritten(&arena, requoted(&arena, "/* a */ [1,[]] // b"), JSON_WITH_COMMENTS, true),
	                    "[\n  1,\n  []\n]");
}

static void what_is_not_json_is_refused_with_its_place(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "", "line 1, column 1: invalid JSON" },
		{ "{\n'a':1,\n}", "line 3, column 1: invalid JSON" },
		{ "[1", "invalid JSON" },
		{ "{} {}", "invalid JSON" },
		{ "{} 'open", "invalid JSON" },
		{ "// note\n1", "invalid JSON" },
		{ "'\xff'", "invalid JSON" },
		{ "'\\ud800/etc'", "line 1, column 2: invalid JSON: \\ud8.. is half of a surrogate pair" },
		{ "'\\ud800\\u0041'", "half of a surrogate pair" },
		{ "'\\udc00'", "half of a surrogate pair" },
		{ "{'a':'x\\u0000'}", "a: a string may not contain a NUL" },
		{ "{'\\u0000':1}", "may not contain a NUL" },
		{ "\xff\xfe{", "UTF-16" },
	};
	FOR_EACH_IN_TABLE(refusal, cases) {
		AUTO_ARENA struct arena arena = { 0 };
		const struct json *document = NULL;
		struct error err;
		assert_int_equal(json_parse(&arena, requoted(&arena, refusal->input), JSON_STRICT, &document, &err),
		                 -EINVAL);
		assert_contains(err.message, refusal->message);
		assert_null(document);
	}
}

static void nesting_ends_at_its_limit(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const struct json *document;
	struct error err;
	char text[2 * (JSON_DEPTH_MAX + 1)];
	memset(text, ']', sizeof(text));
	memset(text, '[', sizeof(text) / 2);
	assert_int_equal(json_parse(&arena, (struct bytes){ text + 1, sizeof(text) - 2 }, JSON_STRICT, &document, &err),
	                 0);
	assert_int_equal(json_parse(&arena, (struct bytes){ text, sizeof(text) }, JSON_STRICT, &document, &err),
	                 -EINVAL);
	assert_contains(err.message, "limit of 64");
}

/* With a million items, a quadratic step would never end. */
static void the_largest_document_is_read_and_one_byte_more_is_not(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const struct json *document;
	struct error err;
	static const char item[16] = ",\"escaped\\n tex\"";
	char *text = arena_alloc(&arena, INPUT_FILE_MAX + 1, 1);
	for (size_t at = 0; at < INPUT_FILE_MAX; at += sizeof(item))
		memcpy(text + at, item, sizeof(item));
	text[0] = '[';
	text[INPUT_FILE_MAX - 2] = '"';
	text[INPUT_FILE_MAX - 1] = ']';
	assert_int_equal(json_parse(&arena, (struct bytes){ text, INPUT_FILE_MAX }, JSON_STRICT, &document, &err), 0);
	assert_int_equal(document->children.count, INPUT_FILE_MAX / sizeof(item));
	assert_int_equal(json_parse(&arena, (struct bytes){ text, INPUT_FILE_MAX + 1 }, JSON_STRICT, &document, &err),
	                 -EFBIG);
	assert_contains(err.message, "16 MiB");
}

static void any_bytes_are_written_as_json_that_reads_back(void **state)
{
	(void)state;
	static const char *const pieces[] = { "a",    "u",    "d8",       "\"",           "\\",  "\n",
		                              "\x1b", "\x7f", "\xc2\x9b", "\xe2\x82\xac", "\xff" };
	uint64_t seed = 3;
	for (int round = 0; round < 2000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct text raw = { .arena = &arena };
		struct text expected = { .arena = &arena };
		for (size_t left = random_below(&seed, 12); left > 0; left--) {
			const char *piece = pieces[random_below(&seed, COUNT_OF(pieces))];
			text_add(&raw, piece);
			text_add(&expected, streq(piece, "\xff") ? "\xef\xbf\xbd" : piece);
		}
		struct json_writer writer = { .text.arena = &arena };
		json_begin_object(&writer, NULL);
		json_put_string(&writer, text_string(&raw), text_string(&raw));
		json_end_object(&writer);
		assert_string_equal(text_printable(&arena, writer.text.data), writer.text.data);

		const struct json *document;
		struct error err;
		assert_int_equal(json_parse(&arena, json_written(&writer), JSON_STRICT, &document, &err), 0);
		assert_string_equal(json_member(document, text_string(&expected))->text, text_string(&expected));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_order_and_repeated_keys_are_kept),
		cmocka_unit_test(what_is_not_json_is_refused_with_its_place),
		cmocka_unit_test(nesting_ends_at_its_limit),
		cmocka_unit_test(the_largest_document_is_read_and_one_byte_more_is_not),
		cmocka_unit_test(any_bytes_are_written_as_json_that_reads_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
