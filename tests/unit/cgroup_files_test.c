/* What is read from and written to cgroups of layouts that this host may not have, with plain files in their place. */
#include <fcntl.h>

#include "base/file.h"
#include "sandbox/cgroup_files.h"
#include "sandbox/cgroup_layout.h"
#include "sandbox/cgroup_limits.h"
#include "unit.h"

struct fixture {
	struct arena arena;
	struct cgroup_hierarchy hierarchy;
	struct cgroup cgroup;
	struct error err;
};

static int set_up(void **state)
{
	struct fixture *f = *state = test_calloc(1, sizeof(struct fixture));
	const char *folder = scratch_make(&f->arena);
	f->hierarchy = (struct cgroup_hierarchy){ CGROUP_V2, folder, folder };
	f->cgroup = (struct cgroup){ .hierarchies = { &f->hierarchy, 1 } };
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;
	scratch_remove(f->hierarchy.path);
	arena_free(&f->arena);
	test_free(f);
	return 0;
}

static void put(struct fixture *f, const char *file, const char *text)
{
	const char *path = arena_printf(&f->arena, "%s/%s", f->hierarchy.path, file);
	assert_int_equal(file_replace(AT_FDCWD, path, (struct bytes){ text, strlen(text) }, 0644, &f->err), 0);
}

static const char *get(struct fixture *f, const char *file)
{
	return cgroup_peek(&f->arena, f->hierarchy.path, file);
}

static void mounts_are_found_in_unusual_places(void **state)
{
	struct fixture *f = *state;
	const char *mountinfo = "1 0 0:1 / / rw - ext4 cgroup rw,memory\n"
				"2 1 0:2 / /cg/cpu\\040time rw shared:9 - cgroup cgroup rw,cpuacct,cpu\n"
				"3 1 0:3 /other /elsewhere rw - cgroup cgroup rw,memory\n"
				"4 1 0:3 /docker/a /cg/memory rw - cgroup cgroup rw,memory\n"
				"5 1 0:4 / /cg/init rw - cgroup none rw,xattr,name=systemd\n"
				"6 1 0:5 / /cg/two rw - cgroup2 none rw";
	const struct {
		const char *line, *mount, *folder;
	} cases[] = {
		{ "3:cpu,cpuacct:/a:b", "/cg/cpu time", "/cg/cpu time/a:b" },
		{ "2:memory:/docker/a/b", "/cg/memory", "/cg/memory/b" },
		{ "2:memory:/docker/ab", "/elsewhere", NULL },
		{ "1:name=systemd:/", "/cg/init", "/cg/init" },
		{ "0::/x", "/cg/two", "/cg/two/x" },
		{ "0::/../two", "/cg/two", NULL },
		{ "4:cpuset:/", NULL, NULL },
	};
	FOR_EACH_IN_TABLE(row, cases) {
		struct cgroup_memberships members = cgroup_parse_memberships(&f->arena, row->line);
		assert_int_equal(members.count, 1);
		struct cgroup_hierarchy found = { 0 };
		assert_int_equal(cgroup_find_mount(&f->arena, mountinfo, members.items, &found), row->mount != NULL);
		assert_string_equal(found.mount ? found.mount : "", row->mount ? row->mount : "");
		assert_string_equal(found.path ? found.path : "", row->folder ? row->folder : "");
	}
}

static void v2_counters_are_read(void **state)
{
	struct fixture *f = *state;
	put(f, "cpu.stat", "usage_usec 30\nuser_usec 20\nsystem_usec 10\nnr_throttled 2\nthrottled_usec 7\n");
	put(f, "cpu.pressure", "some avg10=1.50 avg60=0.00 avg300=0.25 total=9\nfull avg10=0.00 total=4\n");
	put(f, "cpuset.cpus.effective", "0,64-65\n");
	put(f, "memory.current", "100\n");
	put(f, "memory.peak", "150\n");
	put(f, "memory.max", "200\n");
	put(f, "memory.swap.current", "5\n");
	put(f, "memory.swap.max", "max\n");
	put(f, "memory.stat", "anon 60\nfile 40\n");
	put(f, "memory.events", "max 3\noom 2\noom_kill 1\n");
	put(f, "pids.max", "max\n");
	put(f, "pids.events", "max 6\n");
	put(f, "io.stat", "8:16 rbytes=4096 wbytes=512 rios=2 wios=1\n");
	put(f, "hugetlb.2MB.current", "2097152\n");
	put(f, "hugetlb.2MB.rsvd.current", "0\n");

	struct cgroup_stats stats;
	assert_int_equal(cgroup_read_stats(&f->arena, &f->cgroup, &stats, &f->err), 0);
	assert_true(stats.cpu.total_ns == 30000 && stats.cpu.user_ns == 20000 && stats.cpu.system_ns == 10000);
	assert_true(stats.cpu.throttled_periods == 2 && stats.cpu.throttled_ns == 7000);
	assert_true(stats.cpu.pressure.some.avg10 == 1.5 && stats.cpu.pressure.full.total_us == 4);
	assert_true(stats.cpu.pressure.set && !stats.io.pressure.set);
	assert_true(stats.cpuset.cpus.count == 3 && stats.cpuset.cpus.items[2] == 65);
	assert_true(stats.memory.memory.limit == 200 && stats.memory.memory.failcnt == 3 && stats.memory.cache == 40);
	assert_true(stats.memory.memory_and_swap.usage == 105 &&
	            stats.memory.memory_and_swap.limit == CGROUP_UNLIMITED);
	assert_true(stats.pids.limit == CGROUP_UNLIMITED);
	assert_int_equal(stats.io.service_bytes.count, 2);
	assert_true(stats.io.service_bytes.items[1].minor == 16 && stats.io.service_bytes.items[1].value == 512);
	assert_int_equal(stats.hugetlb.count, 1);
	assert_string_equal(stats.hugetlb.items[0].page_size, "2MB");

	struct cgroup_usage usage;
	assert_int_equal(cgroup_read_usage(&f->cgroup, &usage, &f->err), 0);
	assert_memory_equal(&usage, (&(struct cgroup_usage){ 30000, 150, 1, 6 }), sizeof(usage));
}

static void v1_counters_are_read_from_a_shared_mount(void **state)
{
	struct fixture *f = *state;
	f->hierarchy.controllers = "cpu,cpuacct,memory,blkio";
	put(f, "cpuacct.stat", "user 2\nsystem 1\n");
	put(f, "cpuacct.usage_percpu", "7 8 \n");
	put(f, "memory.limit_in_bytes", "9223372036854771712\n");
	put(f, "blkio.throttle.io_serviced_recursive", "8:0 Read 3\n8:0 Total 3\nTotal 3\n");
	put(f, "blkio.bfq.sectors_recursive", "8:0 24\n");

	struct cgroup_stats stats;
	assert_int_equal(cgroup_read_stats(&f->arena, &f->cgroup, &stats, &f->err), 0);
	assert_true(stats.cpu.user_ns == 20000000 && stats.cpu.per_cpu_ns.count == 2);
	assert_true(stats.memory.memory.limit == CGROUP_UNLIMITED);
	assert_int_equal(stats.io.serviced.count, 2);
	assert_string_equal(stats.io.serviced.items[0].operation, "Read");
	assert_true(stats.io.sectors.count == 1 && stats.io.sectors.items[0].value == 24);
}

static void a_v2_update_keeps_the_half_that_it_does_not_name(void **state)
{
	struct fixture *f = *state;
	put(f, "cpu.max", "5000 10000");
	put(f, "memory.max", "1000");
	put(f, "memory.swap.max", "");
	struct spec_resources change = { .cpu.period = { true, 20000 }, .memory.swap = { true, 3000 } };
	assert_int_equal(cgroup_update(&f->cgroup, &change, &f->err), 0);
	assert_string_equal(get(f, "cpu.max"), "5000 20000");
	assert_string_equal(get(f, "memory.swap.max"), "2000");
}

static void a_checked_update_refuses_a_limit_below_usage(void **state)
{
	struct fixture *f = *state;
	put(f, "memory.current", "5000");
	put(f, "memory.max", "9000");
	struct spec_resources change = { .memory = { .limit = { true, 1024 }, .check_before_update = { true, true } } };
	assert_int_equal(cgroup_update(&f->cgroup, &change, &f->err), -EBUSY);
	assert_contains(f->err.message, "rejecting memory limit");
	assert_string_equal(get(f, "memory.max"), "9000");

	change.memory.check_before_update.value = false;
	assert_int_equal(cgroup_update(&f->cgroup, &change, &f->err), 0);
	assert_string_equal(get(f, "memory.max"), "1024");
}

static void a_weight_falls_back_to_io_weight(void **state)
{
	struct fixture *f = *state;
	put(f, "io.weight", "");
	struct spec_resources change = { .block_io.weight = { true, 1000 } };
	assert_int_equal(cgroup_update(&f->cgroup, &change, &f->err), 0);
	assert_string_equal(get(f, "io.weight"), "10000");
}

static void only_a_dispensable_limit_may_lack_its_controller(void **state)
{
	struct fixture *f = *state;
	struct cgroup_plan limits = { .resources = { .pids_limit = { true, 9 }, .memory.limit = { true, 4096 } } };
	struct strings dispensable = { (const char *[]){ "pids", "memory" }, 2 };
	struct strings unenforced = { 0 };
	assert_int_equal(cgroup_set_limits(&f->arena, &f->cgroup, &limits, dispensable, &unenforced, &f->err), 0);
	assert_string_equal(text_join(&f->arena, unenforced, " "), "pids memory");

	dispensable.count = 1;
	assert_int_equal(cgroup_set_limits(&f->arena, &f->cgroup, &limits, dispensable, &unenforced, &f->err), -ENOENT);
	assert_contains(f->err.message, "linux.resources.memory.limit: the memory controller is not available");

	/* A limit that the config never named is not blamed on it. */
	dispensable.count = 0;
	limits.imposed = (struct strings){ (const char *[]){ "pids" }, 1 };
	assert_int_equal(cgroup_set_limits(&f->arena, &f->cgroup, &limits, dispensable, &unenforced, &f->err), -ENOENT);
	assert_contains(f->err.message, "the profile's ceilings.pids: the pids controller is not available");
	limits.defaulted = limits.imposed;
	assert_int_equal(cgroup_set_limits(&f->arena, &f->cgroup, &limits, dispensable, &unenforced, &f->err), -ENOENT);
	assert_contains(f->err.message, "the profile's defaults.pids: the pids controller is not available");
}

static void controllers_are_handed_down_only_by_parents_without_processes(void **state)
{
	struct fixture *f = *state;
	struct cgroup_hierarchy leaf = { CGROUP_V2, f->hierarchy.mount,
		                         arena_printf(&f->arena, "%s/a/b", f->hierarchy.mount) };
	struct cgroup cgroup = { .hierarchies = { &leaf, 1 } };
	assert_int_equal(file_make_directories(AT_FDCWD, leaf.path, 0755, &f->err), 0);
	for (int busy = 0; busy <= 1; busy++) {
		put(f, "cgroup.controllers", "cpu memory pids\n");
		put(f, "cgroup.subtree_control", "cpu\n");
		put(f, "cgroup.procs", "1\n");
		put(f, "a/cgroup.controllers", "cpu pids\n");
		put(f, "a/cgroup.subtree_control", "");
		put(f, "a/cgroup.type", "domain\n");
		put(f, "a/cgroup.procs", busy ? "7\n" : "");

		struct host user = { .uid = 1000, .rootless = true };
		struct strings unenforced = { 0 };
		assert_int_equal(
			cgroup_create(&f->arena, &cgroup, &(struct cgroup_plan){ 0 }, &user, &unenforced, &f->err), 0);
		assert_string_equal(get(f, "cgroup.subtree_control"), "+memory +pids");
		assert_string_equal(get(f, "a/cgroup.subtree_control"), busy ? "" : "+cpu +pids");
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(mounts_are_found_in_unusual_places),
		TEST(v2_counters_are_read),
		TEST(v1_counters_are_read_from_a_shared_mount),
		TEST(a_v2_update_keeps_the_half_that_it_does_not_name),
		TEST(a_checked_update_refuses_a_limit_below_usage),
		TEST(controllers_are_handed_down_only_by_parents_without_processes),
		TEST(a_weight_falls_back_to_io_weight),
		TEST(only_a_dispensable_limit_may_lack_its_controller),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
