#include "isolated.h"

#include <grp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SKIPPED 77
#define NOBODY 65534

void isolated_skip(const char *reason)
{
	fprintf(stderr, "skipped: %s\n", reason);
	_exit(SKIPPED);
}

static void isolate(void)
{
	if (geteuid() != 0 || unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWUTS) < 0)
		isolated_skip("needs root, to make namespaces");
	assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
}

static void drop_root(void)
{
	if (geteuid() != 0)
		return;
	if (setgid(NOBODY) < 0)
		isolated_skip("needs a second user, which this user namespace lacks");
	assert_int_equal(setgroups(0, NULL), 0);
	assert_int_equal(setuid(NOBODY), 0);
	assert_int_equal(prctl(PR_SET_DUMPABLE, 1), 0);
}

static void run(void (*prepare)(void), void (*body)(void))
{
	fflush(NULL);
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid == 0) {
		/* Or a failed assertion would jump back into the child's copy of the test runner. */
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS };
		FOR_EACH_IN_TABLE(fault, faults)
			signal(*fault, SIG_DFL);
		setvbuf(stdout, NULL, _IONBF, 0);
		prepare();
		body();
		_exit(0);
	}
	int status;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED) {
		if (getenv("CMOCKA_TEST_ABORT"))
			_exit(SKIPPED); /* we are such a child ourselves */
		skip();
	}
	assert_int_equal(status, 0);
}

void isolated_run(void (*body)(void))
{
	run(isolate, body);
}

void isolated_run_unprivileged(void (*body)(void))
{
	run(drop_root, body);
}

void isolated_shell(const char *format, ...)
{
	char command[2048];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	assert_in_range(length, 1, sizeof(command) - 1);
	if (system(command) != 0)
		fail_msg("failed: %s", command);
}

void isolated_enter_tmpfs(void)
{
	assert_int_equal(mount("tmpfs", "/tmp", "tmpfs", 0, NULL), 0);
	assert_int_equal(chdir("/tmp"), 0);
}
