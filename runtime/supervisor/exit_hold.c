#include "supervisor/exit_hold.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"

/* Returns the pid of a child that has died in the init's pid namespace, or a bare negative errno. */
static pid_t leave_zombie(int init_fd)
{
	if (setns(init_fd, CLONE_NEWPID) < 0)
		return error_negative(-errno);
	pid_t pid = process_clone(0, -1, NULL);
	if (pid == 0)
		_exit(0);
	siginfo_t info;
	if (pid > 0 && TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT)) < 0)
		return error_negative(-errno);
	return pid;
}

_Noreturn static void hold(int init_fd, int leash_fd)
{
	struct error err;
	prctl(PR_SET_NAME, "runberm:hold");
	pid_t zombie = leave_zombie(init_fd);
	char byte;
	if (setsid() < 0 || chdir("/") < 0 || fd_close_from(STDIN_FILENO, &leash_fd, 1, &err) < 0 ||
	    fd_send(leash_fd, -1, &zombie, sizeof(zombie)) < 0 || fd_read_full(leash_fd, &byte, 1) < 0)
		_exit(1);
	_exit(zombie > 0 && process_reap(zombie) < 0);
}

int exit_hold_begin(int init_fd, struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(err, "make a socket pair");
	AUTO_CLOSE int leash_fd = ends[0];
	pid_t result = process_clone(0, -1, NULL);
	if (result == 0)
		hold(init_fd, ends[1]);
	fd_close(&ends[1]);

	if (result > 0 && fd_read_full(leash_fd, &result, sizeof(result)) != sizeof(result))
		result = -ECHILD;
	if (result < 0)
		return error_from_code(err, -result, "hold the container's end for its output");
	return fd_take(&leash_fd);
}
