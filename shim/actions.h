/* What containerd runs the shim's executable for. Each prints only its answer, since containerd reads all that it
 * prints. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct shim_flags {
	char **argv;
	const char *namespace;
	const char *id;
	const char *address; /* containerd's */
	const char *bundle;
	bool debug;
};

typedef int shim_action(struct arena *arena, const struct shim_flags *flags, struct error *err);

/* Prints the address of the daemon for this container's pod, which it starts if there is none. */
shim_action action_start;
/* Removes what a shim that has ended may have left of a container. Can be repeated. */
shim_action action_delete;
shim_action action_info, action_version;
