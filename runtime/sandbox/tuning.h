/*
 * A process's limits and scheduling. What can take the host's privileges is done by the parent, since a process in a
 * user namespace has none.
 */
#pragma once

#include <sys/types.h>

#include "spec/spec.h"

/* In the parent, at the start: what children inherit and set-up does not mind. Hard rlimits are only raised. */
MUST_CHECK int tuning_begin(const struct spec_process *process, pid_t pid, int proc_fd, struct error *err);
/* In the parent, at the end: some policies forbid a fork, or would starve the set-up. */
MUST_CHECK int tuning_set_scheduler(const struct spec *spec, const struct spec_process *process, pid_t pid,
                                    struct error *err);

/* In the process. NULL is every CPU that its cgroup allows, whatever our caller was pinned to. */
MUST_CHECK int tuning_set_cpus(const struct bitmap *cpus, struct error *err);
/* In the process, last, since they could hinder the set-up: personality, memory policy and rlimits. */
MUST_CHECK int tuning_finish(const struct spec *spec, const struct spec_process *process, struct error *err);
