/* A task's view of the caller's folder: copy-on-write, and without the files that it must not see. */
#pragma once

#include "spec/mount.h"
#include "task/ids.h"

#define WORKSPACE_MOUNT_POINT "/workspace"

struct workspace {
	const char *path; /* on the host, with no link in it */
	struct spec_mount mount;
	struct strings hidden; /* relative paths that the task sees nothing of, or a cleaned copy */
};

/* The current folder, or NULL if that is "/" or somebody's home. */
const char *workspace_default(struct arena *arena);

/* `hide` holds the profile's patterns and then the caller's. */
MUST_CHECK int workspace_prepare(struct arena *arena, const char *path, struct strings hide, const struct task_ids *ids,
                                 struct workspace *out, struct error *err);

/* Makes a bind of `source` show its owner's files as the task's root's. Needed only where ids->privileged. */
MUST_CHECK int workspace_map_owner(struct arena *arena, const char *source, const struct task_ids *ids,
                                   struct spec_mount *mount, struct error *err);

/*
 * Fails, naming them, if anything is mounted beneath `path`, which rules it out as an overlay's lower folder. It reads
 * the mount table, which workspace_prepare does not, and so sees a mounted file too.
 */
MUST_CHECK int workspace_check_mounts(const char *path, struct error *err);
