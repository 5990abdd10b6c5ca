#include "policy_support.h"

#include "policy/pod.h"
#include "policy/policy.h"

#define SCOPED "'requestable': ['ci'], 'namespaces': {'build': {'requestable': ['compat']}, 'web': {}}"
#define IN_POD "'annotations': {'io.kubernetes.cri.container-type': 'container'}"
#define NO_QUOTA "'linux': {'resources': {'cpu': {'quota': -1, 'period': 100000}}}"

/* The chosen profile's name, or the refusal. */
static const char *outcome(struct fixture *f, const char *config, bool from_containerd, const char *namespace,
                           const char *requested)
{
	struct policy_flags flags = {
		.config = put_file(f, "config.json", arena_printf(&f->arena, "{'version': 1, %s}", config)),
		.from_containerd = from_containerd,
	};
	struct pair items[] = { { ANNOTATION_PROFILE, requested }, { POD_NAMESPACE_ANNOTATION, namespace } };
	const struct profile *profile;
	if (policy_select(&f->arena, &flags, (struct pairs){ items, namespace ? 2 : 1 }, &f->host, &profile, &f->err) <
	    0)
		return f->err.message;
	return policy_name(profile);
}

static void a_namespace_adds_to_what_is_requestable(void **state)
{
	struct fixture *f = *state;
	assert_string_equal(outcome(f, SCOPED, true, "build", "compat"), "compat");
	assert_string_equal(outcome(f, SCOPED, true, "build", "ci"), "ci");
	assert_string_equal(outcome(f, SCOPED, true, "other", "ci"), "ci");
	assert_contains(outcome(f, SCOPED, true, "web", "compat"), "\"namespaces.web.requestable\"");
	assert_contains(outcome(f, SCOPED, true, "build2", "compat"), "is looser");
	assert_contains(outcome(f, SCOPED, true, NULL, "compat"), "is looser");
}

static void only_containerd_is_believed_about_the_namespace(void **state)
{
	assert_contains(outcome(*state, SCOPED, false, "build", "compat"), "is looser");
}

static void a_scope_that_could_never_apply_is_an_error(void **state)
{
	static const char *const cases[][2] = {
		{ "{'team-*': {}}", "exact name" },
		{ "{'Build': {}}", "exact name" },
		{ "{'': {}}", "exact name" },
		{ "{'a': {'requestible': []}}", "did you mean \"requestable\"?" },
		{ "{'a': {'requestable': ['/a.json']}}", "not its file" },
		{ "{'a': ['ci']}", "expected an object" },
	};
	struct fixture *f = *state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_contains(
			outcome(f, arena_printf(&f->arena, "'namespaces': %s", cases[i][0]), true, "a", "strict"),
			cases[i][1]);
}

static bool is_mounted(struct fixture *f, const char *profile, const char *source, const char *destination)
{
	const struct plan *plan = plan_of(
		f, profile,
		arena_printf(&f->arena, "'mounts': [{'source': '%s', 'destination': '%s', 'options': ['rbind']}]",
	                     source, destination));
	FOR_EACH(mount, plan->spec.mounts)
		if (mount->bind)
			return true;
	assert_int_equal(plan->hidden_tokens.count, 1);
	return false;
}

static void the_token_is_mounted_only_if_the_profile_permits(void **state)
{
	static const char *const tokens[][2] = {
		{ "/v", "/var/run/secrets/kubernetes.io/serviceaccount" },
		{ "/v", "/run/secrets/kubernetes.io/serviceaccount/token" },
		{ "/v", "/var//run/x/../secrets/kubernetes.io/serviceaccount/" },
		{ "/v", "/var/run/secrets/eks.amazonaws.com/serviceaccount" },
		{ "/k/pods/1/volumes/kubernetes.io~projected/kube-api-access-x7k2p", "/elsewhere" },
		{ "/k/pods/1/volume-subpaths/kube-api-access-x7k2p/main/0", "/token" },
	};
	struct fixture *f = *state;
	for (size_t i = 0; i < COUNT_OF(tokens); i++) {
		assert_false(is_mounted(f, "default", tokens[i][0], tokens[i][1]));
		assert_false(is_mounted(f, "strict", tokens[i][0], tokens[i][1]));
		assert_true(is_mounted(f, "compat", tokens[i][0], tokens[i][1]));
		assert_true(is_mounted(f, "'permit': {'service_account': true}", tokens[i][0], tokens[i][1]));
	}
	assert_true(is_mounted(f, "default", "/k/pods/1/volumes/kubernetes.io~secret/db", "/var/run/secrets/db"));
	assert_true(is_mounted(f, "default", "/k/pods/1/volumes/kubernetes.io~projected/settings", "/settings"));
}

static void the_kubelets_unlimited_quota_becomes_the_ceiling(void **state)
{
	struct fixture *f = *state;
	assert_contains(refusal_of(f, "strict", NO_QUOTA), "unlimited cpus");
	assert_int_equal(plan_of(f, "default", IN_POD ", " NO_QUOTA)->cgroup.resources.cpu.quota.value, -1);
	const struct plan *plan = plan_of(f, "strict", IN_POD ", " NO_QUOTA);
	assert_int_equal(plan->cgroup.resources.cpu.quota.value, 100000);

	struct spec_resources request = { .cpu = { .quota = { true, -1 }, .period = { true, 50000 } } };
	struct spec_resources update;
	assert_int_equal(plan_update(&f->arena, plan, &request, &update, &f->err), 0);
	assert_int_equal(update.cpu.quota.value, 50000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(a_namespace_adds_to_what_is_requestable),
		POLICY_TEST(only_containerd_is_believed_about_the_namespace),
		POLICY_TEST(a_scope_that_could_never_apply_is_an_error),
		POLICY_TEST(the_token_is_mounted_only_if_the_profile_permits),
		POLICY_TEST(the_kubelets_unlimited_quota_becomes_the_ceiling),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
