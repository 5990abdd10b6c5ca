/* Runs git on an empty repository of our own, so that no setting, hook or attribute of anybody's takes effect. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The standard streams of each run, as files in git->folder_fd. */
#define GIT_INPUT "input"
#define GIT_OUTPUT "output"

struct git {
	struct arena *arena;
	const char *program;
	const char *folder; /* private and temporary; it is the repository too */
	int folder_fd;
};

MUST_CHECK int git_find(const char **program, struct error *err);

MUST_CHECK int git_open(struct arena *arena, struct git *out, struct error *err);
/* Removes the folder. Accepts a zeroed struct. */
void git_close(struct git *git);
#define AUTO_GIT __attribute__((cleanup(git_close)))

/* The repository's hash is SHA-1 until this says otherwise. */
MUST_CHECK int git_set_hash(const struct git *git, bool sha256, struct error *err);

/* `command` is our own words, between spaces. `environment` adds to a bare one, or overrides it. */
MUST_CHECK int git_run(const struct git *git, const char *command, struct strings environment, struct error *err);
/* The same, for a command that prints records which end in NUL. */
MUST_CHECK int git_list(const struct git *git, const char *command, struct strings environment, struct strings *out,
                        struct error *err);
