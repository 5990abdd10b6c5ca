#include "base/path.h"
#include "base/text.h"
#include "unit.h"

static void a_path_is_cleaned_as_text(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "", "." },
		{ "//", "/" },
		{ "/../a", "/a" },
		{ "a/..", "." },
		{ "a/../..", ".." },
		{ "../a/../..", "../.." },
		{ "/a//./b/../c/", "/a/c" },
		{ ".../..a", ".../..a" },
	};
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(pair, cases)
		assert_string_equal(path_clean(&arena, (*pair)[0]), (*pair)[1]);
	assert_string_equal(path_absolute(&arena, "/base", "../x"), "/x");
	assert_string_equal(path_absolute(&arena, "/base", "/x/"), "/x");
}

static void within_goes_by_whole_components(void **state)
{
	(void)state;
	assert_true(path_within("/proc", "/proc") && path_within("/proc/sys", "/proc") && path_within("/a", "/"));
	assert_false(path_within("/process", "/proc") || path_within("/", "/proc"));
}

static void cleaning_agrees_with_a_walk_from_the_root(void **state)
{
	(void)state;
	static const char *const components[] = { "a", "bb", "...", "..", "..", ".", "" };
	uint64_t seed = 6;
	for (int round = 0; round < 5000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *stack[12];
		struct strings walked = { stack, 0 };
		struct text path = { .arena = &arena };
		for (size_t left = random_below(&seed, COUNT_OF(stack)); left > 0; left--) {
			const char *component = components[random_below(&seed, COUNT_OF(components))];
			text_printf(&path, "%s/", component);
			if (streq(component, ".."))
				walked.count -= walked.count > 0;
			else if (*component && !streq(component, "."))
				stack[walked.count++] = component;
		}
		const char *clean = path_absolute(&arena, "/", text_string(&path));
		assert_string_equal(clean, arena_printf(&arena, "/%s", text_join(&arena, walked, "/")));
		assert_string_equal(path_absolute(&arena, "/", path_clean(&arena, text_string(&path))), clean);
		assert_string_equal(path_absolute(&arena, path_parent(&arena, clean), path_name(clean)), clean);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_is_cleaned_as_text),
		cmocka_unit_test(within_goes_by_whole_components),
		cmocka_unit_test(cleaning_agrees_with_a_walk_from_the_root),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
