#include "policy_support.h"

#define MIB (INT64_C(1) << 20)
#define RESOURCES(members) "'linux': {'resources': {" members "}}"

static void defaults_apply_only_where_the_request_is_silent(void **state)
{
	struct fixture *f = *state;
	const char *own = "'defaults': {'memory': '1g', 'swap': '1m', 'cpus': 0.5}";
	const struct cgroup_plan *cgroup = &plan_of(f, own, "")->cgroup;
	assert_int_equal(cgroup->resources.pids_limit.value, 4096);
	assert_int_equal(cgroup->resources.memory.swap.value, 1025 * MIB);
	assert_int_equal(cgroup->resources.cpu.quota.value * 2, cgroup->resources.cpu.period.value);
	assert_string_equal(joined(f, cgroup->defaulted), "pids memory cpus");

	cgroup = &plan_of(f, own, RESOURCES("'pids': {'limit': -1}, 'unified': {'memory.max': 'max'}"))->cgroup;
	assert_int_equal(cgroup->resources.pids_limit.value, -1);
	assert_false(cgroup->resources.memory.limit.set);
	assert_string_equal(joined(f, cgroup->defaulted), "cpus");
	assert_string_equal(joined(f, cgroup->imposed), "cpus");
	assert_false(plan_of(f, "compat", "")->cgroup.resources.pids_limit.set);
}

static void ceilings_apply_where_the_request_is_silent(void **state)
{
	struct fixture *f = *state;
	const struct cgroup_plan *cgroup = &plan_of(f, "strict", RESOURCES("'cpu': {'period': 5000}"))->cgroup;
	assert_int_equal(cgroup->resources.pids_limit.value, 64);
	assert_int_equal(cgroup->resources.memory.limit.value, 512 * MIB);
	assert_int_equal(cgroup->resources.memory.swap.value, 512 * MIB);
	assert_int_equal(cgroup->resources.cpu.quota.value, 5000);
	assert_int_equal(cgroup->defaulted.count, 0);
}

static void engine_defaults_are_lowered_and_recorded(void **state)
{
	struct fixture *f = *state;
	const char *podman = RESOURCES("'pids': {'limit': 2048}, 'memory': {'limit': 67108864, 'swap': 134217728}");
	const struct cgroup_plan *cgroup = &plan_of(f, "strict", podman)->cgroup;
	assert_int_equal(cgroup->resources.pids_limit.value, 64);
	assert_int_equal(cgroup->resources.memory.swap.value, 64 * MIB);
	assert_int_equal(cgroup->lowered.count, 2);
	assert_int_equal(plan_of(f, "default", podman)->cgroup.resources.memory.swap.value, 128 * MIB);
}

static int update(struct fixture *f, const char *profile, const char *members, struct spec_resources *out)
{
	return plan_update(&f->arena, plan_of(f, profile, ""), &spec_of(f, members)->resources, out, &f->err);
}

static void nothing_gets_above_a_ceiling(void **state)
{
	static const char *const cases[][2] = {
		{ RESOURCES("'pids': {'limit': 65}"), "ceilings.pids is 64" },
		{ RESOURCES("'pids': {'limit': -1}"), "unlimited pids" },
		{ RESOURCES("'memory': {'limit': 536870913}"), "ceilings.memory is 512MiB" },
		{ RESOURCES("'memory': {'limit': -1}"), "unlimited memory" },
		{ RESOURCES("'memory': {'limit': 1048576, 'swap': -1}"), "ceilings.swap" },
		{ RESOURCES("'memory': {'limit': 1048576, 'swap': 1048577}"), "ceilings.swap" },
		{ RESOURCES("'cpu': {'quota': 100001}"), "ceilings.cpus is 1" },
		{ RESOURCES("'cpu': {'quota': 2000, 'period': 1000}"), "ceilings.cpus" },
		{ RESOURCES("'cpu': {'quota': 9223372036854775807}"), "ceilings.cpus" },
		{ RESOURCES("'cpu': {'burst': 1000}"), "burst" },
		{ RESOURCES("'cpu': {'realtimeRuntime': 1000}"), "real-time" },
		{ RESOURCES("'unified': {'memory.max': '1G'}"), "memory.max: a memory limit of 1GiB" },
		{ RESOURCES("'unified': {'memory.max': '1\\nmax'}"), "ceilings.memory" },
		{ RESOURCES("'unified': {'memory.swap.max': 'max'}"), "ceilings.swap" },
		{ RESOURCES("'unified': {'pids.max': '0x100'}"), "ceilings.pids" },
		{ RESOURCES("'unified': {'cpu.max': 'max 100000'}"), "ceilings.cpus" },
		{ RESOURCES("'unified': {'cpu.max': '2000 1000'}"), "ceilings.cpus" },
		{ RESOURCES("'cpu': {'period': 1000}, 'unified': {'cpu.max': '50000'}"), "ceilings.cpus" },
		{ RESOURCES("'unified': {'cpu.max.burst': '1'}"), "burst" },
		{ RESOURCES("'unified': {'cgroup.type': 'threaded'}"), "cgroup.type" },
	};
	struct fixture *f = *state;
	struct spec_resources resources;
	FOR_EACH_IN_TABLE(row, cases) {
		assert_contains(refusal_of(f, "strict", (*row)[0]), (*row)[1]);
		assert_int_equal(update(f, "strict", (*row)[0], &resources), -EPERM);
		plan_of(f, "default", (*row)[0]);
		assert_int_equal(update(f, "default", (*row)[0], &resources), 0);
	}
	plan_of(f, "strict",
	        RESOURCES("'pids': {'limit': 64}, 'cpu': {'quota': 100000}, 'unified': {'memory.max': '512M\\n', "
	                  "'memory.swap.max': '0', 'cpu.max': '1000 1000', 'memory.oom.group': '1'}"));
}

static void an_update_sets_both_halves_of_a_pair(void **state)
{
	struct fixture *f = *state;
	struct spec_resources out;
	const char *halves = RESOURCES("'cpu': {'period': 2000}, 'memory': {'limit': 1048576}, "
	                               "'devices': [{'allow': true, 'access': 'rwm'}]");
	assert_int_equal(update(f, "strict", halves, &out), 0);
	assert_int_equal(out.cpu.quota.value, 2000);
	assert_int_equal(out.memory.swap.value, MIB);
	assert_int_equal(update(f, "strict", RESOURCES("'memory': {'swap': 1048576}"), &out), -EINVAL);

	assert_int_equal(update(f, "default", halves, &out), 0);
	assert_false(out.cpu.quota.set || out.memory.swap.set || out.pids_limit.set);
	assert_int_equal(out.devices.count, 0);
}

static void the_cgroup_path_cannot_climb(void **state)
{
	struct fixture *f = *state;
	assert_string_equal(plan_of(f, "compat", "")->cgroup.path, "box");
	assert_string_equal(plan_of(f, "compat", "'linux': {'cgroupsPath': '../../a//b'}")->cgroup.path, "a/b");
	assert_string_equal(plan_of(f, "compat", "'linux': {'cgroupsPath': '/../a/'}")->cgroup.path, "/a");
	assert_contains(refusal_of(f, "compat", "'linux': {'cgroupsPath': '/a/..'}"), "linux.cgroupsPath");
}

static void only_a_rootless_caller_who_asks_for_nothing_can_go_without(void **state)
{
	struct fixture *f = *state;
	assert_true(plan_of(f, "compat", "")->cgroup.required);
	f->host.rootless = true;
	assert_false(plan_of(f, "default", RESOURCES("'devices': [{'allow': false}]"))->cgroup.required);
	assert_true(plan_of(f, "default", RESOURCES("'pids': {'limit': 9}"))->cgroup.required);
	assert_true(plan_of(f, "default", "'linux': {'cgroupsPath': 'a'}")->cgroup.required);
	assert_true(plan_of(f, "strict", "")->cgroup.required);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(defaults_apply_only_where_the_request_is_silent),
		POLICY_TEST(ceilings_apply_where_the_request_is_silent),
		POLICY_TEST(engine_defaults_are_lowered_and_recorded),
		POLICY_TEST(nothing_gets_above_a_ceiling),
		POLICY_TEST(an_update_sets_both_halves_of_a_pair),
		POLICY_TEST(the_cgroup_path_cannot_climb),
		POLICY_TEST(only_a_rootless_caller_who_asks_for_nothing_can_go_without),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
