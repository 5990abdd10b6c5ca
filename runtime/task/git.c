#include "task/git.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#define REDIRECT ("exec \"$@\" <" GIT_INPUT " >" GIT_OUTPUT)
#define TIMEOUT_MS (5 * 60 * 1000)
#define LIST_MAX ((size_t)1024 * 1024 * 1024)

/* Not the caller's PATH, which package managers point into the workspace. */
static const char *const programs[] = { "/usr/bin/git", "/usr/local/bin/git", "/bin/git",
	                                "/run/current-system/sw/bin/git" };

int git_find(const char **program, struct error *err)
{
	FOR_EACH_IN_TABLE(path, programs)
		if (access(*path, X_OK) == 0) {
			*program = *path;
			return 0;
		}
	return error_set(err, ENOENT,
	                 "--changes needs git, and there is none in /usr/bin or /usr/local/bin; install it");
}

static int put(const struct git *git, const char *name, const char *content, struct error *err)
{
	return file_replace(git->folder_fd, name, (struct bytes){ content, strlen(content) }, 0600, err);
}

int git_set_hash(const struct git *git, bool sha256, struct error *err)
{
	/* Above the threshold a file is treated as binary, which bounds the time that comparing lines can take. */
	return put(
		git, "config",
		arena_printf(git->arena,
	                     "[core]\nbare = true\nbigFileThreshold = 16m\nfsync = none\nrepositoryFormatVersion = %s\n"
	                     "[pack]\ncompression = 0\n[fastimport]\nunpackLimit = 0\n",
	                     sha256 ? "1\n[extensions]\nobjectFormat = sha256" : "0"),
		err);
}

static int make_repository(struct git *git, struct error *err)
{
	git->folder_fd = open(git->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (git->folder_fd < 0)
		return error_from_errno(err, "open %s", git->folder);
	TRY(file_make_directories(git->folder_fd, "objects", 0700, err));
	TRY(file_make_directories(git->folder_fd, "refs", 0700, err));
	TRY(put(git, "HEAD", "ref: refs/heads/unborn\n", err));
	TRY(put(git, GIT_INPUT, "", err));
	return git_set_hash(git, false, err);
}

int git_open(struct arena *arena, struct git *out, struct error *err)
{
	AUTO_GIT struct git git = { .arena = arena };
	TRY(git_find(&git.program, err));
	const char *temporary = getenv("TMPDIR");
	if (!temporary || temporary[0] != '/')
		temporary = "/tmp";
	git.folder = mkdtemp(arena_printf(arena, "%s/runberm-changes-XXXXXX", temporary));
	if (!git.folder) {
		error_from_errno(err, "make a folder in %s", temporary);
		return error_hint(err, "set TMPDIR to one that you can write to");
	}
	TRY(make_repository(&git, err));
	*out = git;
	git.folder = NULL;
	return 0;
}

void git_close(struct git *git)
{
	if (!git->folder)
		return;
	fd_close(&git->folder_fd);
	struct error unused;
	if (file_remove_tree(AT_FDCWD, git->folder, &unused) == 0)
		git->folder = NULL;
}

int git_run(const struct git *git, const char *command, struct strings environment, struct error *err)
{
	struct arena *arena = git->arena;
	/* The shell only connects the streams. Its script is fixed, and it keeps the last value of a variable. */
	const char *start[] = { "sh", "-c", REDIRECT, "sh", git->program, "--no-pager" };
	struct strings arguments = { start, COUNT_OF(start) };
	LIST_CLONE(arena, arguments);
	struct strings words = text_split(arena, command, " ");
	FOR_EACH(word, words)
		*LIST_PUSH(arena, arguments) = *word;

	const char *bare[] = { "GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=" };
	struct strings variables = { bare, COUNT_OF(bare) };
	LIST_CLONE(arena, variables);
	FOR_EACH(variable, environment)
		*LIST_PUSH(arena, variables) = *variable;

	struct command run = {
		.path = "/bin/sh",
		.argv = arena_vector(arena, arguments),
		.envp = arena_vector(arena, variables),
		.directory = git->folder,
		.timeout_ms = TIMEOUT_MS,
	};
	if (process_run(&run, err) == 0)
		return 0;
	/* What git printed may quote a name that the task chose. */
	return error_set(err, err->code, "git %s: %s", words.items[0], text_printable(arena, err->message));
}

int git_list(const struct git *git, const char *command, struct strings environment, struct strings *out,
             struct error *err)
{
	struct bytes output;
	TRY(git_run(git, command, environment, err));
	TRY(file_read(git->arena, git->folder_fd, GIT_OUTPUT, LIST_MAX, &output, err));
	struct strings records = { 0 };
	for (size_t at = 0; at < output.size; at += strlen(output.data + at) + 1)
		*LIST_PUSH(git->arena, records) = output.data + at;
	*out = records;
	return 0;
}
