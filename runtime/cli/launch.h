/* What `create`, `run` and `exec` share: handing a new process to the caller, or staying with it until it ends. */
#pragma once

#include "cli/invocation.h"
#include "lifecycle/foreground.h"

extern const struct flag launch_flags[];

/* The command sets the first fields and leaves the others zeroed. */
struct launch {
	bool detach;
	bool terminal;
	bool is_init;
	bool adopt_orphans;
	const char *bundle; /* if given, the sockets' paths are relative to it, as they are for runc */

	const char *pid_file;
	const char *console_socket;
	const char *pidfd_socket;
	bool pid_file_written;
	struct foreground foreground;
};

/* Checks the flags against each other before anything exists. *out points to `launch`. */
MUST_CHECK int launch_prepare(const struct invocation *call, struct launch *launch, struct launch_options *out,
                              struct error *err);
/* Takes back the pid file of a launch that failed. Returns `result`. */
int launch_abandon(struct launch *launch, int result);
/* The exit status: the process's, or at once 0 when detached. */
MUST_CHECK int launch_wait(struct launch *launch, struct launched *process, struct error *err);
