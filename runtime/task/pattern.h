/*
 * Lists of paths, written as in .gitignore: a name matches at any depth, a slash anchors a pattern at the top, a
 * component of two stars stands for any number of folders, a trailing slash asks for a folder, and "!" makes an
 * exception. The last pattern that matches decides.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct patterns {
	LIST(struct pattern) list;
	const struct pattern_sieve *sieves;
	bool any_case;
};

/* Refuses a pattern that no path could match, since whoever wrote it would believe that it protects something. */
MUST_CHECK int patterns_compile(struct arena *arena, struct strings texts, bool any_case, struct patterns *out,
                                struct error *err);

/* The lines of a .gitignore file. Those that can match nothing are passed over, as git does. */
struct patterns patterns_of_ignore_file(struct arena *arena, const char *content);

/* `path` is clean, relative and not empty. What a matching folder holds is the caller's to leave out: it need not
 * match. */
bool patterns_match(const struct patterns *patterns, const char *path, bool is_folder);
/* The same for a list that continues another, whose answer was `matched`. */
bool patterns_revise(const struct patterns *patterns, const char *path, bool is_folder, bool matched);
/* Whether `path`, or a folder above it, matches. */
bool patterns_cover(const struct patterns *patterns, const char *path, bool is_folder);

/* The pattern that matches `path` and nothing else. */
const char *pattern_of_path(struct arena *arena, const char *path);
