#include "guest/runner.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "lifecycle/foreground.h"
#include "supervisor/client.h"
#include "supervisor/witness.h"
#include "task/run.h"

/* If the server has gone, so has the machine. */
static void tell(int notes_fd, int fd, const struct link_message *message)
{
	char frame[RUNNER_NOTE_MAX];
	link_encode(message, frame);
	if (fd_send(notes_fd, fd, frame, link_frame_size(message)) < 0)
		_exit(1);
}

static struct bytes pack_first_paths(struct arena *arena, struct strings paths)
{
	size_t size = 0;
	size_t count = 0;
	while (count < paths.count && (size += strlen(paths.items[count]) + 1) <= LINK_DATA_MAX)
		count++;
	return link_pack_words(arena, (struct strings){ paths.items, count });
}

/* Runs in the container's supervisor. */
static void tell_sighting(int notes_fd, const struct sighting *seen)
{
	static const enum link_type types[] = { [SIGHTING_CALL] = LINK_CALL,
		                                [SIGHTING_WRITE] = LINK_WRITE,
		                                [SIGHTING_LIMIT] = LINK_LIMIT,
		                                [SIGHTING_CHANGES] = LINK_CHANGES };
	AUTO_ARENA struct arena arena = { 0 };
	uint64_t total = seen->total < UINT32_MAX ? seen->total : UINT32_MAX;
	struct link_message message = { types[seen->kind], .numbers = { seen->pid ? (uint64_t)seen->pid : total },
		                        .texts = { link_text_of(seen->name) } };
	if (seen->kind == SIGHTING_CALL)
		message.texts[0] = (struct bytes){ (const char *)seen->call, sizeof(*seen->call) };
	if (seen->kind == SIGHTING_CHANGES)
		message.texts[0] = pack_first_paths(&arena, seen->paths);
	tell(notes_fd, -1, &message);
}

/* The host's terminal has echoed it already. A poll of the other side makes the kernel take it in now. */
static int retype(int master_fd, const struct link_terminal *terminal)
{
	struct termios silent = terminal->modes;
	silent.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
	AUTO_CLOSE int peer_fd = ioctl(master_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (peer_fd < 0 || tcsetattr(master_fd, TCSANOW, &silent) < 0 ||
	    write(master_fd, terminal->typed, terminal->typed_size) < 0)
		return -1;
	return poll(&(struct pollfd){ .fd = peer_fd, .events = POLLIN }, 1, 0);
}

static int prepare_terminal(void *context, const struct launched *process, struct error *err)
{
	const struct link_terminal *terminal = ((const struct runner *)context)->terminal;
	int fd = process->terminal_fd;
	if (!terminal || fd < 0)
		return 0;
	if ((terminal->typed_size > 0 && retype(fd, terminal) < 0) || tcsetattr(fd, TCSANOW, &terminal->modes) < 0 ||
	    ioctl(fd, TIOCSWINSZ, &terminal->size) < 0)
		return error_from_errno(err, "set up the terminal");
	return 0;
}

struct run {
	struct runner runner;
	struct arena arena;
	struct foreground foreground;
	struct container container;
	struct launched process;
	int status_fd; /* from a reaper */
};

static bool is_exec(enum guest_role role)
{
	return role == GUEST_ROLE_EXEC || role == GUEST_ROLE_KEPT_EXEC;
}

static int create(struct run *run, struct launch_options launch, const struct reaper_request *reaper, struct error *err)
{
	const struct workload *workload = run->runner.workload;
	const struct request request = { .config = workload->config, .plan = workload->plan };
	const struct create_options options = { .launch = launch,
		                                .start = true,
		                                .attended = true,
		                                .reaper = reaper,
		                                .witness = &(struct witness){ tell_sighting, run->runner.notes_fd } };
	return container_create(&run->arena, &workload->runtime, &request, &options, &run->container, &run->process,
	                        err);
}

static int exec(struct run *run, struct launch_options launch, const struct reaper_request *reaper, struct error *err)
{
	const struct workload *workload = run->runner.workload;
	TRY(container_open(&run->arena, &workload->runtime, workload->plan->id, &run->container, err));
	run->container.plan = workload->plan;
	const struct exec_options options = { .launch = launch, .process = run->runner.process, .reaper = reaper };
	return container_exec(&run->container, &options, &run->process, err);
}

static int launch(struct run *run, struct error *err)
{
	static const enum reaper_role reapers[] = { [GUEST_ROLE_TASK] = REAPER_OF_TASK,
		                                    [GUEST_ROLE_SANDBOX] = REAPER_OF_SANDBOX,
		                                    [GUEST_ROLE_KEPT_EXEC] = REAPER_OF_EXEC };
	struct runner *runner = &run->runner;
	const int kept[] = { runner->streams[0], runner->streams[1], runner->streams[2], runner->notes_fd };
	if (setns(runner->network_fd, CLONE_NEWNET) < 0)
		return error_from_errno(err, "leave the workload's network");
	TRY(fd_close_from(STDERR_FILENO + 1, kept, COUNT_OF(kept), err));
	TRY(foreground_begin(runner->workload->runtime.log, false, &run->foreground, err));

	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(err, "make a pipe");
	run->status_fd = ends[0];
	AUTO_CLOSE int report_fd = ends[1];
	const struct reaper_request request = { .status_fd = report_fd, .role = reapers[runner->role] };
	const struct reaper_request *reaper =
		runner->role == GUEST_ROLE_INIT || runner->role == GUEST_ROLE_EXEC ? NULL : &request;
	const struct launch_options options = { .streams = runner->streams,
		                                .publish = prepare_terminal,
		                                .context = runner };
	return is_exec(runner->role) ? exec(run, options, reaper, err) : create(run, options, reaper, err);
}

static struct process_end end_of(int status)
{
	return (struct process_end){ WIFSIGNALED(status),
		                     WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) };
}

static int await_end(struct run *run, struct process_end *end, struct error *err)
{
	/* An exec's reaper stays for what its command leaves behind. */
	int status = run->runner.role == GUEST_ROLE_KEPT_EXEC ? reaper_read_status(run->status_fd) : -1;
	if (status < 0) {
		TRY(foreground_wait(&run->foreground, &run->process, end, err));
		status = reaper_read_status(run->status_fd);
	}
	if (status >= 0)
		*end = end_of(status);
	/* Once either call returns, the supervisor has told all that it saw, unless it has gone. */
	struct result result;
	if (run->runner.role == GUEST_ROLE_KEPT_EXEC)
		(void)!supervisor_send_action(&run->arena, run->container.dir_fd, NULL, &result, err);
	if (is_exec(run->runner.role))
		return 0;
	TRY(container_conclude(&run->container, &run->process, *end, (struct denials){ 0 }, &result, err));
	if (result.reason == REASON_POLICY && !starts_with(result.message, "escape attempt"))
		return error_set(err, ECANCELED, "%s", result.message);
	return 0;
}

struct link_message runner_failure(const struct error *why)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint64_t status = (uint64_t)task_refusal(&arena, NULL, NULL, why).exit_code.value;
	return (struct link_message){ LINK_FAILED, .numbers = { status }, .texts = { link_text_of(why->message) } };
}

static struct link_message see_through(struct run *run, struct error *err)
{
	int notes_fd = run->runner.notes_fd;
	if (launch(run, err) < 0)
		return runner_failure(err);
	FOR_EACH_IN_TABLE(fd, run->runner.streams)
		fd_close(fd);
	if (run->process.terminal_fd >= 0 &&
	    fd_send(notes_fd, run->process.terminal_fd, RUNNER_TERMINAL, strlen(RUNNER_TERMINAL)) < 0)
		_exit(1);
	if (run->runner.role != GUEST_ROLE_KEPT_EXEC)
		fd_close(&run->process.terminal_fd);
	tell(notes_fd, run->process.pid_fd, &(struct link_message){ .type = LINK_STARTED });

	struct process_end end;
	if (await_end(run, &end, err) < 0)
		return (struct link_message){ LINK_BROKEN, .texts = { link_text_of(err->message) } };
	struct link_message exited = { .type = LINK_EXITED };
	exited.numbers[end.signaled] = (uint64_t)end.value;
	return exited;
}

/* Once the command's own output has gone to the host. What it left in the background would otherwise get EIO. */
static void discard_output(int notes_fd, int terminal_fd)
{
	char data[PIPE_BUF];
	if (read(notes_fd, data, sizeof(data)) != 0)
		return;
	while (poll(&(struct pollfd){ .fd = terminal_fd, .events = POLLIN }, 1, -1) > 0) {
		ssize_t size = read(terminal_fd, data, sizeof(data));
		if (size == 0 || (size < 0 && errno != EAGAIN))
			return;
	}
}

void runner_run(const struct runner *runner)
{
	struct error err;
	struct run run = { .runner = *runner, .container = CONTAINER_NONE, .process = LAUNCHED_NONE, .status_fd = -1 };
	struct link_message last = see_through(&run, &err);
	tell(runner->notes_fd, -1, &last);
	if (run.process.terminal_fd >= 0)
		discard_output(runner->notes_fd, run.process.terminal_fd);
	_exit(0);
}
