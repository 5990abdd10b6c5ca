/* The freezers of v1 and v2. cgroup_freeze and cgroup_is_frozen, of sandbox/cgroup.h, are here too. */
#pragma once

#include "sandbox/cgroup.h"

/* On ETIMEDOUT the freeze is still asked for, and holds those processes that it has reached. */
MUST_CHECK int cgroup_freeze_by(const struct cgroup *cgroup, uint64_t deadline_ms, struct error *err);
/* Thaws the cgroups beneath it too, where that matters: v1 holds back even SIGKILL. */
MUST_CHECK int cgroup_thaw_to_die(const struct cgroup *cgroup, struct error *err);

/* Waits until the counter `name` in a v2 folder's cgroup.events is `value`. ENOENT if the cgroup is gone. */
MUST_CHECK int cgroup_await_event(const char *folder, const char *name, uint64_t value, uint64_t deadline_ms,
                                  struct error *err);
