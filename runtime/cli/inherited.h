/* The caller's descriptors. They are settled before we open any, so that none of ours can stand in for one. */
#pragma once

#include "cli/arguments.h"

/* Those that follow 0, 1 and 2 into the container: first the sockets of LISTEN_FDS, then those of --preserve-fds. */
struct inherited {
	int total;
	int listening;
};

/* Opens /dev/null as each of 0, 1 and 2 that is closed. */
MUST_CHECK int inherited_open_streams(struct error *err);
/* Fails unless each descriptor is open and came from the caller. */
MUST_CHECK int inherited_count(const struct arguments *arguments, struct inherited *out, struct error *err);
