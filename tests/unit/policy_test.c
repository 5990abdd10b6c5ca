#include "policy_support.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "policy/policy.h"

/* NULL if it is refused. */
static const struct profile *choose(struct fixture *f, struct policy_flags flags, const char *key, const char *value)
{
	const struct profile *profile;
	struct pairs annotations = { &(struct pair){ key, value }, key ? 1 : 0 };
	return policy_select(&f->arena, &flags, annotations, &f->host, &profile, &f->err) < 0 ? NULL : profile;
}

/* The chosen profile's name, or the refusal. */
static const char *outcome(struct fixture *f, struct policy_flags flags, const char *requested)
{
	const struct profile *profile = choose(f, flags, requested ? "io.runberm.profile" : NULL, requested);
	return profile ? policy_name(profile) : f->err.message;
}

static struct policy_flags with_config(struct fixture *f, const char *members)
{
	return (struct policy_flags){ .config = put_file(f, "config.json",
		                                         arena_printf(&f->arena, "{'version': 1%s}", members)) };
}

static void the_flag_comes_before_the_config(void **state)
{
	struct fixture *f = *state;
	assert_string_equal(outcome(f, with_config(f, ""), NULL), "default");
	struct policy_flags flags = with_config(f, ", 'profile': 'compat'");
	assert_string_equal(outcome(f, flags, NULL), "compat");
	flags.profile = "strict";
	assert_string_equal(outcome(f, flags, NULL), "strict");
}

static void a_broken_config_is_never_passed_over(void **state)
{
	struct fixture *f = *state;
	assert_contains(outcome(f, with_config(f, ", 'profil': 'strict'"), NULL),
	                "config.json: unknown key \"profil\"; did you mean \"profile\"?");
	assert_contains(outcome(f, with_config(f, ", 'profile': 'nope'"), NULL), "there is no profile \"nope\"");
	assert_contains(outcome(f, with_config(f, ", 'requestable': ['/a.json']"), NULL), "requestable[0]");
	struct policy_flags missing = { .config = arena_printf(&f->arena, "%s/none.json", f->folder) };
	assert_contains(outcome(f, missing, NULL), "none.json");
}

static void profiles_are_found_beside_the_config(void **state)
{
	struct fixture *f = *state;
	put_file(f, "profiles/web.json", "{'version': 1, 'egress': 'engine'}");
	assert_string_equal(outcome(f, with_config(f, ", 'profile': 'web'"), NULL), "web");
	assert_int_equal(choose(f, with_config(f, ", 'profile': 'profiles/web.json'"), NULL, NULL)->egress,
	                 PROFILE_EGRESS_ENGINE);
	put_file(f, "profiles/default.json", "{'version': 1}");
	assert_contains(outcome(f, with_config(f, ""), NULL), "\"default\" is a shipped profile");
}

static void an_annotation_tightens_or_takes_what_is_requestable(void **state)
{
	struct fixture *f = *state;
	const char *tighter = put_file(f, "profiles/small.json", "{'version': 1, 'ceilings': {'pids': 9}}");
	put_file(f, "profiles/mixed.json", "{'version': 1, 'extends': 'strict', 'egress': 'engine'}");
	struct policy_flags flags = with_config(f, ", 'requestable': ['ci']");
	assert_string_equal(outcome(f, flags, "strict"), "strict");
	assert_string_equal(outcome(f, flags, "small"), "small");
	assert_string_equal(outcome(f, flags, "ci"), "ci");
	assert_contains(outcome(f, flags, "compat"), "adding it to \"requestable\" in");
	assert_contains(outcome(f, flags, "mixed"), "looser than \"default\" in egress");
	assert_contains(outcome(f, flags, tighter), "only an operator can give a file");
	assert_contains(outcome(f, flags, "../profiles/small"), "only an operator can give a file");
	assert_contains(outcome(f, with_config(f, ""), "ci"), "looser than \"default\"");
}

static void an_unknown_annotation_of_ours_is_refused(void **state)
{
	struct fixture *f = *state;
	assert_non_null(choose(f, with_config(f, ""), "io.other.profil", "strict"));
	assert_null(choose(f, with_config(f, ""), "io.runberm.profil", "strict"));
	assert_contains(f->err.message, "unknown annotation \"io.runberm.profil\"");
}

static void root_in_a_user_namespace_gets_the_users_files(void **state)
{
	struct fixture *f = *state;
	put_file(f, "runberm/config.json", "{'version': 1, 'profile': 'ci'}");
	setenv("XDG_CONFIG_HOME", f->folder, 1);
	setenv("XDG_STATE_HOME", "/state", 1);
	assert_string_equal(choose(f, with_config(f, ""), NULL, NULL)->overlay.directory, "/var/lib/runberm/overlay");

	f->host.in_user_namespace = true;
	struct policy_flags none = { 0 };
	assert_string_equal(outcome(f, none, NULL), "ci");
	assert_string_equal(choose(f, none, NULL, NULL)->overlay.directory, "/state/runberm/overlay");
	setenv("XDG_STATE_HOME", "relative", 1);
	unsetenv("XDG_DATA_HOME");
	setenv("HOME", "/home/u", 1);
	assert_string_equal(choose(f, none, NULL, NULL)->overlay.directory, "/home/u/.local/state/runberm/overlay");
}

static void the_probe_agrees_with_the_kernel(void **state)
{
	struct fixture *f = *state;
	struct host host;
	assert_int_equal(host_probe((struct optional_bool){ true, true }, &host, &f->err), 0);
	assert_true(host.rootless);
	assert_int_equal(host.uid, geteuid());
	assert_true(host.kernel_major >= 5);
	for (unsigned long number = 0; number < 64; number++) {
		int bound = prctl(PR_CAPBSET_READ, number, 0UL, 0UL, 0UL);
		assert_int_equal(host.capabilities >> number & 1, bound >= 0);
		if (host.uid == 0)
			assert_int_equal(host.bounding >> number & 1, bound == 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(the_flag_comes_before_the_config),
		POLICY_TEST(a_broken_config_is_never_passed_over),
		POLICY_TEST(profiles_are_found_beside_the_config),
		POLICY_TEST(an_annotation_tightens_or_takes_what_is_requestable),
		POLICY_TEST(an_unknown_annotation_of_ours_is_refused),
		POLICY_TEST(root_in_a_user_namespace_gets_the_users_files),
		POLICY_TEST(the_probe_agrees_with_the_kernel),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
