/* The methods that change nothing. They read only our records and cgroup files, so they need no worker. */
#include <unistd.h>

#include "shim/methods.h"
#include "shim/metrics.h"

static int reply(const struct call *call, const void *message)
{
	server_reply(&call->shim->server, call->caller, message);
	return 0;
}

static Pb__State state_of(const struct shim_process *process)
{
	if (process->phase >= PHASE_STOPPED)
		return PB__STATE__STOPPED;
	if (process->phase != PHASE_RUNNING)
		return PB__STATE__CREATED;
	if (process->task->paused)
		return PB__STATE__PAUSED;
	return process->task->freezing ? PB__STATE__PAUSING : PB__STATE__RUNNING;
}

int method_state(const struct call *call, struct error *err)
{
	(void)err;
	const struct shim_process *process = call->process;
	Pb__StateReply state = PB__STATE_REPLY__INIT;
	state.id = *process->exec_id ? process->exec_id : call->task->id;
	state.exec_id = process->exec_id;
	state.bundle = call->task->bundle;
	state.pid = (uint32_t)process->pid;
	state.state = state_of(process);
	state.input = process->streams.paths[STDIN_FILENO];
	state.output = process->streams.paths[STDOUT_FILENO];
	state.errors = process->streams.paths[STDERR_FILENO];
	state.terminal = process->terminal;
	state.exit_status = shim_process_exit_status(process);
	state.exited_at = shim_process_exit_time(call->arena, process);
	return reply(call, &state);
}

int method_wait(const struct call *call, struct error *err)
{
	TRY(callers_add(&call->shim->server, &call->process->waiters, call->caller, err));
	shim_process_tell_waiters(call->process);
	return 0;
}

static Pb__ProcessInfo *describe_process(const struct call *call, pid_t pid)
{
	Pb__ProcessInfo *info = message_new(call->arena, &pb__process_info__descriptor);
	info->pid = (uint32_t)pid;
	for (const struct shim_process *exec = call->task->execs; exec; exec = exec->next) {
		if (exec->pid != pid || exec->reaped)
			continue;
		Pb__ProcessDetails details = PB__PROCESS_DETAILS__INIT;
		details.exec_id = exec->exec_id;
		info->details = message_any(call->arena, "containerd.runc.v1.ProcessDetails",
		                            message_pack(call->arena, &details));
	}
	return info;
}

int method_pids(const struct call *call, struct error *err)
{
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(container_open(call->arena, &call->task->runtime, call->task->id, &container, err));
	struct pid_list pids = { 0 };
	TRY(cgroup_list_processes(call->arena, &container.cgroup, &pids, err));
	if (container.cgroup.hierarchies.count == 0 && !call->task->init->reaped)
		pids = (struct pid_list){ &call->task->init->pid, 1 };

	Pb__PidsReply list = PB__PIDS_REPLY__INIT;
	list.processes = arena_alloc(call->arena, pids.count, sizeof(*list.processes));
	FOR_EACH(pid, pids)
		list.processes[list.n_processes++] = describe_process(call, *pid);
	return reply(call, &list);
}

int method_stats(const struct call *call, struct error *err)
{
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	struct cgroup_stats stats;
	if (container_open(call->arena, &call->task->runtime, call->task->id, &container, err) < 0 ||
	    cgroup_read_stats(call->arena, &container.cgroup, &stats, err) < 0) {
		/* containerd passes over a task that is NotFound, and logs any other failure. */
		err->code = err->code == ENOENT ? ESRCH : EIO;
		return error_wrap(err, "container %s", call->task->id);
	}
	Pb__StatsReply answer = PB__STATS_REPLY__INIT;
	answer.metrics = metrics_encode(call->arena, &stats);
	return reply(call, &answer);
}

int method_connect(const struct call *call, struct error *err)
{
	(void)err;
	Pb__ConnectReply answer = PB__CONNECT_REPLY__INIT;
	answer.shim_pid = (uint32_t)getpid();
	answer.task_pid = call->task ? (uint32_t)call->task->init->pid : 0;
	answer.version = pb_text(RUNBERM_VERSION);
	return reply(call, &answer);
}
