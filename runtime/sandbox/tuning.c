#include "sandbox/tuning.h"

#include <inttypes.h>
#include <linux/ioprio.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/procfs.h"

/* The kernel's struct sched_attr, whose header clashes with the C library's. */
struct scheduler_attributes {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime;
	uint64_t deadline;
	uint64_t period;
	uint32_t utilization_min;
	uint32_t utilization_max;
};

#define UTILIZATION_FULL 1024

static int rlimit_failed(const struct spec_rlimit *limit, struct error *err)
{
	int result = error_from_errno(err, "process.rlimits: set %s to %" PRIu64 ":%" PRIu64,
	                              spec_rlimit_name(limit->resource), limit->soft, limit->hard);
	return result == -EPERM ? error_hint(err, "that is above what this host lets runberm grant") : result;
}

static int raise_hard_limits(const struct spec_process *process, pid_t pid, struct error *err)
{
	FOR_EACH(limit, process->rlimits) {
		struct rlimit ours;
		if (getrlimit((unsigned)limit->resource, &ours) < 0)
			return rlimit_failed(limit, err);
		struct rlimit raised = { ours.rlim_cur, limit->hard };
		if (limit->hard > ours.rlim_max && syscall(SYS_prlimit64, pid, limit->resource, &raised, NULL) < 0)
			return rlimit_failed(limit, err);
	}
	return 0;
}

int tuning_begin(const struct spec_process *process, pid_t pid, int proc_fd, struct error *err)
{
	TRY(raise_hard_limits(process, pid, err));
	const struct spec_io_priority *io = process->io_priority;
	if (io && syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, pid, io->class << IOPRIO_CLASS_SHIFT | io->level) < 0)
		return error_from_errno(err, "process.ioPriority");
	if (process->oom_score_adj.set) {
		char path[32];
		char value[24];
		snprintf(path, sizeof(path), "%d/oom_score_adj", pid);
		snprintf(value, sizeof(value), "%" PRId64, process->oom_score_adj.value);
		if (procfs_set(proc_fd, path, value, err) < 0)
			return error_wrap(err, "process.oomScoreAdj");
	}
	return 0;
}

int tuning_set_scheduler(const struct spec *spec, const struct spec_process *process, pid_t pid, struct error *err)
{
	const struct spec_scheduler *wanted = process->scheduler;
	if (!wanted)
		return 0;
	struct scheduler_attributes attributes = {
		.size = sizeof(attributes),
		.policy = wanted->policy,
		.flags = wanted->flags,
		.nice = wanted->nice,
		.priority = (uint32_t)wanted->priority,
		.runtime = wanted->runtime,
		.deadline = wanted->deadline,
		.period = wanted->period,
		.utilization_max = UTILIZATION_FULL,
	};
	if (syscall(SYS_sched_setattr, pid, &attributes, 0) == 0)
		return 0;
	if (errno == EPERM && spec->resources.cpu.cpus)
		return error_set(
			err, EPERM,
			"process scheduler can't be used together with AllowedCPUs (linux.resources.cpu.cpus)");
	return error_from_errno(err, "process.scheduler");
}

int tuning_set_cpus(const struct bitmap *cpus, struct error *err)
{
	struct bitmap all;
	memset(&all, 0xff, sizeof(all));
	if (syscall(SYS_sched_setaffinity, 0, sizeof(all), cpus ? cpus : &all) < 0)
		return error_from_errno(err, cpus ? "process.execCPUAffinity" : "reset the CPU affinity");
	return 0;
}

int tuning_finish(const struct spec *spec, const struct spec_process *process, struct error *err)
{
	if (spec->personality.set && personality(spec->personality.value) < 0)
		return error_from_errno(err, "linux.personality");
	const struct spec_memory_policy *policy = spec->memory_policy;
	if (policy && syscall(SYS_set_mempolicy, policy->mode, &policy->nodes, BITMAP_BITS) < 0)
		return error_from_errno(err, "linux.memoryPolicy");
	FOR_EACH(limit, process->rlimits)
		if (setrlimit((unsigned)limit->resource, &(struct rlimit){ limit->soft, limit->hard }) < 0)
			return rlimit_failed(limit, err);
	return 0;
}
