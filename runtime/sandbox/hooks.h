/* The config's hooks, and the container's state as they and seccomp agents read it. */
#pragma once

#include <sys/types.h>

#include "policy/plan.h"

void hooks_write_state(struct json_writer *writer, const char *key, const struct plan *plan, const char *status,
                       pid_t pid);

/*
 * Runs the hooks of one kind in order. The first failure ends that, but for poststop hooks, which all run.
 * A hook without an environment of its own gets `environment`.
 */
MUST_CHECK int hooks_run(const struct plan *plan, enum hook_kind kind, pid_t pid, struct strings environment,
                         struct error *err);

/* What hooks on the host's side inherit. */
struct strings hooks_our_environment(void);
