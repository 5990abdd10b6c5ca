/*
 * Paths inside a root that somebody hostile made, and may be changing. The kernel resolves each path as if that root
 * were "/", and follows no magic link. The result is a descriptor, to be used in place of the path from then on.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* openat2, with O_CLOEXEC, tried again while it races with renames. Returns a bare negative errno. */
MUST_CHECK int open_resolving(int dir_fd, const char *path, int flags, uint64_t resolve);

MUST_CHECK int in_root_open(int root_fd, const char *path, int flags, struct error *err);

enum in_root_kind {
	IN_ROOT_DIRECTORY,
	IN_ROOT_FILE,
};

struct in_root_trail {
	bool created;      /* the last component did not exist */
	bool through_link; /* the path led through a symbolic link */
};

/*
 * Returns an O_PATH descriptor for `path`, made as a `kind` if it is missing, with the folders above it. A dangling
 * link is followed and its target made. What already exists may be of any kind. `trail` may be NULL.
 */
MUST_CHECK int in_root_make(int root_fd, const char *path, enum in_root_kind kind, struct in_root_trail *trail,
                            struct error *err);

/*
 * Opens `path` for reading only if it is a regular file, so that no FIFO or device is ever woken, and not one of a proc
 * or sysfs. ENODEV if not.
 */
MUST_CHECK int in_root_open_regular(int root_fd, const char *path, struct error *err);
