/* Programs installed in a child, which makes real calls. Each call's arguments are such that it can do nothing. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/seccomp_notice.h"
#include "seccomp_support.h"
#include "unit.h"

#define SETUP_FAILED 255

struct probe {
	long number;
	long args[3];
	int unfiltered;
	int filtered;
};

static const struct probe probes[] = {
	{ SYS_close, { -1 }, EBADF, EBADF },
	{ SYS_ioctl, { -1, TCGETS }, EBADF, EBADF },
	{ SYS_ioctl, { -1, TIOCSTI }, EBADF, EPERM },
	{ SYS_ioctl, { -1, TIOCSTI | 1L << 32 }, EBADF, EPERM },
	{ SYS_setns, { -1 }, EBADF, EPERM },
	{ SYS_mount, { 1, 1, 1 }, EFAULT, EPERM },
	{ SYS_clone, { CLONE_NEWUSER | CLONE_FS }, EINVAL, EPERM },
	{ SYS_clone3, { 0 }, EINVAL, ENOSYS },
	{ SYS_socket, { AF_UNIX, SOCK_STREAM }, 0, 0 },
	{ SYS_socket, { AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK }, 0, EPROTONOSUPPORT },
	{ SYS_socket, { AF_PACKET, -1 }, EINVAL, EAFNOSUPPORT },
};

/* The child exits with the call's errno. It sends its listener, if it has one, over `socket_fd`. */
static pid_t start(const struct seccomp_program *program, const struct probe *probe, int socket_fd)
{
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid > 0)
		return pid;
	struct error err;
	int listener_fd;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || seccomp_install(program, &listener_fd, &err) < 0 ||
	    (listener_fd >= 0 && fd_send(socket_fd, listener_fd, "", 1) < 0))
		_exit(SETUP_FAILED);
	fd_close(&listener_fd);
	_exit(syscall(probe->number, probe->args[0], probe->args[1], probe->args[2], 0L, 0L) < 0 ? errno : 0);
}

static int outcome(pid_t pid)
{
	int status;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void the_kernel_gives_the_lists_answers(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	for (unsigned options = 0; options < 4; options++) {
		struct seccomp_plan plan = { options & 1 ? engine_list(&arena) : NULL,
			                     .allow_list = options & 2 ? "strict" : "default" };
		struct seccomp_program program = prepared(&arena, plan);
		FOR_EACH_IN_TABLE(probe, probes)
			assert_int_equal(outcome(start(&program, probe, -1)), probe->filtered);
	}
}

static void without_a_filter_the_same_calls_reach_the_kernel(void **state)
{
	(void)state;
	if (prctl(PR_GET_SECCOMP) != 0)
		skip();
	FOR_EACH_IN_TABLE(probe, probes)
		assert_int_equal(outcome(start(&(struct seccomp_program){ 0 }, probe, -1)), probe->unfiltered);
}

/* Answers the child's one notification as a supervisor would, and returns what the child saw. */
static int supervise(const struct seccomp_plan *plan, const struct probe *probe, struct seccomp_notice *notice)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct seccomp_program program = prepared(&arena, *plan);
	int pair[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair), 0);
	pid_t pid = start(&program, probe, pair[1]);
	close(pair[1]);
	AUTO_CLOSE int listener_fd = -1;
	char byte;
	assert_int_equal(fd_receive(pair[0], &listener_fd, &byte, 1), 1);
	close(pair[0]);

	struct pollfd ready = { .fd = listener_fd, .events = POLLIN };
	assert_int_equal(poll(&ready, 1, 60000), 1);
	assert_true(ready.revents & POLLIN);
	struct seccomp_notif request = { 0 };
	assert_int_equal(ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_RECV, &request), 0);
	*notice = seccomp_notice_of(plan, &request.data);
	struct seccomp_notif_resp response = { .id = request.id, .error = -notice->error };
	if (notice->class == SECCOMP_CLASS_WRITE)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	assert_int_equal(ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_SEND, &response), 0);
	return outcome(pid);
}

static void the_listener_hears_a_denial_that_the_engine_denies_too_and_a_write(void **state)
{
	(void)state;
	/* A process can have only one listener, and a sandbox around us may have it. */
	if (prctl(PR_GET_SECCOMP) != 0)
		skip();
	AUTO_ARENA struct arena arena = { 0 };
	struct seccomp_plan plan = { engine_list(&arena), "strict", .notify = true, .notify_writes = true };
	struct seccomp_notice notice;
	assert_int_equal(supervise(&plan, &(struct probe){ SYS_setns, .args = { -1 } }, &notice), EPERM);
	assert_string_equal(notice.name, "setns");
	assert_int_equal(notice.class, SECCOMP_CLASS_ESCAPE);

	struct probe write = { SYS_openat, .args = { AT_FDCWD, (long)"/dev/null", O_WRONLY } };
	assert_int_equal(supervise(&plan, &write, &notice), 0);
	assert_int_equal(notice.class, SECCOMP_CLASS_WRITE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_gives_the_lists_answers),
		cmocka_unit_test(without_a_filter_the_same_calls_reach_the_kernel),
		cmocka_unit_test(the_listener_hears_a_denial_that_the_engine_denies_too_and_a_write),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
