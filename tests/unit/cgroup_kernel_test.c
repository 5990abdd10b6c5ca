/* Real cgroups. Started as root, this runs itself in an enclosure for each layout that the host can show. */
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "sandbox/cgroup_devices.h"
#include "sandbox/cgroup_files.h"
#include "unit.h"

#define MIB ((int64_t)1024 * 1024)
#define USER 4321
#define RACERS 8
#define PATIENCE_MS 30000
#define ENCLOSE_FAILED 125

struct fixture {
	struct arena arena;
	struct cgroup_plan plan;
	struct host host;
	struct cgroup cgroup;
	struct strings unenforced;
	struct error err;
};

#define SUCCEEDS(call) \
	do { \
		if ((call) < 0) \
			fail_msg("%s", f->err.message); \
	} while (0)

static int set_up(void **state)
{
	struct fixture *f = *state = test_calloc(1, sizeof(struct fixture));
	f->plan = (struct cgroup_plan){ .path = "/parent/test", .required = true };
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;
	SUCCEEDS(cgroup_destroy(&f->cgroup, &f->err));
	FOR_EACH(hierarchy, f->cgroup.hierarchies)
		assert_int_equal(access(hierarchy->path, F_OK), -1);
	arena_free(&f->arena);
	test_free(f);
	return 0;
}

static int create(struct fixture *f)
{
	TRY(cgroup_locate(&f->arena, &f->plan, &f->host, &f->cgroup, &f->err));
	return cgroup_create(&f->arena, &f->cgroup, &f->plan, &f->host, &f->unenforced, &f->err);
}

static void create_with(struct fixture *f, const char *controller, const char *file)
{
	SUCCEEDS(create(f));
	if (!*cgroup_peek(&f->arena, cgroup_controller_folder(&f->cgroup, controller), file))
		skip();
}

/* Returns once the child is in the cgroup. It exits with what `work` returns. */
static pid_t spawn_in(struct fixture *f, struct strings subgroups, int (*work)(void))
{
	struct cgroup_entry entry;
	SUCCEEDS(cgroup_entry_open(&f->arena, &f->cgroup, subgroups, 0, &entry, &f->err));
	int ready[2];
	assert_int_equal(pipe2(ready, O_CLOEXEC), 0);
	struct clone_args args = { .exit_signal = SIGCHLD };
	if (entry.unified_fd >= 0) {
		args.flags = CLONE_INTO_CGROUP;
		args.cgroup = (unsigned)entry.unified_fd;
	}
	pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
	if (pid == 0)
		_exit(cgroup_enter(&entry, &f->err) == 0 && write(ready[1], "", 1) == 1 ? work() : 99);
	assert_true(pid > 0);
	cgroup_entry_close(&entry);
	close(ready[1]);
	char byte;
	assert_int_equal(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return pid;
}

static pid_t spawn(struct fixture *f, int (*work)(void))
{
	return spawn_in(f, (struct strings){ 0 }, work);
}

/* As a shell gives it. */
static int finish(pid_t pid)
{
	int status;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int idle(void)
{
	return pause();
}

static size_t count_processes(struct fixture *f)
{
	struct pid_list pids;
	SUCCEEDS(cgroup_list_processes(&f->arena, &f->cgroup, &pids, &f->err));
	return pids.count;
}

static void a_process_is_in_every_hierarchy(void **state)
{
	struct fixture *f = *state;
	SUCCEEDS(create(f));
	pid_t pid = spawn(f, idle);
	FOR_EACH(hierarchy, f->cgroup.hierarchies) {
		assert_string_equal(hierarchy->path + strlen(hierarchy->mount), "/parent/test");
		assert_int_equal(cgroup_peek_number(&f->arena, hierarchy->path, "cgroup.procs"), pid);
	}
	assert_int_equal(count_processes(f), 1);
	SUCCEEDS(cgroup_signal(&f->cgroup, SIGTERM, &f->err));
	assert_int_equal(finish(pid), 128 + SIGTERM);
	assert_false(cgroup_is_frozen(&f->cgroup));
}

static void controllers_are_enabled_down_the_path(void **state)
{
	struct fixture *f = *state;
	f->plan.path = "/one/two/three";
	SUCCEEDS(create(f));
	const char *offered = cgroup_peek(&f->arena, CGROUP_ROOT, "cgroup.controllers");
	if (!*offered)
		skip();
	assert_string_equal(cgroup_peek(&f->arena, CGROUP_ROOT "/one/two/three", "cgroup.controllers"), offered);
}

static int open_devices(void)
{
	return (open("/dev/null", O_RDONLY) >= 0) | (open("/dev/null", O_RDWR) >= 0) << 1 |
	       (open("/dev/zero", O_RDONLY) >= 0) << 2;
}

static void device_rules_decide_what_opens(void **state)
{
	struct fixture *f = *state;
	const struct device_rule all = { true, 'a', -1, -1, DEVICE_ANY_ACCESS };
	struct {
		struct device_rule rules[2];
		size_t count;
		int opened;
	} cases[] = {
		{ { all }, 1, 7 },
		{ { all }, 0, 0 },
		{ { { true, 'c', 513, 3, DEVICE_READ } }, 1, 0 },
		{ { { true, 'c', 1, 3, DEVICE_READ } }, 1, 1 },
		{ { { true, 'b', 1, 3, DEVICE_ANY_ACCESS } }, 1, 0 },
		{ { all, { false, 'c', 1, -1, DEVICE_WRITE } }, 2, 5 },
		{ { { true, 'c', 1, 3, DEVICE_ANY_ACCESS }, { false, 'a', -1, -1, DEVICE_WRITE } }, 2, 1 },
	};
	FOR_EACH_IN_TABLE(row, cases) {
		f->plan.resources.devices = (struct device_rules){ row->rules, row->count };
		SUCCEEDS(create(f));
		assert_int_equal(finish(spawn(f, open_devices)), row->opened);
		SUCCEEDS(cgroup_destroy(&f->cgroup, &f->err));
	}

	struct device_rules most = { 0 };
	for (int64_t minor = 4; most.count < DEVICE_RULES_MAX; minor++)
		*LIST_PUSH(&f->arena, most) = (struct device_rule){ true, 'c', 1, minor, DEVICE_READ };
	f->plan.resources.devices = most;
	SUCCEEDS(create(f));
	assert_int_equal(finish(spawn(f, open_devices)), 4);
}

static void a_frozen_cgroup_can_be_thawed_and_killed(void **state)
{
	struct fixture *f = *state;
	SUCCEEDS(create(f));
	pid_t pid = spawn(f, idle);
	const bool steps[] = { true, false, true };
	FOR_EACH_IN_TABLE(frozen, steps) {
		SUCCEEDS(cgroup_freeze(&f->cgroup, *frozen, &f->err));
		assert_int_equal(cgroup_is_frozen(&f->cgroup), *frozen);
	}
	SUCCEEDS(cgroup_signal(&f->cgroup, SIGCONT, &f->err));
	assert_true(cgroup_is_frozen(&f->cgroup));
	SUCCEEDS(cgroup_signal(&f->cgroup, SIGKILL, &f->err));
	assert_int_equal(finish(pid), 128 + SIGKILL);
}

/* Never more than a few at once, and never the same pid for long. */
static int hop(void)
{
	for (unsigned hops = 0; hops < 5000; hops++)
		if (fork() > 0)
			return 0;
	return pause();
}

static void destroy_ends_a_forking_process_and_frozen_subgroups(void **state)
{
	struct fixture *f = *state;
	SUCCEEDS(create(f));
	FOR_EACH(hierarchy, f->cgroup.hierarchies) {
		const char *path = arena_printf(&f->arena, "%s/a/b", hierarchy->path);
		SUCCEEDS(file_make_directories(AT_FDCWD, path, 0755, &f->err));
	}
	const char *freezer = cgroup_folder(&f->cgroup, "freezer");
	pid_t below = spawn_in(f, (struct strings){ (const char *[]){ freezer ? "freezer:a/b" : "a/b" }, 1 }, idle);
	if (freezer)
		SUCCEEDS(cgroup_set(freezer, "a/b/freezer.state", "FROZEN", &f->err));
	assert_int_equal(count_processes(f), 1);
	assert_int_equal(finish(spawn(f, hop)), 0);

	SUCCEEDS(cgroup_destroy(&f->cgroup, &f->err));
	assert_int_equal(finish(below), 128 + SIGKILL);
}

static void a_subgroup_must_exist_beneath_the_cgroup(void **state)
{
	struct fixture *f = *state;
	SUCCEEDS(create(f));
	const struct {
		const char *choice, *message;
	} cases[] = {
		{ "..", "bad sub cgroup path" },     { "../test2", "bad sub cgroup path" },
		{ "absent", " adding pid " },        { "absent", "no such file or directory" },
		{ "what:/", "unknown controller " },
	};
	FOR_EACH_IN_TABLE(row, cases) {
		struct cgroup_entry entry;
		struct strings choice = { (const char *[]){ row->choice }, 1 };
		assert_true(cgroup_entry_open(&f->arena, &f->cgroup, choice, 0, &entry, &f->err) < 0);
		assert_contains(f->err.message, row->message);
	}
}

static void a_rival_for_the_path_harms_nothing(void **state)
{
	struct fixture *f = *state;
	struct cgroup rival;
	SUCCEEDS(cgroup_locate(&f->arena, &f->plan, &f->host, &rival, &f->err));
	SUCCEEDS(create(f));
	assert_int_equal(cgroup_create(&f->arena, &rival, &f->plan, &f->host, &f->unenforced, &f->err), -EBUSY);
	SUCCEEDS(cgroup_destroy(&rival, &f->err));

	pid_t pid = spawn(f, idle);
	SUCCEEDS(cgroup_signal(&rival, SIGKILL, &f->err));
	SUCCEEDS(cgroup_destroy(&rival, &f->err));
	assert_int_equal(cgroup_locate(&f->arena, &f->plan, &f->host, &rival, &f->err), -EBUSY);
	assert_contains(f->err.message, "container's cgroup is not empty");
	SUCCEEDS(cgroup_signal(&f->cgroup, SIGTERM, &f->err));
	assert_int_equal(finish(pid), 128 + SIGTERM);

	SUCCEEDS(cgroup_freeze(&f->cgroup, true, &f->err));
	assert_int_equal(cgroup_locate(&f->arena, &f->plan, &f->host, &rival, &f->err), -EBUSY);
	assert_contains(f->err.message, "container's cgroup unexpectedly frozen");
}

static void an_abandoned_cgroup_is_made_afresh(void **state)
{
	struct fixture *f = *state;
	pid_t creator = fork();
	if (creator == 0)
		_exit(create(f) < 0);
	assert_int_equal(finish(creator), 0);

	struct device_rule all = { true, 'a', -1, -1, DEVICE_ANY_ACCESS };
	f->plan.resources.devices = (struct device_rules){ &all, 1 };
	SUCCEEDS(create(f));
	assert_int_equal(finish(spawn(f, open_devices)), 7);
}

/* Exits with 0 if it could run a process, and with 1 if the path was another's. */
static int race(struct fixture *f)
{
	int result = create(f);
	if (result == 0 && finish(spawn(f, open_devices)) != 0)
		return 2;
	if (cgroup_destroy(&f->cgroup, &f->err) < 0)
		return 3;
	return result == 0 ? 0 : result == -EBUSY ? 1 : 4;
}

static void racers_share_new_parents_and_paths_safely(void **state)
{
	struct fixture *f = *state;
	for (unsigned round = 0; round < 20; round++) {
		bool one_path = round % 2;
		pid_t racers[RACERS];
		for (unsigned i = 0; i < RACERS; i++) {
			f->plan.path = arena_printf(&f->arena, "/race%u/a/b/%u", round, one_path ? 0 : i);
			if ((racers[i] = fork()) == 0)
				_exit(race(f));
		}
		FOR_EACH_IN_TABLE(racer, racers)
			assert_in_range(finish(*racer), 0, one_path);
		SUCCEEDS(cgroup_locate(&f->arena, &f->plan, &f->host, &f->cgroup, &f->err));
		FOR_EACH(hierarchy, f->cgroup.hierarchies)
			assert_int_equal(access(hierarchy->path, F_OK), -1);
	}
}

static int fork_once(void)
{
	pid_t pid = fork();
	if (pid == 0)
		_exit(0);
	return pid < 0 || wait(NULL) != pid;
}

static void the_pids_limit_binds_and_is_counted(void **state)
{
	struct fixture *f = *state;
	create_with(f, "pids", "pids.max");
	assert_int_equal(finish(spawn(f, fork_once)), 0);
	SUCCEEDS(cgroup_update(&f->cgroup, &(struct spec_resources){ .pids_limit = { true, 0 } }, &f->err));
	assert_int_equal(finish(spawn(f, fork_once)), 1);
	struct cgroup_usage usage;
	SUCCEEDS(cgroup_read_usage(&f->cgroup, &usage, &f->err));
	assert_int_equal(usage.pids_limit_hits, 1);
	assert_true(usage.cpu_ns > 0);
}

static int use_16_mib(void)
{
	char *memory = mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return memory == MAP_FAILED || !memset(memory, 1, 16 * MIB);
}

static enum cgroup_oom_event next_event(struct cgroup_oom_watch *watch)
{
	enum cgroup_oom_event event;
	do
		assert_int_equal(poll(&(struct pollfd){ .fd = watch->fd, .events = POLLIN }, 1, PATIENCE_MS), 1);
	while ((event = cgroup_oom_watch_read(watch)) == CGROUP_OOM_NONE);
	return event;
}

static void running_out_of_memory_is_seen(void **state)
{
	struct fixture *f = *state;
	create_with(f, "memory", "memory.stat");
	pid_t keeper = spawn(f, idle);
	struct cgroup_oom_watch watch;
	SUCCEEDS(cgroup_oom_watch_open(&f->cgroup, &watch, &f->err));
	assert_int_equal(finish(spawn(f, use_16_mib)), 0);
	assert_int_equal(cgroup_oom_watch_read(&watch), CGROUP_OOM_NONE);

	struct spec_resources limit = { .memory = { .limit = { true, 8 * MIB }, .swap = { true, 8 * MIB } } };
	SUCCEEDS(cgroup_update(&f->cgroup, &limit, &f->err));
	assert_int_equal(finish(spawn(f, use_16_mib)), 128 + SIGKILL);
	assert_int_equal(next_event(&watch), CGROUP_OOM_HAPPENED);
	struct cgroup_stats stats;
	SUCCEEDS(cgroup_read_stats(&f->arena, &f->cgroup, &stats, &f->err));
	assert_true(stats.memory.oom_kills >= 1);
	assert_int_equal(stats.memory.memory.limit, 8 * MIB);

	SUCCEEDS(cgroup_destroy(&f->cgroup, &f->err));
	assert_int_equal(finish(keeper), 128 + SIGKILL);
	assert_int_equal(next_event(&watch), CGROUP_OOM_ENDED);
	cgroup_oom_watch_close(&watch);
	assert_int_equal(cgroup_read_stats(&f->arena, &f->cgroup, &stats, &f->err), -ENOENT);
}

static void v1_limits_that_depend_on_each_other_move_both_ways(void **state)
{
	struct fixture *f = *state;
	f->plan.path = "/pod/test";
	create_with(f, "memory", "memory.memsw.limit_in_bytes");
	const char *cpu = cgroup_folder(&f->cgroup, "cpu");
	SUCCEEDS(cgroup_set(cpu, "../cpu.cfs_quota_us", "50000", &f->err));
	const int64_t scales[] = { 50, 1, 100, 2 };
	FOR_EACH_IN_TABLE(scale, scales) {
		struct spec_resources change = {
			.memory = { .limit = { true, *scale * MIB }, .swap = { true, *scale * MIB + MIB } },
			.cpu = { .period = { true, (uint64_t)*scale * 10000 }, .quota = { true, *scale * 4000 } },
		};
		SUCCEEDS(cgroup_update(&f->cgroup, &change, &f->err));
		const char *memory = cgroup_folder(&f->cgroup, "memory");
		assert_int_equal(cgroup_peek_number(&f->arena, memory, "memory.limit_in_bytes"), *scale * MIB);
		assert_int_equal(cgroup_peek_number(&f->arena, cpu, "cpu.cfs_period_us"), *scale * 10000);
	}
	assert_int_equal(cgroup_update(&f->cgroup, &(struct spec_resources){ .cpu.period = { true, 100 } }, &f->err),
	                 -EINVAL);
	assert_contains(f->err.message, "linux.resources.cpu.period");
}

/* Runs `check` as a plain user, in the fixture's cgroup if it has one. */
static int as_user(struct fixture *f, bool (*check)(struct fixture *))
{
	pid_t pid = fork();
	if (pid != 0)
		return finish(pid);
	const char *folder = cgroup_folder(&f->cgroup, CGROUP_V2);
	if ((folder && cgroup_set(folder, "cgroup.procs", "0", &f->err) < 0) || setgroups(0, NULL) < 0 ||
	    setgid(USER) < 0 || setuid(USER) < 0)
		_exit(2);
	f->host = (struct host){ .uid = USER, .gid = USER, .rootless = true };
	f->plan = (struct cgroup_plan){ .path = "mine" };
	_exit(!check(f));
}

static bool goes_without(struct fixture *f)
{
	f->plan.resources.pids_limit = (struct optional_i64){ true, 9 };
	f->plan.defaulted = (struct strings){ (const char *[]){ "pids" }, 1 };
	if (create(f) < 0 || f->cgroup.hierarchies.count > 0 || f->unenforced.count != 1)
		return false;
	f->plan.required = true;
	return create(f) == -EACCES && strstr(f->err.message, "unable to apply cgroup configuration");
}

static void a_user_without_cgroups_goes_without_only_if_the_plan_allows(void **state)
{
	assert_int_equal(as_user(*state, goes_without), 0);
}

static bool uses_delegation(struct fixture *f)
{
	if (create(f) < 0 || !streq(cgroup_folder(&f->cgroup, CGROUP_V2), CGROUP_ROOT "/parent/test/mine"))
		return false;
	pid_t pid = spawn(f, idle);
	return cgroup_destroy(&f->cgroup, &f->err) == 0 && finish(pid) == 128 + SIGKILL;
}

static void a_user_gets_a_cgroup_where_one_is_delegated(void **state)
{
	struct fixture *f = *state;
	if (!cgroup_host_is_unified())
		skip();
	SUCCEEDS(create(f));
	SUCCEEDS(cgroup_delegate(&f->cgroup, USER, &f->err));
	assert_int_equal(as_user(f, uses_delegation), 0);
}

static void real_cgroups_need_root_and_an_enclosure(void **state)
{
	(void)state;
	skip();
}

static int enclosed(const char *layout, const char *command)
{
	pid_t pid = fork();
	if (pid == 0) {
		execl(source_path(&(struct arena){ 0 }, "tests/lib/enclose"), "enclose", "--cgroups", layout, command,
		      NULL);
		_exit(ENCLOSE_FAILED);
	}
	int status;
	return pid > 0 && waitpid(pid, &status, 0) == pid ? status : -1;
}

static int run_in_enclosures(const char *self)
{
	if (geteuid() != 0 || enclosed("host", "true") != 0) {
		const struct CMUnitTest none[] = { cmocka_unit_test(real_cgroups_need_root_and_an_enclosure) };
		return cmocka_run_group_tests(none, NULL, NULL);
	}
	bool failed = enclosed("host", self) != 0;
	if (access(CGROUP_ROOT "/unified/cgroup.procs", F_OK) == 0) {
		failed |= enclosed("v1", self) != 0;
		failed |= enclosed("v2", self) != 0;
	}
	return failed;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	if (argc > 0 && !getenv("ENCLOSURE"))
		return run_in_enclosures(argv[0]);
	const struct CMUnitTest tests[] = {
		TEST(a_process_is_in_every_hierarchy),
		TEST(controllers_are_enabled_down_the_path),
		TEST(device_rules_decide_what_opens),
		TEST(a_frozen_cgroup_can_be_thawed_and_killed),
		TEST(destroy_ends_a_forking_process_and_frozen_subgroups),
		TEST(a_subgroup_must_exist_beneath_the_cgroup),
		TEST(a_rival_for_the_path_harms_nothing),
		TEST(an_abandoned_cgroup_is_made_afresh),
		TEST(racers_share_new_parents_and_paths_safely),
		TEST(the_pids_limit_binds_and_is_counted),
		TEST(running_out_of_memory_is_seen),
		TEST(v1_limits_that_depend_on_each_other_move_both_ways),
		TEST(a_user_without_cgroups_goes_without_only_if_the_plan_allows),
		TEST(a_user_gets_a_cgroup_where_one_is_delegated),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
