/*
 * Which container a cgroup belongs to. The owner is written, as an extended attribute, on the folder in the first
 * hierarchy. That folder is made first and removed last, so it speaks for all of them.
 */
#pragma once

#include "sandbox/cgroup.h"

/* A new value for cgroup->owner. The calling process must live until the container's init is in the cgroup. */
const char *cgroup_new_owner(struct arena *arena);

/* Fails if the cgroup has processes. */
MUST_CHECK int cgroup_check_empty(const char *folder, struct error *err);

enum cgroup_claim {
	CGROUP_CLAIMED_NEW,
	CGROUP_CLAIMED_EXISTING,  /* somebody had made the folder for us */
	CGROUP_CLAIMED_ABANDONED, /* it was that of a container which has ended */
};

/* Makes the first folder and marks it as ours. Returns an enum cgroup_claim; EBUSY if it is another's. */
MUST_CHECK int cgroup_claim(const struct cgroup *cgroup, struct error *err);

enum cgroup_ownership {
	CGROUP_OURS,
	CGROUP_ANOTHERS,
	CGROUP_UNCLAIMED,
	CGROUP_MISSING,
};

enum cgroup_ownership cgroup_ownership(const struct cgroup *cgroup);
