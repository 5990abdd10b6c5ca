#include "base/decode.h"
#include "spec_support.h"

struct inner {
	int32_t low;
	uint16_t high;
};

struct sample {
	const char *name;
	bool mask;
	struct inner *inner;
	LIST(struct inner) items;
	struct strings words;
	struct strings keys;
};

static int read_key(const struct cursor *at, void *out)
{
	*(const char **)out = at->key;
	return 0;
}

static int read_keys(const struct cursor *at, void *out)
{
	return decode_map(at, read_key, out, sizeof(const char *));
}

static const struct field inner_fields[] = {
	{ FIELD("low", struct inner, low) },
	{ FIELD("high", struct inner, high) },
	{ 0 },
};

static const struct field sample_fields[] = {
	{ FIELD("name", struct sample, name), .required = true },
	{ FIELD("mask", struct sample, mask) },
	{ FIELD_POINTER("inner", struct sample, inner), .fields = inner_fields },
	{ FIELD_LIST("items", struct sample, items), .fields = inner_fields },
	{ FIELD("words", struct sample, words) },
	{ FIELD_READ("keys", struct sample, keys, read_keys) },
	{ 0 },
};

static int decode(struct arena *arena, enum decode_mode mode, const char *text, struct sample *out, struct error *err)
{
	struct cursor top = { .arena = arena, .err = err, .mode = mode };
	*out = (struct sample){ 0 };
	assert_int_equal(json_parse(arena, requoted(arena, text), JSON_STRICT, &top.json, err), 0);
	return decode_object(&top, sample_fields, out);
}

static void like_go_objects_merge_and_the_last_of_anything_else_wins(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct sample sample;
	struct error err;
	assert_int_equal(
		decode(&arena, DECODE_LIKE_GO,
	               "{'name':'a','NAME':'b','other':1,'inner':{'low':1,'high':2},'Inner':{},'inner':{'low':-3},"
	               "'words':['x','y'],'words':[null],'keys':{'b':1,'a':1},'keys':{'b':1},'ma\\u017f\\u212a':true}",
	               &sample, &err),
		0);
	assert_string_equal(sample.name, "b");
	assert_true(sample.inner && sample.inner->low == -3 && sample.inner->high == 2);
	assert_true(sample.words.count == 1 && streq(sample.words.items[0], ""));
	assert_string_equal(text_join(&arena, sample.keys, " "), "a b");
	assert_true(sample.mask);
}

static void a_strict_error_says_where_and_what_was_meant(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "{'nmae':'a'}", "unknown key \"nmae\"; did you mean \"name\"?" },
		{ "{'NAME':'a'}", "unknown key \"NAME\"; did you mean \"name\"?" },
		{ "{'name':'a','inner':{'quantity':1}}",
		  "inner: unknown key \"quantity\"; the keys here are low, high" },
		{ "{'name':'a','name':'b'}", "the key \"name\" is given twice" },
		{ "{'name':'a','keys':{'k':1,'k':2}}", "keys: the key \"k\" is given twice" },
		{ "{'name':null}", "name: is required" },
		{ "{'name':'a','mask':'yes'}", "mask: expected true or false, got \"yes\"" },
		{ "{'name':'a','words':[null]}", "words[0]: expected a string, got null" },
		{ "{'name':'a','items':[{},{'high':[]}]}", "items[1].high: expected an integer, got an array" },
	};
	FOR_EACH_IN_TABLE(refusal, cases) {
		AUTO_ARENA struct arena arena = { 0 };
		struct sample sample;
		struct error err;
		assert_int_equal(decode(&arena, DECODE_STRICT, refusal->input, &sample, &err), -EINVAL);
		assert_string_equal(err.message, refusal->message);
	}
}

static const char *repeated(struct arena *arena, const char *before, const char *part, size_t count, const char *after)
{
	struct text text = { .arena = arena };
	text_add(&text, before);
	while (count-- > 0)
		text_add(&text, part);
	text_add(&text, after);
	return text_string(&text);
}

static void a_list_ends_at_its_limit(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct sample sample;
	struct error err;
	const char *full = repeated(&arena, "{'name':'a','items':[", "{},", DECODE_ITEMS_MAX - 1, "{}]}");
	assert_int_equal(decode(&arena, DECODE_STRICT, full, &sample, &err), 0);
	assert_int_equal(sample.items.count, DECODE_ITEMS_MAX);
	const char *over = repeated(&arena, "{'name':'a','items':[", "{},", DECODE_ITEMS_MAX, "{}]}");
	assert_int_equal(decode(&arena, DECODE_STRICT, over, &sample, &err), -EINVAL);
	assert_string_equal(err.message, "items: holds more than the limit of 65536 entries");
}

/* Were each merge to copy those before it, this would need terabytes. */
static void very_many_objects_merge(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct sample sample;
	struct error err;
	const char *text = repeated(&arena, "{", "'inner':{'low':1},", 300000, "'name':'a'}");
	assert_int_equal(decode(&arena, DECODE_LIKE_GO, text, &sample, &err), 0);
	assert_true(sample.inner && sample.inner->low == 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(like_go_objects_merge_and_the_last_of_anything_else_wins),
		cmocka_unit_test(a_strict_error_says_where_and_what_was_meant),
		cmocka_unit_test(a_list_ends_at_its_limit),
		cmocka_unit_test(very_many_objects_merge),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
