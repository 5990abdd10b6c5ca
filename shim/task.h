/*
 * A container and its processes as containerd is told of them. What it is told lags the kernel where the order of
 * events needs that: a process is stopped only once its start was announced and its output delivered, and an init only
 * after its execs. Whatever changes, shim_task_review then decides what follows; nothing is freed anywhere else.
 */
#pragma once

#include "sandbox/cgroup_stats.h"
#include "shim/operations.h"
#include "shim/shim.h"

enum phase {
	PHASE_CREATING,
	PHASE_CREATED,
	PHASE_RUNNING,
	PHASE_STOPPED,
	PHASE_GONE, /* deleted, or never created */
};

struct shim_process {
	struct shim_task *task;
	struct shim_process *next;
	char *exec_id; /* "" for the init */
	char *json;    /* an exec's process, until it starts */
	size_t json_size;
	bool terminal;
	struct streams streams;
	int logger_fd;

	enum phase phase;
	bool busy; /* a worker is creating, starting or deleting it */
	pid_t pid;
	bool reaped;
	struct process_end end;
	struct timespec ended_at;
	struct callers waiters;
	struct callers deleters;
};

enum conclusion {
	CONCLUSION_NOT_BEGUN,
	CONCLUSION_BEGUN,
	CONCLUSION_DONE,
};

struct shim_task {
	struct shim *shim;
	struct shim_task *next;
	char *id;
	char *bundle;
	char *store;
	struct runtime runtime;
	struct shim_process *init;
	struct shim_process *execs;
	size_t exec_count;

	bool paused;
	bool freezing; /* a worker is pausing or resuming it */
	bool shares_pids;
	enum conclusion conclusion;
	size_t jobs;
	struct reactor_watch supervisor;
	struct reactor_watch oom_watch; /* borrows oom.fd */
	struct cgroup_oom_watch oom;
	uint64_t oom_kills; /* that are accounted for */
	unsigned oom_rechecks_left;
	struct reactor_timer oom_recheck;
	struct reactor_timer oom_unheard; /* runs while containerd has yet to acknowledge an OOM event */
	struct reactor_timer review;
};

/* What a worker was started for. */
struct shim_job {
	struct shim_process *process;
	struct caller caller;
	void (*done)(const struct shim_job *job, struct worker_report *report);
	struct bytes memo; /* copied, for `done` */
};

/* It needs an init before anything else. */
struct shim_task *shim_task_new(struct shim *shim, const char *id, const char *bundle, const char *store);
/* With an empty `exec_id` it becomes the task's init. */
struct shim_process *shim_process_new(struct shim_task *task, const char *exec_id, bool terminal,
                                      const char *const paths[STREAM_COUNT]);

/* NULL if there is none. An empty `exec_id` is the init. */
struct shim_task *shim_task_find(const struct shim *shim, const char *id);
struct shim_process *shim_process_find(const struct shim_task *task, const char *exec_id);

/* Fills in the order's first group, and has a worker carry it out. */
MUST_CHECK int shim_job_start(const struct shim_job *job, shim_operation *operation, struct order order,
                              struct error *err);

/* Takes what a create or an exec has launched from its report. */
void shim_process_adopt(struct shim_process *process, struct worker_report *report);
/* For an exec that will never run. */
void shim_process_abandon(struct shim_process *process);
uint32_t shim_process_exit_status(const struct shim_process *process);
/* NULL while it has not stopped. */
Pb__Time *shim_process_exit_time(struct arena *arena, const struct shim_process *process);
/* Answers its waiters, if it has stopped. */
void shim_process_tell_waiters(struct shim_process *process);

void shim_task_publish(struct shim_task *task, enum task_event kind);
/* Has the event loop take the task's next steps. */
void shim_task_review(struct shim_task *task);
/* containerd has acknowledged every event. */
void shim_tasks_note_delivery(struct shim *shim);
/* For any child that was reaped. */
void shim_tasks_note_exit(struct shim *shim, pid_t pid, int status);

/* Between task.c, which keeps the records, and task_review.c, which moves them on. */
void shim_task_take_steps(void *task);
void shim_task_check_oom(void *task);
void shim_task_stop_watching(struct shim_task *task);
void shim_process_free(struct shim_process *process);
void shim_task_free(struct shim_task *task);
