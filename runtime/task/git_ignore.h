/*
 * Which paths git ignores, by the host's copy of the rules. `git check-ignore` cannot say: it judges a path by what the
 * host has there, refuses paths in submodules, and obeys the repository's settings, some of which name commands.
 */
#pragma once

#include "task/git.h"

/* The rules in force in one folder. Every path here is absolute, as on the host. */
struct ignore_scope {
	const struct ignore_rules *rules;
	struct repository *repository; /* NULL outside any */
	bool ignored;                  /* the folder itself is, so only what is tracked in it counts */
};

/* The scope in the folder `path`. *prefix is its path within its repository, with a slash, or "". */
MUST_CHECK int ignore_start(const struct git *git, const char *path, struct ignore_scope *out, const char **prefix,
                            struct error *err);
/* Turns `scope` into that of its subfolder `path`, which is a real folder on the host only if `on_host`. */
MUST_CHECK int ignore_enter(const struct git *git, struct ignore_scope *scope, const char *path, bool on_host,
                            struct error *err);

/* 1 if `path` is ignored, and neither it nor anything in it is tracked. */
MUST_CHECK int ignore_test(const struct git *git, const struct ignore_scope *scope, const char *path, bool is_folder,
                           struct error *err);
