#include "cli/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "lifecycle/terminal.h"

const struct flag launch_flags[] = {
	{ "console-socket", 0, "PATH", "a Unix socket that is sent the master side of the terminal", COMPLETE_FILE },
	{ "pidfd-socket", 0, "PATH", "a Unix socket that is sent a pidfd for the process", COMPLETE_FILE },
	{ "pid-file", 0, "FILE", "write the process's pid to FILE", COMPLETE_FILE },
	{ "preserve-fds", 0, "N", "pass on N more descriptors after 0, 1 and 2", COMPLETE_NOTHING },
	{ 0 },
};

/* Receivers take the message's text as the descriptor's name. */
static int hand_over(const char *flag, const char *path, int fd, const char *name, struct error *err)
{
	AUTO_CLOSE int socket_fd = fd_connect(path, SOCK_STREAM);
	if (socket_fd == -EPROTOTYPE)
		socket_fd = fd_connect(path, SOCK_SEQPACKET);
	if (socket_fd < 0)
		return error_from_code(err, -socket_fd, "%s: connect to %s", flag, path);
	int result = fd_send(socket_fd, fd, name, strlen(name));
	return result < 0 ? error_from_code(err, -result, "%s: send to %s", flag, path) : 0;
}

static int write_pid_file(struct launch *launch, pid_t pid, struct error *err)
{
	char text[sizeof("-2147483648")];
	size_t size = (size_t)snprintf(text, sizeof(text), "%d", pid);
	if (file_replace(AT_FDCWD, launch->pid_file, (struct bytes){ text, size }, 0644, err) < 0)
		return error_wrap(err, "--pid-file");
	launch->pid_file_written = true;
	return 0;
}

static int publish(void *context, const struct launched *process, struct error *err)
{
	struct launch *launch = context;
	if (launch->console_socket)
		TRY(hand_over("--console-socket", launch->console_socket, process->terminal_fd, "/dev/ptmx", err));
	else if (process->terminal_fd >= 0)
		TRY(terminal_prepare(process->terminal_fd, err));
	if (launch->pidfd_socket)
		TRY(hand_over("--pidfd-socket", launch->pidfd_socket, process->pid_fd,
		              launch->is_init ? "standard" : "setns", err));
	return launch->pid_file ? write_pid_file(launch, process->pid, err) : 0;
}

static int socket_path(const struct invocation *call, const struct launch *launch, const char *flag, const char **out,
                       struct error *err)
{
	const char *path = arguments_value(call->arguments, flag);
	if (path && launch->bundle)
		path = path_absolute(call->arena, launch->bundle, path);
	return invocation_path(call, path, out, err);
}

static int check_terminal(const struct launch *launch, struct error *err)
{
	if (launch->terminal && launch->detach && !launch->console_socket)
		return error_set(err, EINVAL,
		                 "cannot allocate tty for a detached process without a console socket; "
		                 "give --console-socket, or set process.terminal to false");
	if (launch->console_socket && !launch->terminal)
		return error_set(err, EINVAL,
		                 "cannot use console socket for a process without a terminal; "
		                 "leave out --console-socket, or ask for a terminal");
	if (launch->console_socket && !launch->detach)
		return error_set(
			err, EINVAL,
			"cannot use console socket in the foreground; leave out --console-socket, or add --detach");
	return 0;
}

int launch_prepare(const struct invocation *call, struct launch *launch, struct launch_options *out, struct error *err)
{
	TRY(invocation_path(call, arguments_value(call->arguments, "pid-file"), &launch->pid_file, err));
	TRY(socket_path(call, launch, "console-socket", &launch->console_socket, err));
	TRY(socket_path(call, launch, "pidfd-socket", &launch->pidfd_socket, err));
	TRY(check_terminal(launch, err));
	if (!launch->detach)
		TRY(foreground_begin(call->runtime.log, launch->adopt_orphans, &launch->foreground, err));
	*out = (struct launch_options){ .extra_fds = call->inherited.total, .publish = publish, .context = launch };
	return 0;
}

int launch_abandon(struct launch *launch, int result)
{
	if (launch->pid_file_written)
		unlink(launch->pid_file);
	return result;
}

int launch_wait(struct launch *launch, struct launched *process, struct error *err)
{
	if (launch->detach)
		return 0;
	struct process_end end;
	TRY(foreground_wait(&launch->foreground, process, &end, err));
	return foreground_exit_status(end);
}
