/* The end of a process, step by step: reaped, concluded, drained, announced, deleted. The order of events is here. */
#include <signal.h>

#include "shim/task.h"

static void announce_exit(struct shim_process *process)
{
	struct shim_task *task = process->task;
	/* The kernel counts an OOM kill before it sends the signal, so this finds the one that ended the process. */
	shim_task_check_oom(task);
	process->phase = PHASE_STOPPED;

	AUTO_ARENA struct arena arena = { 0 };
	Pb__ExitEvent event = PB__EXIT_EVENT__INIT;
	event.id = task->id;
	event.process_id = *process->exec_id ? process->exec_id : task->id;
	event.pid = (uint32_t)process->pid;
	event.exit_status = shim_process_exit_status(process);
	event.exited_at = shim_process_exit_time(&arena, process);
	publisher_add(&task->shim->publisher, TASK_EVENT_EXIT, &event);
	shim_process_tell_waiters(process);
}

static void announce_deletion(struct shim_process *process)
{
	struct shim_task *task = process->task;
	AUTO_ARENA struct arena arena = { 0 };
	Pb__DeleteReply reply = PB__DELETE_REPLY__INIT;
	reply.pid = (uint32_t)process->pid;
	reply.exit_status = shim_process_exit_status(process);
	reply.exited_at = shim_process_exit_time(&arena, process);
	if (process == task->init) {
		Pb__DeleteEvent event = PB__DELETE_EVENT__INIT;
		event.id = task->id;
		event.pid = reply.pid;
		event.exit_status = reply.exit_status;
		event.exited_at = reply.exited_at;
		publisher_add(&task->shim->publisher, TASK_EVENT_DELETE, &event);
	}
	process->phase = PHASE_GONE;
	callers_reply(&task->shim->server, &process->deleters, &reply);
}

static void on_deleted(const struct shim_job *job, struct worker_report *report)
{
	struct shim_process *process = job->process;
	process->busy = false;
	if (report->result < 0) {
		report->err.code = EIO;
		callers_fail(&process->task->shim->server, &process->deleters, &report->err);
	} else {
		announce_deletion(process);
	}
}

static void begin_deletion(struct shim_process *process, shim_operation *operation)
{
	streams_close(&process->streams);
	struct shim_job job = { .process = process, .done = on_deleted };
	struct error err;
	if (shim_job_start(&job, operation, (struct order){ 0 }, &err) < 0)
		callers_fail(&process->task->shim->server, &process->deleters, &err);
	else
		process->busy = true;
}

/* A Delete that came while the process was starting learns only now whether it is in time. */
static void refuse_deletion(struct shim_process *process)
{
	struct error err;
	error_set(&err, EBUSY, "cannot delete a running process; kill it first");
	callers_fail(&process->task->shim->server, &process->deleters, &err);
}

/* Returns whether containerd has yet to hear of its exit. */
static bool review_exec(struct shim_process *exec)
{
	if (exec->busy)
		return exec->phase < PHASE_STOPPED;
	if (exec->phase == PHASE_RUNNING && exec->reaped && streams_are_drained(&exec->streams))
		announce_exit(exec);
	if (exec->phase == PHASE_RUNNING) {
		if (exec->reaped)
			return true;
		/* In a shared pid namespace, nothing else ends one that started as the init ended. */
		if (exec->task->init->reaped)
			kill(exec->pid, SIGKILL);
		refuse_deletion(exec);
		return true;
	}

	if (exec->deleters.count > 0 && exec->phase == PHASE_CREATED)
		shim_process_abandon(exec);
	if (exec->deleters.count > 0 && exec->logger_fd >= 0)
		begin_deletion(exec, operation_stop_logger);
	else if (exec->deleters.count > 0)
		announce_deletion(exec);
	if (exec->phase == PHASE_GONE)
		shim_process_free(exec);
	return false;
}

static void on_concluded(const struct shim_job *job, struct worker_report *report)
{
	struct shim_task *task = job->process->task;
	if (report->result < 0)
		log_warning(task->runtime.log, "conclude container %s: %s", task->id, report->err.message);
	task->conclusion = CONCLUSION_DONE;
	streams_release(&task->init->streams, report->text);
}

static void begin_conclusion(struct shim_task *task)
{
	task->conclusion = CONCLUSION_BEGUN;
	struct shim_job job = { .process = task->init, .done = on_concluded };
	struct order order = { .end = task->init->end, .all = task->shares_pids };
	struct worker_report failure = { 0 };
	failure.result = shim_job_start(&job, operation_conclude, order, &failure.err);
	if (failure.result < 0)
		on_concluded(&job, &failure);
}

/* CRI takes the exit from Wait and the reason from an event, which travels on another connection. */
static bool reason_is_known(struct shim_task *task)
{
	shim_task_check_oom(task);
	return !task->oom_unheard.running;
}

static void review_init(struct shim_task *task, bool execs_pending)
{
	struct shim_process *init = task->init;
	if (init->busy)
		return;
	if (init->reaped && task->conclusion == CONCLUSION_NOT_BEGUN)
		begin_conclusion(task);
	if (init->phase < PHASE_STOPPED && task->conclusion == CONCLUSION_DONE && !execs_pending && !task->freezing &&
	    streams_are_drained(&init->streams) && reason_is_known(task)) {
		announce_exit(init);
		shim_task_stop_watching(task);
	}

	if (init->deleters.count == 0)
		return;
	if (init->phase == PHASE_CREATED && !init->reaped)
		kill(init->pid, SIGKILL);
	else if (init->phase == PHASE_RUNNING && !init->reaped)
		refuse_deletion(init);
	else if (init->phase == PHASE_STOPPED && task->jobs == 0)
		begin_deletion(init, operation_delete);
}

void shim_task_take_steps(void *context)
{
	struct shim_task *task = context;
	bool execs_pending = false;
	for (struct shim_process *exec = task->execs, *next; exec; exec = next) {
		next = exec->next;
		execs_pending |= review_exec(exec);
	}
	review_init(task, execs_pending);
	if (task->init->phase != PHASE_GONE || task->jobs > 0)
		return;
	struct shim *shim = task->shim;
	shim_task_free(task);
	if (!shim->tasks)
		shim_note_idle(shim);
}
