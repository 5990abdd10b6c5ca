#include "guest/processes.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/process.h"
#include "kept/descendants.h"
#include "monitor/monitor.h"

#define CONNECTIONS_PATIENCE_MS 1000
#define EARLY_MAX 64
#define FDINFO_MAX 1024
/* More than a socket holds. */
#define NOTES_QUEUED_MAX 512

static int make_pipes(struct tended *process, bool one_output, int theirs[3], struct error *err)
{
	for (int stream = STDIN_FILENO; stream <= (one_output ? STDOUT_FILENO : STDERR_FILENO); stream++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_from_errno(err, "make a pipe");
		process->streams[stream] = ends[stream == STDIN_FILENO];
		theirs[stream] = ends[stream != STDIN_FILENO];
	}
	if (one_output && (theirs[STDERR_FILENO] = fcntl(theirs[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)) < 0)
		return error_from_errno(err, "join the outputs");
	return 0;
}

static int fork_runner(struct tended *process, struct runner *runner, bool one_output, struct error *err)
{
	int ends[2];
	if (!runner->terminal)
		TRY(make_pipes(process, one_output, runner->streams, err));
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(err, "make a socket");
	process->notes_fd = ends[0];
	AUTO_CLOSE int notes_fd = ends[1];
	runner->notes_fd = notes_fd;
	pid_t pid = fork();
	if (pid == 0)
		runner_run(runner);
	return pid < 0 ? error_from_errno(err, "start a process") : 0;
}

static int start(struct processes *processes, const struct link_message *run, struct error *err)
{
	struct workload *workload = processes->workload;
	struct tended *process = &processes->items[run->id];
	struct spec_process *spec;
	TRY(guest_process_unpack(run->id == 0 ? workload->arena : &process->arena, run->texts[0], &spec, err));
	workload_drop_labels(spec);
	if (run->id == 0)
		TRY(workload_plan(workload, spec, err));

	struct link_terminal terminal;
	struct runner runner = { workload, process->role, spec, .streams = { -1, -1, -1 },
		                 .network_fd = processes->network_fd };
	if (run->texts[1].size == sizeof(terminal))
		runner.terminal = memcpy(&terminal, run->texts[1].data, sizeof(terminal));
	int result = fork_runner(process, &runner, run->numbers[1], err);
	FOR_EACH_IN_TABLE(fd, runner.streams)
		fd_close(fd);
	return result;
}

static void say_last(struct processes *processes, unsigned id, struct link_message last)
{
	struct tended *process = &processes->items[id];
	last.id = id;
	link_send(processes->link, &last);
	FOR_EACH_IN_TABLE(fd, process->streams)
		fd_close(fd);
	fd_close(&process->notes_fd);
	fd_close(&process->peer_fd);
	arena_free(&process->arena);
	process->stage = TENDED_REPORTED;
	if (process->pid_fd < 0)
		*process = (struct tended){ 0 };
}

void processes_run(struct processes *processes, const struct link_message *run)
{
	struct error err;
	struct tended *process = &processes->items[run->id];
	if (process->stage == TENDED_REPORTED)
		fd_close(&process->pid_fd);
	*process = (struct tended){ TENDED_RUNNING, (enum guest_role)run->numbers[0],
		                    .notes_fd = -1, .streams = { -1, -1, -1 },
		                    .peer_fd = -1,  .pid_fd = -1 };
	if (start(processes, run, &err) < 0)
		say_last(processes, run->id, runner_failure(&err));
}

static pid_t pid_of(int pid_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes info;
	struct error ignored;
	const char *path = arena_printf(&arena, "/proc/self/fdinfo/%d", pid_fd);
	const char *line =
		file_read(&arena, AT_FDCWD, path, FDINFO_MAX, &info, &ignored) < 0 ? NULL : strstr(info.data, "\nPid:");
	return line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : -1;
}

static void signal_tree(const struct tended *process, int signal)
{
	pid_t pid = process->stage != TENDED_UNUSED ? pid_of(process->pid_fd) : -1;
	if (pid <= 0)
		return;
	descendants_signal(pid, signal);
	/* An exec's reaper has to stay until they have ended. */
	if (process->role != GUEST_ROLE_KEPT_EXEC)
		process_signal(process->pid_fd, signal);
}

static void send_signal(struct processes *processes, unsigned id, int signal, enum guest_target target)
{
	struct tended *process = &processes->items[id];
	if (target == GUEST_TARGET_ALL && process->role == GUEST_ROLE_KEPT_EXEC)
		process->ending = signal;
	int terminal_fd = process->peer_fd >= 0 ? link_stream_fd(processes->link, link_stream_of(id, 0)) : -1;
	pid_t front = target == GUEST_TARGET_FOREGROUND && terminal_fd >= 0 ? tcgetpgrp(terminal_fd) : 0;
	if (front > 0)
		kill(-front, signal);
	else if (target != GUEST_TARGET_ALL)
		process_signal(process->pid_fd, signal);
	else if (id != 0)
		signal_tree(process, signal);
	else
		FOR_EACH_IN_TABLE(each, processes->items)
			signal_tree(each, signal);
}

void processes_steer(struct processes *processes, const struct link_message *message)
{
	struct tended *process = &processes->items[message->id];
	struct winsize size = { .ws_row = (uint16_t)message->numbers[0], .ws_col = (uint16_t)message->numbers[1] };
	if (process->stage == TENDED_UNUSED)
		return;
	if (process->pid_fd < 0 && process->early.count < EARLY_MAX)
		*LIST_PUSH(&process->arena, process->early) = *message;
	else if (message->type == LINK_RESIZE)
		ioctl(link_stream_fd(processes->link, link_stream_of(message->id, 0)), TIOCSWINSZ, &size);
	else
		send_signal(processes, message->id, (int)message->numbers[0], (enum guest_target)message->numbers[1]);
}

static void on_started(struct processes *processes, unsigned id, int pid_fd)
{
	struct tended *process = &processes->items[id];
	process->pid_fd = pid_fd;
	link_send(processes->link, &(struct link_message){ .type = LINK_STARTED, .id = id });
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
		enum link_stream_kind kind = stream != STDIN_FILENO  ? LINK_SOURCE
		                             : process->peer_fd >= 0 ? LINK_TERMINAL
		                                                     : LINK_SINK;
		if (process->streams[stream] >= 0)
			link_attach(processes->link, link_stream_of(id, stream), kind,
			            fd_take(&process->streams[stream]));
	}
	FOR_EACH(message, process->early)
		processes_steer(processes, message);
}

static int on_terminal(struct tended *process, int master_fd, struct error *err)
{
	process->streams[STDIN_FILENO] = master_fd;
	process->peer_fd = ioctl(master_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (process->peer_fd < 0 || fcntl(master_fd, F_SETFL, O_NONBLOCK) < 0)
		return error_from_errno(err, "take over a terminal");
	return 0;
}

static void on_exited(struct processes *processes, unsigned id, const struct link_message *exited)
{
	struct tended *process = &processes->items[id];
	process->exited = *exited;
	process->stage = TENDED_EXITED;
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		link_flush(processes->link, link_stream_of(id, stream));
	if (id != 0)
		return;
	guest_network_finish(processes->network);
	process->give_up_ms = clock_monotonic_ms() + CONNECTIONS_PATIENCE_MS;
}

static int on_note(void *context, unsigned id, struct error *err)
{
	struct processes *processes = context;
	struct tended *process = &processes->items[id];
	char note[RUNNER_NOTE_MAX];
	AUTO_CLOSE int fd = -1;
	ssize_t size = fd_receive(process->notes_fd, &fd, note, sizeof(note));
	if (size == (ssize_t)strlen(RUNNER_TERMINAL))
		return on_terminal(process, fd_take(&fd), err);
	struct link_message message;
	if (size <= 0 || link_decode((struct bytes){ note, (size_t)size }, LINK_GUEST, &message, err) <= 0)
		return error_set(err, ECHILD, "the process that tended a command has died");

	if (message.type == LINK_STARTED)
		on_started(processes, id, fd_take(&fd));
	else if (message.type == LINK_EXITED)
		on_exited(processes, id, &message);
	else if (message.type == LINK_FAILED)
		say_last(processes, id, message);
	else
		link_send(processes->link, &message);
	return 0;
}

/* The supervisor's sightings are among the init's notes, and must reach the host before their command's end. */
static int on_exec_note(void *context, unsigned id, struct error *err)
{
	const struct tended *init = ((struct processes *)context)->items;
	for (int i = 0; i < NOTES_QUEUED_MAX && init->stage == TENDED_RUNNING; i++) {
		if (poll(&(struct pollfd){ .fd = init->notes_fd, .events = POLLIN }, 1, 0) <= 0)
			break;
		TRY(on_note(context, 0, err));
	}
	return on_note(context, id, err);
}

static bool output_is_sent(const struct processes *processes, unsigned id, struct turn *turn)
{
	uint64_t give_up_ms = processes->items[id].give_up_ms;
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		if (!link_is_flushed(processes->link, link_stream_of(id, stream)))
			return false;
	if (clock_monotonic_ms() >= give_up_ms || link_connections_are_flushed(processes->link))
		return true;
	turn_end_by(turn, give_up_ms);
	return false;
}

/* A command that is being ended takes all of its processes along. The grace lasts only as long as the first one. */
static bool lingers(struct tended *process, struct turn *turn)
{
	if (process->ending && process_has_ended(process->pid_fd, 0))
		process->ending = 0;
	if (!process->ending)
		return false;
	if (process->ending == SIGKILL || process->stage != TENDED_RUNNING) {
		signal_tree(process, SIGKILL);
		/* In case the sandbox has stopped it. */
		process_signal(process->pid_fd, SIGCONT);
	}
	turn_end_by(turn, clock_monotonic_ms() + DESCENDANTS_AGAIN_MS);
	return true;
}

void processes_watch(struct processes *processes, struct turn *turn)
{
	for (unsigned id = 0; id < LINK_PROCESSES; id++) {
		struct tended *process = &processes->items[id];
		if (!lingers(process, turn) && process->stage == TENDED_EXITED && output_is_sent(processes, id, turn)) {
			say_last(processes, id, process->exited);
			turn_end_by(turn, clock_monotonic_ms());
		} else if (process->stage == TENDED_RUNNING && !link_is_busy(processes->link)) {
			turn_watch(turn, process->notes_fd, POLLIN,
			           (struct turn_call){ id == 0 ? on_note : on_exec_note, processes, id });
		}
	}
}
