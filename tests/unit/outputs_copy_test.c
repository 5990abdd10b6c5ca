#include "isolated.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "task/outputs.h"

static struct arena arena;

static int copy(uint64_t limit, struct outputs_report *report, struct error *err)
{
	AUTO_CLOSE int from_fd = open("from", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int to_fd = open("to", O_PATH | O_CLOEXEC);
	return outputs_copy(&arena, from_fd, to_fd, (struct strings){ 0 }, limit, report, err);
}

/* Runs `before`, copies "from" into "to", and runs `after`, which must succeed. */
static struct outputs_report copy_between(const char *before, uint64_t limit, const char *after)
{
	const char *top = scratch_make(&arena);
	assert_int_equal(chdir(top), 0);
	isolated_shell("mkdir from to && %s", before);
	struct outputs_report report = { 0 };
	struct error err;
	assert_ok(copy(limit, &report, &err), err);
	isolated_shell("%s", after);
	scratch_remove(top);
	return report;
}

static void plain_files_only(void)
{
	struct outputs_report report = copy_between(
		"cd from && mkdir -p d/empty && echo 1 >d/f && echo 2 >suid && chmod 6111 suid && mkfifo p && "
		"ln -s /etc/passwd l && chmod 0 d/f d .",
		UINT64_MAX,
		"cd to && test \"$(find . | sort | xargs; cat d/f suid)\" = '. ./d ./d/empty ./d/f ./suid\n1\n2' && "
		"test -x suid -a ! -u suid -a ! -g suid -a ! -x d/f");
	assert_int_equal(report.left_count, 2);
	assert_string_equal(report.left.items[0].why, "a link");
	assert_string_equal(report.left.items[1].why, "a FIFO");
	assert_false(report.over_limit);
}

static void nothing_written_through(void)
{
	struct outputs_report report = copy_between(
		"mkdir outside from/d && echo canary >outside/f && ln -s ../outside to/d && ln -s ../outside/f to/f && "
		"ln outside/f to/hard && echo new | tee from/d/f from/f from/hard >/dev/null",
		UINT64_MAX, "grep -qx canary outside/f && grep -qx new to/hard");
	assert_int_equal(report.left_count, 2);
}

static void bounded(void)
{
	struct outputs_report report = copy_between(
		"cd from && truncate -s 1T a && truncate -s 600 b && ln b c && truncate -s 400 e && seq 300 | "
		"sed s/^/p/ | xargs mkfifo && mkdir -p $(yes d/ | head -n 3000 | tr -d '\\n')",
		1000, "test \"$(ls -A to | xargs)\" = 'b d e' && test $(find to/d | wc -l) = 128");
	assert_true(report.over_limit);
	assert_int_equal(report.left_count, 303);
	assert_int_equal(report.left.count, 256);
}

static void only_files_and_folders_come_out_whatever_their_mode(void **state)
{
	(void)state;
	isolated_run_unprivileged(plain_files_only);
}

static void a_link_in_the_callers_folder_is_not_written_through(void **state)
{
	(void)state;
	isolated_run_unprivileged(nothing_written_through);
}

static void holes_and_hard_links_count_in_full_and_depth_is_bounded(void **state)
{
	(void)state;
	isolated_run_unprivileged(bounded);
}

ISOLATED_TEST(a_full_disk_leaves_the_old_file_whole)
{
	isolated_enter_tmpfs();
	isolated_shell(
		"mkdir from to && mount -t tmpfs -o size=128k none to && echo old >to/f && truncate -s 1M from/f");
	struct outputs_report report = { 0 };
	struct error err;
	assert_int_equal(copy(UINT64_MAX, &report, &err), -ENOSPC);
	isolated_shell("test \"$(ls -A to; cat to/f)\" = 'f\nold'");
}

ISOLATED_TEST(root_overrides_no_mode_for_a_sandbox_even_if_it_is_that_ones_user)
{
	isolated_enter_tmpfs();
	assert_int_equal(mknod("private", S_IFREG | 0600, 0), 0);
	if (chown("private", 4321, 4321) < 0)
		isolated_skip("needs a second user, which this user namespace lacks");
	const uid_t users[] = { 0, 1234, 0 };
	FOR_EACH_IN_TABLE(user, users) {
		assert_int_equal(outputs_act_for(&(struct outputs_end){ .as_user = true, .uid = *user, .gid = *user }),
		                 0);
		assert_int_equal(faccessat(AT_FDCWD, "private", R_OK, AT_EACCESS), -1);
		assert_int_equal(outputs_act_for(NULL), 0);
		assert_int_equal(faccessat(AT_FDCWD, "private", R_OK, AT_EACCESS), 0);
	}
}

ISOLATED_TEST(nothing_is_copied_if_the_ids_of_the_sandbox_cannot_be_taken)
{
	isolated_enter_tmpfs();
	isolated_shell("echo secret >from");
	/* The kernel takes this id from nobody. */
	struct outputs_end from = { AT_FDCWD, "from", .as_user = true, .uid = (uid_t)-1 };
	struct outputs_end to = { .dir_fd = AT_FDCWD, .name = "to" };
	struct outputs_report report = { 0 };
	struct error err;
	assert_int_equal(outputs_copy_live(&arena, &from, &to, UINT64_MAX, &report, &err), -EPERM);
	assert_int_equal(access("to", F_OK), -1);
	from.uid = 0;
	assert_int_equal(outputs_copy_live(&arena, &from, &to, UINT64_MAX, &report, &err), 0);
	isolated_shell("cmp from to");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_files_and_folders_come_out_whatever_their_mode),
		cmocka_unit_test(a_link_in_the_callers_folder_is_not_written_through),
		cmocka_unit_test(holes_and_hard_links_count_in_full_and_depth_is_bounded),
		cmocka_unit_test(a_full_disk_leaves_the_old_file_whole),
		cmocka_unit_test(root_overrides_no_mode_for_a_sandbox_even_if_it_is_that_ones_user),
		cmocka_unit_test(nothing_is_copied_if_the_ids_of_the_sandbox_cannot_be_taken),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
