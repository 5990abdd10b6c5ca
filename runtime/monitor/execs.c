/* The monitor's side of each exec: it takes the process from a stand-in, and keeps the two tied together. */
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/process.h"
#include "monitor/common.h"

struct exec {
	struct guest_process process; /* first, so that one leads to the other */
	struct monitor *monitor;
	struct exec *next;
	int fd; /* -1 once the stand-in has gone */
	struct event *event;
	size_t stream_count;
};

static bool is_running(const struct exec *exec)
{
	return exec->process.id != 0;
}

static void hang_up(struct exec *exec)
{
	if (exec->event)
		event_free(exec->event);
	exec->event = NULL;
	fd_close(&exec->fd);
}

/* A hang-up alone would say that the sandbox has ended. */
static const struct exec_message refusal = { .word = EXEC_REFUSED };

/* The stand-in may have gone. */
static void answer(int fd, const struct exec_message *message)
{
	(void)!fd_send(fd, -1, message, sizeof(*message));
}

static void dismiss(struct exec *exec, const struct exec_message *message)
{
	if (exec->fd >= 0)
		answer(exec->fd, message);
	struct exec **link = &exec->monitor->common->execs;
	while (*link != exec)
		link = &(*link)->next;
	*link = exec->next;
	for (size_t i = 0; i < exec->stream_count; i++)
		fd_close(&exec->process.streams[i]);
	hang_up(exec);
	arena_free(&exec->process.arena);
	free(exec);
}

void execs_end(struct monitor *monitor, struct guest_process *process, int wait_status)
{
	(void)monitor;
	dismiss((struct exec *)process, &(struct exec_message){ EXEC_ENDED, .status = wait_status });
}

struct guest_process *execs_find(const struct monitor *monitor, uint32_t id)
{
	for (struct exec *exec = monitor->common->execs; exec; exec = exec->next)
		if (is_running(exec) && exec->process.id == id)
			return &exec->process;
	return NULL;
}

static int take_briefing(struct guest_process *process, int fd, struct error *err)
{
	struct briefing briefing;
	struct spec_process *spec;
	TRY(monitor_read_briefing(&process->arena, fd, &briefing, err));
	process->packed = briefing.parts[BRIEFING_PROCESS];
	TRY(guest_process_unpack(&process->arena, process->packed, &spec, err));
	process->spec = spec;
	process->role = briefing.head.role == GUEST_ROLE_KEPT_EXEC ? GUEST_ROLE_KEPT_EXEC : GUEST_ROLE_EXEC;
	return 0;
}

static void start(struct exec *exec)
{
	struct monitor *monitor = exec->monitor;
	struct error err;
	exec->process.id = ++monitor->common->last_id;
	if (monitor->backend->exec(monitor, &exec->process, &err) == 0)
		return;
	dprintf(exec->process.streams[2], "runberm: level %s: %s\n", level_name(monitor->level), err.message);
	execs_end(monitor, &exec->process, W_EXITCODE(STATUS_NOT_EXECUTABLE, 0));
}

/* False if the message is out of turn. */
static bool take(struct exec *exec, const struct exec_message *message, int *fd)
{
	struct guest_process *process = &exec->process;
	struct guest_signal signal = message->signal;
	struct error ignored;
	if (!process->spec)
		return message->word == EXEC_BRIEFING && *fd >= 0 && take_briefing(process, *fd, &ignored) == 0;
	if (!is_running(exec)) {
		if (message->word != EXEC_STREAM || *fd < 0)
			return false;
		process->streams[exec->stream_count++] = fd_take(fd);
		if (exec->stream_count == COUNT_OF(process->streams))
			start(exec);
		return true;
	}
	if (message->word != EXEC_SIGNAL || signal.number <= 0 || signal.number > SIGRTMAX ||
	    signal.target > GUEST_TARGET_ALL)
		return false;
	exec->monitor->backend->signal(exec->monitor, process, signal.number, signal.target);
	return true;
}

static void on_message(int socket_fd, short what, void *context)
{
	(void)what;
	struct exec *exec = context;
	struct exec_message message;
	AUTO_CLOSE int fd = -1;
	ssize_t size = fd_receive(socket_fd, &fd, &message, sizeof(message));
	if (size == -EAGAIN || (size == sizeof(message) && take(exec, &message, &fd)))
		return;
	if (!is_running(exec)) {
		dismiss(exec, &refusal);
		return;
	}
	hang_up(exec);
	bool kept = exec->process.role == GUEST_ROLE_KEPT_EXEC;
	exec->monitor->backend->signal(exec->monitor, &exec->process, SIGKILL,
	                               kept ? GUEST_TARGET_ALL : GUEST_TARGET_PROCESS);
}

static void on_connection(int socket_fd, short what, void *context)
{
	(void)what;
	struct monitor *monitor = context;
	size_t count = 0;
	for (const struct exec *other = monitor->common->execs; other; other = other->next)
		count++;
	AUTO_CLOSE int fd = accept4(socket_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return;
	struct exec *exec = count < EXECS_MAX ? malloc(sizeof(*exec)) : NULL;
	if (!exec) {
		answer(fd, &refusal);
		return;
	}
	*exec = (struct exec){ .monitor = monitor, .next = monitor->common->execs, .fd = fd_take(&fd) };
	monitor->common->execs = exec;
	exec->event = event_new(monitor->events, exec->fd, EV_READ | EV_PERSIST, on_message, exec);
	if (!exec->event || event_add(exec->event, NULL) < 0)
		dismiss(exec, &refusal);
}

int execs_listen(struct monitor *monitor, struct error *err)
{
	struct event *event =
		event_new(monitor->events, monitor->common->socket_fd, EV_READ | EV_PERSIST, on_connection, monitor);
	return event && event_add(event, NULL) == 0 ? 0 : error_set(err, ENOMEM, "could not listen for execs");
}
