/*
 * A servant's side of an exec: it starts the command, holds it to its timeout, and tells how it ended. The client
 * carries the streams, so nothing that the command does to them can hold up the timeout. Afterwards the servant stays
 * to discard what background processes write.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/process.h"
#include "kept/descendants.h"
#include "kept/keeper.h"
#include "lifecycle/probation.h"
#include "policy/profile.h"
#include "supervisor/client.h"
#include "supervisor/supervisor.h"
#include "supervisor/tally.h"
#include "task/network.h"

/* A frozen process may not die until it is thawed. */
#define KILL_PATIENCE_MS 1000
#define DRAIN_SIZE (64 * 1024)

struct command_run {
	struct servant *servant;
	struct launched reaper; /* its pid_fd is closed once it is reaped */
	int status_fd;
	struct result before;
	uint64_t started_ms;
	uint64_t timeout_ms; /* 0: none */

	int status;       /* as waitpid gives it; -1 until it is known */
	int ending;       /* the signal that its processes were ended with, or 0 */
	uint64_t kill_ms; /* from then on */
	bool timed_out;
	bool told; /* the client, that the command has ended */
	bool done; /* the client has delivered the output, or is gone */
	struct kept_message farewell;
};

static int publish(void *context, const struct launched *process, struct error *err)
{
	struct servant *servant = context;
	struct optional_u64 cap = servant->container.plan->supervision.output;
	struct kept_message ready = { KEPT_READY,
		                      { cap.set ? cap.value : UINT64_MAX,
		                        servant->keeper->task->request.audit.output_size },
		                      .words = { &servant->warnings, servant->warnings != NULL },
		                      .fd_count = process->terminal_fd >= 0,
		                      .fds = { process->terminal_fd } };
	TRY(kept_send(servant->client_fd, &ready, err));
	AUTO_KEPT_MESSAGE struct kept_message go = { 0 };
	return process->terminal_fd >= 0 ? kept_receive(servant->arena, servant->client_fd, &go, err) : 0;
}

static int choose_timeout(struct command_run *run, struct error *err)
{
	const struct task *task = run->servant->keeper->task;
	struct optional_u64 asked = { run->servant->request.numbers[0] > 0, run->servant->request.numbers[0] };
	const struct profile *checked;
	if (plan_task_profile(run->servant->arena, task->parts.profile, asked, &checked, err) < 0)
		return probation_explain_refusal(task->facts.standing, err);
	run->timeout_ms = asked.set ? asked.value : task->command_timeout_ms.set ? task->command_timeout_ms.value : 0;
	return 0;
}

/* `variable` is one of the client's, whose value is in the request. */
static int refuse_secret(const struct profile *profile, const char *variable, struct error *err)
{
	FOR_EACH(secret, profile->gateway.secrets)
		if (streq(secret->name, variable) || (secret->variable && streq(secret->variable, variable)))
			return error_set(
				err, EPERM,
				"secret %s: its value is in the command or its --env, which the task must not see; let a shell in the sandbox expand $%s",
				secret->name, secret->name);
	return 0;
}

/* The process of the sandbox's own plan, with the request's command, folder and variables. */
static int describe(const struct servant *servant, struct spec_process *process, struct strings *env, struct error *err)
{
	const struct kept_message *request = &servant->request;
	size_t count = request->numbers[2];
	*process = servant->container.plan->process->spec;
	process->terminal = request->numbers[1];
	if (count == 0 || count >= request->words.count ||
	    (!process->terminal && request->fd_count <= STANDARD_STREAMS))
		return error_set(err, EPROTO, "the request has no command, or no streams");
	process->cwd =
		path_absolute(servant->arena, process->cwd, *kept_word(request, 0) ? kept_word(request, 0) : ".");
	process->args = (struct strings){ request->words.items + 1, count };
	struct strings given = { process->args.items + count, request->words.count - 1 - count };
	while (given.count > 0 && !strchr(given.items[given.count - 1], '='))
		TRY(refuse_secret(servant->keeper->task->parts.profile, given.items[--given.count], err));
	TRY(task_network_check_env(servant->keeper->task->parts.profile, given, err));

	if (process->terminal)
		*LIST_PUSH(servant->arena, *env) = TASK_TERM;
	FOR_EACH(entry, process->env)
		*LIST_PUSH(servant->arena, *env) = *entry;
	FOR_EACH(entry, given)
		*LIST_PUSH(servant->arena, *env) = *entry;
	return 0;
}

static int launch(struct command_run *run, struct error *err)
{
	struct servant *servant = run->servant;
	struct spec_process process;
	struct exec_options options = { .launch = { .publish = publish, .context = servant }, .process = &process };
	TRY(describe(servant, &process, &options.final_env, err));
	TRY(choose_timeout(run, err));
	TRY(screen_command(servant, &process, &options.masked_args, err));
	/* A copy was made by root, who can open them. */
	if (!servant->keeper->options->task->restore)
		options.launch.namespace_fds = servant->keeper->namespace_fds;
	options.launch.streams = process.terminal ? NULL : servant->request.fds;

	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_from_errno(err, "make a pipe");
	run->status_fd = ends[0];
	AUTO_CLOSE int report_fd = ends[1];
	options.reaper =
		&(struct reaper_request){ report_fd, servant->keeper->options->our_arguments, .role = REAPER_OF_EXEC };
	TRY(supervisor_send_action(servant->arena, servant->container.dir_fd, NULL, &run->before, err));
	run->started_ms = clock_monotonic_ms();
	int result = container_exec(&servant->container, &options, &run->reaper, err);
	if (result == -EBUSY && cgroup_is_frozen(&servant->container.cgroup))
		return error_set(err, EBUSY, "the sandbox is frozen; `runberm resume %s` lets it go on",
		                 servant->container.id);
	for (size_t i = 0; i < STANDARD_STREAMS && i < servant->request.fd_count; i++)
		fd_close(&servant->request.fds[i]);
	return result;
}

static void signal_all(const struct command_run *run, int signal)
{
	if (run->reaper.pid_fd >= 0)
		descendants_signal(run->reaper.pid, signal);
}

static void begin_end(struct command_run *run, int signal, uint64_t grace_ms)
{
	signal_all(run, signal);
	if (run->ending)
		return;
	run->ending = signal;
	run->kill_ms = clock_monotonic_ms() + grace_ms;
}

static void reap(struct command_run *run)
{
	int status = process_reap(run->reaper.pid);
	fd_close(&run->reaper.pid_fd);
	if (run->status < 0)
		run->status = reaper_read_status(run->status_fd);
	if (run->status < 0)
		run->status = status > 0 ? status : SIGKILL;
}

static void hear_client(struct command_run *run)
{
	struct servant *servant = run->servant;
	AUTO_KEPT_MESSAGE struct kept_message message = { 0 };
	struct error err;
	bool gone = kept_receive(servant->arena, servant->client_fd, &message, &err) < 0;
	int signal = gone ? SIGTERM : message.kind == KEPT_SIGNAL ? (int)message.numbers[0] : 0;
	run->done = gone || message.kind == KEPT_DONE;
	if (message.kind == KEPT_DONE)
		run->farewell = (struct kept_message){ KEPT_DONE, { message.numbers[0] }, .words = message.words };
	size_t broken = STANDARD_STREAMS + (message.numbers[0] != 0);
	if (message.kind == KEPT_BROKEN && broken < servant->request.fd_count)
		fd_close(&servant->request.fds[broken]);
	/* Once the command has ended, what is left is in the background, and stays. */
	if (run->told)
		return;
	if (foreground_asks_for_end(signal))
		begin_end(run, signal, REAPER_GRACE_MS);
	else if (signal)
		process_signal(run->reaper.pid_fd, signal);
}

/* When the clock next calls for something, or 0. */
static uint64_t heed_clock(struct command_run *run)
{
	uint64_t now = clock_monotonic_ms();
	if (!run->ending && run->timeout_ms) {
		if (now - run->started_ms < run->timeout_ms)
			return run->started_ms + run->timeout_ms;
		/* After its end too, while output is undelivered: a leftover may hold the pipe's lock, see backstop.c.
		 */
		run->timed_out = !run->told;
		begin_end(run, run->told ? SIGKILL : SIGTERM, supervisor_grace_ms(run->timeout_ms));
	}
	if (!run->ending || run->told)
		return 0;
	if (now < run->kill_ms)
		return run->kill_ms;
	signal_all(run, SIGKILL);
	/* In case the sandbox has stopped it. */
	process_signal(run->reaper.pid_fd, SIGCONT);
	return now + DESCENDANTS_AGAIN_MS;
}

/* A command that is being ended takes all of its processes along, and its reaper is the last of them. */
static bool has_ended(const struct command_run *run)
{
	if (!run->ending)
		return run->status >= 0;
	return run->reaper.pid_fd < 0 || clock_monotonic_ms() >= run->kill_ms + KILL_PATIENCE_MS;
}

static void attend(struct command_run *run)
{
	while (!run->told || !run->done) {
		uint64_t due_ms = heed_clock(run);
		struct pollfd watches[] = { { .fd = run->status_fd, .events = POLLIN },
			                    { .fd = run->reaper.pid_fd, .events = POLLIN },
			                    { .fd = run->done ? -1 : run->servant->client_fd, .events = POLLIN } };
		poll(watches, COUNT_OF(watches), due_ms ? clock_timeout_until(due_ms) : -1);
		if (watches[0].revents) {
			run->status = reaper_read_status(run->status_fd);
			fd_close(&run->status_fd);
		}
		if (watches[1].revents)
			reap(run);
		if (!run->told && has_ended(run)) {
			run->told = true;
			kept_tell(run->servant->client_fd, &(struct kept_message){ .kind = KEPT_ENDED });
		}
		if (watches[2].revents)
			hear_client(run);
	}
}

static void add_limit(struct arena *arena, struct result *result, const char *name)
{
	tally_find(arena, &result->denials, &(struct denial){ .kind = DENIAL_LIMIT, .what = name })->count = 1;
}

/* Adds what the sandbox has used and been denied since `before`. Returns how many processes were killed for memory. */
static uint64_t add_difference(struct arena *arena, struct result before, const struct result *after,
                               struct result *result)
{
	uint64_t oom_kills = 0;
	/* The supervisor's tally only grows, and keeps its order. */
	for (size_t i = 0; i < after->denials.count; i++) {
		struct denial fresh = after->denials.items[i];
		fresh.count -= i < before.denials.count ? before.denials.items[i].count : 0;
		if (fresh.count > 0)
			*LIST_PUSH(arena, result->denials) = fresh;
		if (fresh.kind == DENIAL_LIMIT && streq(fresh.what, "memory"))
			oom_kills = fresh.count;
	}
	result->cpu_ms = after->cpu_ms > before.cpu_ms ? after->cpu_ms - before.cpu_ms : 0;
	result->peak_memory_bytes = after->peak_memory_bytes;
	return oom_kills;
}

static struct result result_of(const struct command_run *run)
{
	const struct servant *servant = run->servant;
	struct result result = supervisor_bare_result(servant->container.plan, NULL, servant->container.unenforced);
	int status = run->status < 0 ? SIGKILL : run->status;
	struct process_end end = { WIFSIGNALED(status), WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) };
	if (run->ending && end.signaled && end.value == SIGKILL)
		end.value = run->ending;
	result.reason = run->timed_out ? REASON_TIMEOUT : end.signaled ? REASON_SIGNALED : REASON_EXITED;
	result.exit_code = (struct optional_i64){ true, foreground_exit_status(end) };
	result.duration_ms = clock_monotonic_ms() - run->started_ms;
	result.output_truncated = run->farewell.numbers[0];
	result.output_failure = run->farewell.words.count > 0 ? run->farewell.words.items[0] : NULL;
	supervisor_settle_result(&result, run->timed_out, 0);
	return result;
}

/* Records the end, and learns from the supervisor what only it knows. */
static struct result conclude(const struct command_run *run)
{
	const struct servant *servant = run->servant;
	struct result result = result_of(run);
	struct audit_action action = { "exit", result_reason_name(result.reason), 0, run->reaper.pid,
		                       result.exit_code };
	struct result after;
	struct error err;
	if (supervisor_send_action(servant->arena, servant->container.dir_fd, &action, &after, &err) < 0) {
		after = run->before;
		after.reason = REASON_POLICY;
		after.message = "the sandbox has ended";
	}
	uint64_t oom_kills = add_difference(servant->arena, run->before, &after, &result);
	if (after.reason != REASON_EXITED && result.exit_code.value != 0) {
		result.reason = after.reason;
		result.message = after.reason == REASON_TIMEOUT ? "the sandbox reached its own timeout" : after.message;
	}
	supervisor_settle_result(&result, result.reason == REASON_TIMEOUT || result.reason == REASON_POLICY, oom_kills);
	if (run->timed_out)
		add_limit(servant->arena, &result, "timeout");
	if (result.output_truncated && !result.output_failure)
		add_limit(servant->arena, &result, "output");
	return result;
}

static void report(const struct servant *servant, struct result *result, bool cut_short)
{
	enum line_word word = cut_short ? LINE_CUT_SHORT : result->exit_code.value != 0 ? LINE_FAILED : LINE_SUCCEEDED;
	if (fd_send(servant->line_fd, -1, &(char){ (char)word }, 1) < 0)
		log_debug(servant->container.runtime->log, "the keeper has gone");
	bool succeeded = result->exit_code.value == 0 && result->denials.count == 0 && !result->output_failure;
	AUTO_CLOSE int log_fd = succeeded ? -1 : memfd_create("log", MFD_CLOEXEC);
	const struct log log = { .fd = log_fd, .format = LOG_FORMAT_PLAIN };
	if (log_fd >= 0) {
		if (result->message && result->reason != REASON_POLICY)
			log_error(&log, "%s", result->message);
		task_advise(servant->arena, &log, servant->keeper->task, result);
		if (result->output_failure)
			log_error(&log, "%s", result->output_failure);
	}
	if (result->output_failure)
		result->exit_code.value = STATUS_REFUSED;
	servant_send_result(servant->arena, servant->client_fd, result, servant_read_log(servant->arena, log_fd));
}

/* Without a reader a background process would block, or die of SIGPIPE or of a terminal's hang-up. */
static void linger(struct command_run *run)
{
	const struct kept_message *request = &run->servant->request;
	struct pollfd watches[1 + KEPT_FDS_MAX] = { { .fd = run->reaper.pid_fd, .events = POLLIN } };
	size_t count = 1;
	for (size_t i = STANDARD_STREAMS; i < request->fd_count; i++)
		if (request->fds[i] >= 0)
			watches[count++] = (struct pollfd){ .fd = request->fds[i], .events = POLLIN };
	if (run->reaper.terminal_fd >= 0)
		watches[count++] = (struct pollfd){ .fd = run->reaper.terminal_fd, .events = POLLIN };

	for (size_t open = count - (watches[0].fd < 0); open > 0 && poll(watches, count, -1) > 0;) {
		for (size_t i = 0; i < count; i++) {
			char data[DRAIN_SIZE];
			if (!watches[i].revents)
				continue;
			ssize_t size = i == 0 ? 0 : read(watches[i].fd, data, sizeof(data));
			if (size > 0 || (size < 0 && errno == EAGAIN))
				continue;
			if (i == 0)
				reap(run);
			watches[i].fd = -1;
			open--;
		}
	}
}

int command_serve(struct servant *servant, struct error *err)
{
	struct command_run run = { .servant = servant, .reaper = LAUNCHED_NONE, .status_fd = -1, .status = -1 };
	struct result result;
	if (launch(&run, err) < 0) {
		struct audit_action refusal = { .name = "refuse",
			                        .detail = err->message,
			                        .caller_pid = servant->client_pid };
		struct error record_err;
		if (supervisor_send_action(servant->arena, servant->container.dir_fd, &refusal, &result, &record_err) <
		    0)
			return error_set(err, ESRCH, "the sandbox has ended");
		result = task_refusal(servant->arena, servant->container.id, servant->keeper->task->parts.profile->name,
		                      err);
		report(servant, &result, false);
		return 0;
	}
	keeper_let_go(servant->keeper);
	attend(&run);
	prctl(PR_SET_NAME, DRAIN_NAME);
	result = conclude(&run);
	report(servant, &result, run.ending || result.reason != REASON_EXITED);
	fd_close(&servant->client_fd);
	fd_close(&servant->line_fd);
	linger(&run);
	return 0;
}
