/* Writes a cgroup's limits. cgroup_update, of sandbox/cgroup.h, is here too. */
#pragma once

#include "sandbox/cgroup.h"

/*
 * Sets all but the device rules. A limit named in `dispensable` whose controller is out of reach is pushed to
 * *unenforced instead of being an error.
 */
MUST_CHECK int cgroup_set_limits(struct arena *arena, const struct cgroup *cgroup, const struct cgroup_plan *plan,
                                 struct strings dispensable, struct strings *unenforced, struct error *err);
