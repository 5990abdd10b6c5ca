#include "task/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/path.h"
#include "lifecycle/abandoned.h"
#include "lifecycle/foreground.h"
#include "lifecycle/terminal.h"
#include "policy/profile.h"
#include "record/advice.h"
#include "sandbox/overlay.h"
#include "sandbox/program.h"
#include "task/outputs.h"
#include "task/request.h"

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127
#define REAPER_SLACK_MS 500
#define PATHS_SHOWN 5

struct run {
	struct arena *arena;
	const struct runtime *runtime;
	const struct task_options *options;
	const struct task_observer *observer; /* may be NULL */
	struct task task;
	struct container container;
	struct launched init;
	struct feed feed;
	int status_fd;      /* from the reaper */
	int destination_fd; /* --out, on the host */
	int out_fd;         /* /out, in the task */
	int upper_fd;       /* what was written to the workspace */
	struct denials withheld;
};

static void run_close(struct run *run)
{
	fd_close(&run->status_fd);
	fd_close(&run->destination_fd);
	fd_close(&run->out_fd);
	fd_close(&run->upper_fd);
	feed_close(&run->feed);
	launched_close(&run->init);
	container_close(&run->container);
	task_close(&run->task);
}

struct result task_refusal(struct arena *arena, const char *id, const char *profile, const struct error *why)
{
	int status = TASK_STATUS_REFUSED;
	if (starts_with(why->message, PROGRAM_NOT_FOUND_PREFIX))
		status = why->code == ENOENT || why->code == ENOTDIR ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
	return (struct result){ .id = id ? id : "",
		                .profile = profile ? profile : "",
		                .level = "container",
		                .exit_code = { true, status },
		                .reason = REASON_REFUSED,
		                .message = arena_strdup(arena, why->message) };
}

int task_check_destination(struct arena *arena, const char *flag, const char *path, struct error *err)
{
	struct stat status;
	if (!path)
		return 0;
	bool exists = stat(path, &status) == 0;
	if ((exists ? (errno = EISDIR, S_ISDIR(status.st_mode)) : errno != ENOENT) ||
	    access(exists ? path : path_parent(arena, path), W_OK) < 0)
		return error_from_errno(err, "--%s %s", flag, path);
	return 0;
}

static int open_destinations(struct run *run, struct error *err)
{
	const struct task_options *options = run->options;
	TRY(task_check_destination(run->arena, "changes", options->changes, err));
	if (options->changes)
		TRY(outputs_check_git(err));
	if (!options->out)
		return 0;
	if (file_make_directories(AT_FDCWD, options->out, 0777, err) < 0)
		return error_wrap(err, "--out");
	run->destination_fd = open(options->out, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (run->destination_fd < 0 || access(options->out, W_OK) < 0)
		return error_from_errno(err, "--out %s", options->out);
	return 0;
}

/* Nothing of the task's has run yet, so these are still what we mounted. */
static int publish(void *context, const struct launched *init, struct error *err)
{
	struct run *run = context;
	if (run->options->out)
		TRY(run->out_fd = in_root_open(init->root_fd, TASK_OUT_MOUNT_POINT, O_RDONLY | O_DIRECTORY, err));
	if (run->options->changes) {
		const char *upper =
			overlay_upper_of(run->arena, &run->task.request.plan->spec, run->task.workspace_mount);
		TRY(run->upper_fd = in_root_open(init->backing_fd, upper, O_RDONLY | O_DIRECTORY, err));
	}
	if (run->observer)
		TRY(run->observer->ready(run->observer->context, init, err));
	return init->terminal_fd >= 0 ? terminal_prepare(init->terminal_fd, err) : 0;
}

static int launch(struct run *run, struct strings our_arguments, struct foreground *foreground, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_from_errno(err, "make a pipe");
	run->status_fd = ends[0];
	AUTO_CLOSE int report_fd = ends[1];
	TRY(feed_open(&run->feed, err));
	const int streams[] = { run->feed.read_fd, -1, -1 };

	struct create_options options = {
		.launch = { .streams = run->feed.read_fd >= 0 ? streams : NULL, .publish = publish, .context = run },
		.start = true,
		.attended = true,
		.ephemeral = true,
		.share_folders = run->options->out || run->options->changes,
		.relay_output = true,
		/* An ordinary user's quota of keys would cap the number of tasks. */
		.no_new_keyring = !run->task.parts.ids.privileged && run->task.request.plan->seccomp.allow_list,
		.facts = &run->task.facts,
		.reaper = &(struct reaper_request){ report_fd, our_arguments },
	};
	TRY(foreground_begin(run->runtime->log, false, foreground, err));
	/* The reaper ends the task itself, unless it is frozen or starved, or the task's own signals drown ours. */
	foreground->grace_ms = REAPER_GRACE_MS + REAPER_SLACK_MS;
	foreground->feed = &run->feed;
	int result = container_create(run->arena, run->runtime, &run->task.request, &options, &run->container,
	                              &run->init, err);
	struct error mounts_err;
	if (result == -EINVAL && run->task.parts.workspace &&
	    workspace_check_mounts(run->task.parts.workspace->path, &mounts_err) < 0)
		*err = mounts_err;
	return result;
}

static int await_end(struct run *run, const struct foreground *foreground, struct process_end *end, struct error *err)
{
	TRY(foreground_wait(foreground, &run->init, end, err));
	int status = reaper_read_status(run->status_fd);
	if (status >= 0)
		*end = (struct process_end){ WIFSIGNALED(status),
			                     WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) };
	return 0;
}

static void report_left(struct run *run, const char *flag, const char *folder, const struct outputs_report *report)
{
	FOR_EACH(left, report->left) {
		*LIST_PUSH(run->arena, run->withheld) =
			(struct denial){ .kind = DENIAL_FILE,
			                 .what = arena_printf(run->arena, "%s/%s", folder, left->path),
			                 .count = 1,
			                 .quiet = true };
		if (left - report->left.items < PATHS_SHOWN)
			log_warning(run->runtime->log, "%s left out %.300s: %s", flag, left->path, left->why);
	}
	if (report->left_count > PATHS_SHOWN)
		log_warning(run->runtime->log, "%s left out %" PRIu64 " more", flag, report->left_count - PATHS_SHOWN);
	if (report->over_limit)
		*LIST_PUSH(run->arena, run->withheld) =
			(struct denial){ .kind = DENIAL_LIMIT, .what = "out", .count = 1 };
}

static uint64_t out_limit(const struct run *run)
{
	return run->task.parts.out_limit.set ? run->task.parts.out_limit.value : INT64_MAX;
}

static int copy_out(struct run *run, struct error *err)
{
	struct outputs_report report = { 0 };
	int result = outputs_copy(run->arena, run->out_fd, run->destination_fd, out_limit(run), &report, err);
	report_left(run, "--out", TASK_OUT_MOUNT_POINT, &report);
	return result < 0 ? error_wrap(err, "--out %s", run->options->out) : 0;
}

static int write_changes(struct run *run, struct error *err)
{
	AUTO_CLOSE int patch_fd =
		open(run->options->changes, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666);
	if (patch_fd < 0)
		return error_from_errno(err, "--changes %s", run->options->changes);
	struct outputs_report report = { 0 };
	int result = outputs_write_changes(run->arena, run->task.parts.workspace, run->upper_fd, run->task.withhold,
	                                   out_limit(run), patch_fd, &report, err);
	report_left(run, "--changes", WORKSPACE_MOUNT_POINT, &report);
	return result < 0 ? error_wrap(err, "--changes %s", run->options->changes) : 0;
}

/* One that fails does not keep the other from being saved. Returns whether both were. */
static bool hand_out(struct run *run)
{
	struct error err;
	bool saved = true;
	/* The patch first: --out may lie in the workspace that it is made against. */
	if (run->options->changes && write_changes(run, &err) < 0) {
		log_error(run->runtime->log, "%s", err.message);
		saved = false;
	}
	if (run->options->out && copy_out(run, &err) < 0) {
		log_error(run->runtime->log, "%s", err.message);
		saved = false;
	}
	return saved;
}

static void mention_hidden_files(const struct run *run)
{
	const struct workspace *workspace = run->task.parts.workspace;
	struct strings shown = { 0 };
	size_t count = 0;
	for (size_t i = 0; workspace && i < workspace->hidden.count; i++) {
		/* Git's config is there, with its tokens taken out. */
		const char *path = workspace->hidden.items[i];
		if (!starts_with(path, ".git/") && !strstr(path, "/.git/") && count++ < PATHS_SHOWN)
			*LIST_PUSH(run->arena, shown) = path;
	}
	if (shown.count > 0)
		log_error(run->runtime->log, "hidden from the task: %s%s; to show one: --hide '!/%s'",
		          text_join(run->arena, shown, ", "), count > shown.count ? " and more" : "", shown.items[0]);
}

/* A flag cannot help a task that met the budget rather than its own limit. */
static void mention_budget(const struct run *run, const struct result *result)
{
	const struct tenant *tenant = run->task.request.plan->cgroup.tenant;
	FOR_EACH(denial, result->denials)
		if (tenant && denial->kind == DENIAL_LIMIT &&
		    ((streq(denial->what, "memory") && tenant->memory.set) ||
		     (streq(denial->what, "pids") && tenant->pids.set)))
			log_error(run->runtime->log,
			          "it shares its tenant's budget with other tasks; an operator can raise tenants.%s.%s",
			          tenant->name, denial->what);
}

static void advise(const struct run *run, const struct result *result)
{
	if (result->reason == REASON_EXITED && result->exit_code.value != 0)
		mention_hidden_files(run);
	struct strings lines = advice_for(run->arena, result, ADVICE_FOR_TASK, run->task.ceilings);
	FOR_EACH(line, lines)
		log_error(run->runtime->log, "%s", *line);
	if (lines.count > 0)
		mention_budget(run, result);
}

static int see_through(struct run *run, const struct foreground *foreground, struct result *out, struct error *err)
{
	struct process_end end;
	TRY(await_end(run, foreground, &end, err));
	bool saved = hand_out(run);
	TRY(container_conclude(&run->container, &run->init, end, run->withheld, out, err));
	if (run->observer)
		run->observer->ended(run->observer->context, &run->container);
	advise(run, out);
	if (out->output_failure)
		log_error(run->runtime->log, "%s", out->output_failure);
	if (!saved || out->output_failure)
		out->exit_code.value = TASK_STATUS_REFUSED;
	return 0;
}

void task_run(struct arena *arena, const struct runtime *runtime, const struct task_options *options,
              struct strings our_arguments, struct result *out)
{
	task_run_observed(arena, runtime, options, our_arguments, NULL, out);
}

void task_run_observed(struct arena *arena, const struct runtime *runtime, const struct task_options *options,
                       struct strings our_arguments, const struct task_observer *observer, struct result *out)
{
	__attribute__((cleanup(run_close))) struct run run = {
		.arena = arena,
		.runtime = runtime,
		.options = options,
		.observer = observer,
		.task = TASK_NONE,
		.container = CONTAINER_NONE,
		.init = LAUNCHED_NONE,
		.feed = FEED_NONE,
		.status_fd = -1,
		.destination_fd = -1,
		.out_fd = -1,
		.upper_fd = -1,
	};
	struct error err;
	struct foreground foreground;
	int result = task_prepare(arena, runtime, options, &run.task, &err);
	if (result == 0 && observer)
		result = observer->planned(observer->context, &run.task, &err);
	if (result == 0)
		result = open_destinations(&run, &err);
	if (result < 0)
		container_record_refusal(runtime, run.task.id, &run.task.facts, &err);
	else
		result = launch(&run, our_arguments, &foreground, &err);

	if (result == 0) {
		result = see_through(&run, &foreground, out, &err);
		struct error delete_err;
		if (container_delete(&run.container, true, &delete_err) < 0)
			log_warning(runtime->log, "remove %s: %s", run.task.id, delete_err.message);
		abandoned_sweep(runtime, task_is_task);
	}
	if (result < 0) {
		log_error(runtime->log, "%s", err.message);
		*out = task_refusal(arena, run.task.id, run.task.parts.profile ? run.task.parts.profile->name : NULL,
		                    &err);
	}
}
