/* The source of a bind mount, as a detached mount. */
#pragma once

#include "sandbox/sandbox.h"

/* In the parent: finds the files that the plan forbids binding, by identity, since they have many names. */
struct forbidden_sources bind_source_find_forbidden(struct arena *arena, const struct plan *plan);

/* In the new process. Asks the parent for what takes the host's privileges: an idmap, or a path closed to its ids. */
MUST_CHECK int bind_source_open(const struct sandbox *sandbox, const struct spec_mount *mount, struct error *err);

/* In the parent: answers MESSAGE_WANT_SOURCE for mount number `index`. */
MUST_CHECK int bind_source_serve(const struct sandbox *sandbox, int index, pid_t pid, int pid_fd, struct error *err);
