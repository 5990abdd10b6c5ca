/* What planning needs to know of the machine and the caller. Gathered once, so that planning itself does no I/O. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct host {
	uint32_t uid; /* effective */
	uint32_t gid;
	bool in_user_namespace; /* not the initial one */
	bool rootless;          /* not root on the host, or told so by --rootless: cgroups may be out of reach */
	uint64_t capabilities;  /* those that this kernel knows */
	uint64_t bounding;      /* those that we can hand on outside a new user namespace */
	unsigned kernel_major;
	unsigned kernel_minor;
	int landlock_abi; /* 0 without Landlock */
};

/* On the start path: a handful of system calls. */
MUST_CHECK int host_probe(struct optional_bool rootless, struct host *out, struct error *err);

/* The opposite of host_is_unprivileged, for when there is no struct host yet. */
bool host_caller_is_root(void);

/* Rootless podman runs us as uid 0 in a user namespace, which is no more root than its user is. */
static inline bool host_is_unprivileged(const struct host *host)
{
	return host->uid != 0 || host->in_user_namespace;
}
