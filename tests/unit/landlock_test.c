#include "isolated.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#include <linux/landlock.h>

#include "base/fd.h"
#include "sandbox/landlock.h"

#define PASSED_FDS 100
#define PASSED_LOG "/proc/self/fd/97"
#define PASSED_INPUT "/proc/self/fd/98"
#define PASSED_PIPE "/proc/self/fd/99"
#define OUTSIDE_FD 200

static int can_open(int dir_fd, const char *path, int flags)
{
	AUTO_CLOSE int fd = openat(dir_fd, path, flags | O_CLOEXEC, 0600);
	return fd < 0 ? errno : 0;
}

static int code_of(int result)
{
	return result < 0 ? errno : 0;
}

/* Enters a root that has /work, /fixed, /dev and /proc, with a descriptor left open to a folder outside it. */
static int enter_root(void)
{
	int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	if (abi < 2)
		isolated_skip("needs Landlock ABI 2");
	isolated_enter_tmpfs();
	isolated_shell("mkdir -p outside root/work/a root/work/b root/fixed root/dev root/proc && "
	               "touch outside/canary outside/log outside/input root/fixed/file root/fixed/hosts && "
	               "mknod root/dev/null c 1 3 && mount -t proc proc root/proc && "
	               "ln -s /proc/self/fd/%d root/magic",
	               OUTSIDE_FD);
	struct error err;
	int ends[2];
	assert_ok(fd_close_from(3, NULL, 0, &err), err);
	assert_int_equal(pipe(ends), 0);
	const int moves[][2] = {
		{ open("outside/log", O_WRONLY | O_APPEND), 97 },
		{ open("outside/input", O_RDONLY), 98 },
		{ ends[1], 99 },
		{ open("outside", O_RDONLY), OUTSIDE_FD },
	};
	FOR_EACH_IN_TABLE(move, moves)
		assert_true(dup2((*move)[0], (*move)[1]) >= 0 && close((*move)[0]) == 0);
	assert_true(chroot("root") == 0 && chdir("/") == 0);
	return abi;
}

static void confine(int abi, const char **writable, size_t count)
{
	struct error err;
	assert_ok(landlock_apply(&(struct landlock_plan){ abi, { writable, count } }, PASSED_FDS, &err), err);
}

ISOLATED_TEST(nothing_outside_the_root_opens)
{
	int abi = enter_root();
	for (int confined = 0; confined <= 1; confined++) {
		confine(confined ? abi : 0, (const char *[]){ "/magic", "/work" }, 2);
		int expected = confined ? EACCES : 0;
		assert_int_equal(can_open(OUTSIDE_FD, "canary", O_RDONLY), expected);
		assert_int_equal(can_open(OUTSIDE_FD, ".", O_RDONLY), expected);
		assert_int_equal(can_open(AT_FDCWD, "/magic/canary", O_WRONLY), expected);
		assert_int_equal(can_open(OUTSIDE_FD, confined ? "new1" : "new0", O_WRONLY | O_CREAT), expected);
	}
}

ISOLATED_TEST(only_the_planned_paths_are_writable)
{
	int abi = enter_root();
	assert_int_equal(can_open(AT_FDCWD, "/fixed/file", O_WRONLY), 0);
	confine(abi, (const char *[]){ "/missing", "/fixed/file/below", "/fixed/hosts", "/work" }, 4);
	assert_int_equal(can_open(AT_FDCWD, "/fixed/file", O_RDONLY), 0);
	assert_int_equal(can_open(AT_FDCWD, "/fixed/file", O_WRONLY), EACCES);
	assert_int_equal(code_of(truncate("/fixed/file", 0)), abi >= 3 ? EACCES : 0);
	assert_int_equal(code_of(unlink("/fixed/hosts")), EACCES);
	assert_int_equal(code_of(mkdir("/dev/new", 0700)), EACCES);
	assert_int_equal(can_open(AT_FDCWD, "/fixed/hosts", O_RDWR | O_TRUNC), 0);
	assert_int_equal(can_open(AT_FDCWD, "/dev/null", O_WRONLY | O_CREAT | O_TRUNC), 0);
	assert_int_equal(can_open(AT_FDCWD, "/work/a/new", O_RDWR | O_CREAT), 0);
	assert_int_equal(rename("/work/a/new", "/work/b/new"), 0);
	assert_int_equal(symlink("x", "/work/link"), 0);
	assert_int_equal(mkfifo("/work/fifo", 0600), 0);
	assert_int_equal(rmdir("/work/a"), 0);
}

ISOLATED_TEST(a_writable_root_still_takes_no_device)
{
	int abi = enter_root();
	assert_int_equal(mknod("/work/before", S_IFCHR | 0600, makedev(1, 3)), 0);
	confine(abi, (const char *[]){ "/" }, 1);
	assert_int_equal(can_open(AT_FDCWD, "/fixed/new", O_WRONLY | O_CREAT), 0);
	assert_int_equal(can_open(OUTSIDE_FD, "canary", O_RDONLY), EACCES);
	assert_int_equal(code_of(mknod("/work/char", S_IFCHR | 0600, makedev(1, 3))), EACCES);
	assert_int_equal(code_of(mknod("/work/block", S_IFBLK | 0600, makedev(0, 1))), EACCES);
}

ISOLATED_TEST(passed_files_reopen_with_the_access_that_they_have)
{
	confine(enter_root(), NULL, 0);
	assert_int_equal(can_open(AT_FDCWD, PASSED_LOG, O_WRONLY | O_CREAT | O_TRUNC), 0);
	assert_int_equal(can_open(AT_FDCWD, PASSED_LOG, O_RDONLY), EACCES);
	assert_int_equal(can_open(AT_FDCWD, PASSED_INPUT, O_RDONLY), 0);
	assert_int_equal(can_open(AT_FDCWD, PASSED_INPUT, O_WRONLY), EACCES);
	assert_int_equal(can_open(AT_FDCWD, PASSED_PIPE, O_WRONLY | O_TRUNC), 0);
}

ISOLATED_TEST(other_domains_can_be_signalled_and_called)
{
	int abi = enter_root();
	struct sockaddr_un address = { AF_UNIX, "/fixed/socket" };
	int server = socket(AF_UNIX, SOCK_STREAM, 0);
	assert_true(bind(server, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(server, 1) == 0);
	confine(abi, NULL, 0);
	assert_int_equal(connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(kill(getppid(), 0), 0);
}

ISOLATED_TEST(each_older_abi_confines_too)
{
	for (int abi = 2, newest = enter_root(); abi <= newest && abi < 16; abi++) {
		confine(abi, (const char *[]){ "/work" }, 1);
		assert_int_equal(can_open(OUTSIDE_FD, "canary", O_RDONLY), EACCES);
		assert_int_equal(can_open(AT_FDCWD, "/work/file", O_WRONLY | O_CREAT | O_TRUNC), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_outside_the_root_opens),
		cmocka_unit_test(only_the_planned_paths_are_writable),
		cmocka_unit_test(a_writable_root_still_takes_no_device),
		cmocka_unit_test(passed_files_reopen_with_the_access_that_they_have),
		cmocka_unit_test(other_domains_can_be_signalled_and_called),
		cmocka_unit_test(each_older_abi_confines_too),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
