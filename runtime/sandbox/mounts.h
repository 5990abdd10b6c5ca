/* The planned mounts, beneath sandbox->root_fd. */
#pragma once

#include "sandbox/sandbox.h"

/* Mounts that stay writable until the mount points and devices in them are made. */
struct late_readonly {
	int *items;
	size_t count;
};

MUST_CHECK int mounts_attach_all(struct sandbox *sandbox, struct late_readonly *late, struct error *err);
/* Makes those mounts, and the root if the plan says so, read-only. */
MUST_CHECK int mounts_finish(const struct sandbox *sandbox, struct late_readonly *late, struct error *err);
