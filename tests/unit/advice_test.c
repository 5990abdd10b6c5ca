#include "unit.h"

#include "policy/profile.h"
#include "record/advice.h"

static const char *advise(struct arena *arena, int exit_code, struct denial denial, enum advice_audience audience,
                          const char *ceiling)
{
	struct result result = { .profile = "strict", .exit_code = { true, exit_code }, .denials = { &denial, 1 } };
	return text_join(arena, advice_for(arena, &result, audience, (struct strings){ &ceiling, ceiling != NULL }),
	                 "\n");
}

static void a_success_gets_no_advice(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct denial mount = { DENIAL_SYSCALL, "mount", 1, .escape = true };
	assert_string_equal(advise(&arena, 0, mount, ADVICE_FOR_TASK, NULL), "");
	assert_contains(advise(&arena, 1, mount, ADVICE_FOR_TASK, NULL), "mount");
}

static void the_profile_that_it_prints_allows_the_call(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *line =
		advise(&arena, 1, (struct denial){ DENIAL_SYSCALL, "ptrace", .count = 3 }, ADVICE_FOR_TASK, NULL);
	assert_contains(line, "ptrace (3 times)");

	const char *text = strchr(line, '{');
	const struct json *document;
	struct profile profile;
	struct error err;
	assert_int_equal(profile_load(&arena, "strict", (struct strings){ 0 }, &profile, &err), 0);
	assert_int_equal(json_parse(&arena, (struct bytes){ text, strlen(text) }, JSON_STRICT, &document, &err), 0);
	assert_int_equal(profile_decode(&arena, document, &profile, &err), 0);
	assert_true(strings_contain(profile.seccomp.allow, "ptrace"));
}

static void a_limit_names_the_flag_or_the_ceiling(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct denial memory = { DENIAL_LIMIT, "memory", .count = 1 };
	assert_contains(advise(&arena, 137, memory, ADVICE_FOR_TASK, NULL), "to allow more: --memory SIZE");
	assert_contains(advise(&arena, 137, memory, ADVICE_FOR_TASK, "memory"), "\"ceilings\": {\"memory\"");
	assert_contains(advise(&arena, 137, memory, ADVICE_FOR_ENGINE, NULL), "raise its memory limit");
}

static void a_path_that_the_task_chose_stays_text(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct denial file = { DENIAL_FILE, "/a\n::error::\x1b[2J", .count = 1 };
	assert_contains(advise(&arena, 1, file, ADVICE_FOR_TASK, NULL), "/a\\x0a::error::\\x1b[2J");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_success_gets_no_advice),
		cmocka_unit_test(the_profile_that_it_prints_allows_the_call),
		cmocka_unit_test(a_limit_names_the_flag_or_the_ceiling),
		cmocka_unit_test(a_path_that_the_task_chose_stays_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
