/* What comes out of a task, copied by descriptor once it is dead. The task chose every name and byte of it. */
#pragma once

#include "record/result.h"
#include "task/workspace.h"

/* What was not let out. */
struct left_behind {
	const char *path;
	const char *why; /* "a link", "it would steer CI" */
};

struct outputs_report {
	LIST(struct left_behind) left; /* the first few hundred */
	uint64_t left_count;
	bool over_limit;
	struct strings unmatched; /* of outputs_collect's patterns */
	uint64_t files;           /* what outputs_copy_live did copy */
	uint64_t bytes;
};

/* Copies the folder `from_fd`, which was /out, into the caller's folder `to_fd`: at most `limit` bytes, and nothing
 * that matches `withhold`. */
MUST_CHECK int outputs_copy(struct arena *arena, int from_fd, int to_fd, struct strings withhold, uint64_t limit,
                            struct outputs_report *report, struct error *err);

/* One end of a copy to or from a sandbox that runs. */
struct outputs_end {
	int dir_fd;
	const char *name; /* in that folder */
	/* If set, root goes by these ids here, and without its privileges. */
	bool as_user;
	uid_t uid;
	gid_t gid;
};

/*
 * Takes on the ids of `end` for file access; or our own, if it has none or is NULL. Returns a bare negative errno.
 * The two copies below return with the ids of either end.
 */
MUST_CHECK int outputs_act_for(const struct outputs_end *end);
/* As outputs_copy, of one file or folder that may change meanwhile. It changes no mode to read one. */
MUST_CHECK int outputs_copy_live(struct arena *arena, const struct outputs_end *from, const struct outputs_end *to,
                                 uint64_t limit, struct outputs_report *report, struct error *err);
/* Makes all that `from_fd` yields the file `to`, whole or not at all. Returns a bare negative errno. */
MUST_CHECK int outputs_copy_stream(int from_fd, const struct outputs_end *to, struct outputs_report *report);

/*
 * Writes to `patch_fd` what the task changed, as `git apply` takes it. `upper_fd` is the workspace overlay's upper
 * folder. Edits that match `withhold` are left out and reported.
 */
MUST_CHECK int outputs_write_changes(struct arena *arena, const struct workspace *workspace, int upper_fd,
                                     struct strings withhold, uint64_t limit, int patch_fd,
                                     struct outputs_report *report, struct error *err);

/* Copies the files that the task wrote and `wanted` matches into the host's workspace. The rest is as above. */
MUST_CHECK int outputs_collect(struct arena *arena, const struct workspace *workspace, int upper_fd,
                               struct strings wanted, struct strings withhold, uint64_t limit,
                               struct outputs_report *report, struct error *err);
/*
 * The same while the task runs. EAGAIN if its folders changed meanwhile, in a way that could have misled the vetting;
 * what was written must then be dropped.
 */
MUST_CHECK int outputs_write_live_changes(struct arena *arena, const struct workspace *workspace, int upper_fd,
                                          struct strings withhold, uint64_t limit, int patch_fd,
                                          struct outputs_report *report, struct error *err);

/* Fails if outputs_write_changes would find no git, so that a task can be refused before it does its work. */
MUST_CHECK int outputs_check_git(struct error *err);
