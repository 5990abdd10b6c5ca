#include "policy_support.h"

#include "policy/config.h"
#include "sandbox/cgroup_files.h"
#include "sandbox/cgroup_tenant.h"

static int parse(struct fixture *f, const char *tenants, struct config *config)
{
	*config = (struct config){ 0 };
	const char *text = arena_printf(&f->arena, "{'version': 1, 'tenants': {%s}}", tenants);
	return config_parse(&f->arena, quoted(f, text), config, &f->err);
}

static const struct tenant *tenant_of(struct fixture *f, const char *members)
{
	struct config config;
	const struct tenant *tenant = NULL;
	assert_int_equal(parse(f, arena_printf(&f->arena, "'z': {}, 'a': {%s}", members), &config), 0);
	assert_int_equal(tenants_find(&f->arena, config.tenants, "a", "config.json", &tenant, &f->err), 0);
	return tenant;
}

static void budgets_are_read_as_people_write_them(void **state)
{
	const struct tenant *tenant = tenant_of(
		*state, "'memory': '1.5g', 'cpus': 0.25, 'pids': 'unlimited', 'io': [{'device': '/x', 'read': '2M'}]");
	assert_int_equal(tenant->memory.value, 1536 << 20);
	assert_int_equal(tenant->cpus.value, 250);
	assert_false(tenant->pids.set);
	assert_int_equal(tenant->io.items[0].rates[THROTTLE_READ_BPS], 2 << 20);
}

static void a_bad_budget_is_refused_by_its_place(void **state)
{
	static const char *const cases[][2] = {
		{ "'../a': {}", "a tenant's name" },
		{ "'a': {'memroy': 1}", "memory" },
		{ "'a': {'memory': 0}", "memory" },
		{ "'a': {'pids': 1}", "from 2" },
		{ "'a': {'io': [{'device': 'sda', 'read': '1M'}]}", "absolute" },
		{ "'a': {'io': [{'device': '/x'}]}", "limits nothing" },
		{ "'a': {'io': [{'device': '/x', 'read_iops': 4294967296}]}", "read_iops" },
	};
	struct fixture *f = *state;
	struct config config;
	FOR_EACH_IN_TABLE(row, cases) {
		assert_true(parse(f, (*row)[0], &config) < 0);
		assert_contains(f->err.message, "tenants");
		assert_contains(f->err.message, (*row)[1]);
	}
}

static void a_budget_lowers_defaults_and_bounds_requests(void **state)
{
	struct fixture *f = *state;
	const struct tenant *tenant = tenant_of(f, "'cpus': 1, 'pids': 9000");
	struct profile profile = *profile_of(f, "default");
	tenant_lower_defaults(tenant, &profile);
	assert_int_equal(profile.defaults.cpus.value, 1000);
	assert_int_equal(profile.defaults.pids.value, 4096);

	struct optional_u64 none = { 0 };
	struct optional_u64 cpus = { true, 1000 };
	assert_int_equal(tenant_check_request(&f->arena, tenant, cpus, cpus, none, &f->err), 0);
	cpus.value++;
	assert_int_equal(tenant_check_request(&f->arena, tenant, none, cpus, none, &f->err), -EPERM);
	assert_contains(f->err.message, "tenants.a.cpus");
}

static void only_disks_that_changed_are_written(void **state)
{
	struct fixture *f = *state;
	struct strings current = text_split(&f->arena, "8:0 5,8:1 6,8:16 7", ",");
	struct strings wanted = text_split(&f->arena, "8:0 5,8:16 9,9:0 1", ",");
	assert_string_equal(text_join(&f->arena, cgroup_tenant_io_changes(&f->arena, current, wanted, "0"), ","),
	                    "8:16 9,9:0 1,8:1 0");
}

/* Plain files stand in for the kernel's. */
static void on_v2_the_budget_goes_to_the_parent_of_the_task(void **state)
{
	static const char *const files[][2] = { { "memory.max", "1048576" },
		                                { "memory.swap.max", "0" },
		                                { "cpu.max", "50000 100000" },
		                                { "pids.max", "max" } };
	struct fixture *f = *state;
	FOR_EACH_IN_TABLE(file, files)
		put_file(f, arena_printf(&f->arena, "runberm-tenant-a/%s", (*file)[0]), "");
	put_file(f, "runberm-tenant-a/cgroup.controllers", "cpu memory pids\n");
	const char *folder = arena_printf(&f->arena, "%s/runberm-tenant-a", f->folder);
	struct cgroup_hierarchy hierarchy = { CGROUP_V2, f->folder, arena_printf(&f->arena, "%s/task", folder) };
	struct cgroup task = { .hierarchies = { &hierarchy, 1 } };

	assert_int_equal(cgroup_tenant_hold(&f->arena, &task, tenant_of(f, "'memory': '1M', 'cpus': 0.5"), &f->err), 0);
	FOR_EACH_IN_TABLE(file, files)
		assert_string_equal(cgroup_peek(&f->arena, folder, (*file)[0]), (*file)[1]);
	const struct tenant *reader = tenant_of(f, "'io': [{'device': '/', 'read_iops': 9}]");
	assert_int_equal(cgroup_tenant_hold(&f->arena, &task, reader, &f->err), -ENOTSUP);
	assert_contains(f->err.message, "tenants.a.io cannot be held");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(budgets_are_read_as_people_write_them),
		POLICY_TEST(a_bad_budget_is_refused_by_its_place),
		POLICY_TEST(a_budget_lowers_defaults_and_bounds_requests),
		POLICY_TEST(only_disks_that_changed_are_written),
		POLICY_TEST(on_v2_the_budget_goes_to_the_parent_of_the_task),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
