/*
 * Git gets both sides of each change as a stream of commits, and compares them. So it never opens a file that the task
 * made, and no name of the task's is ever a path, an argument or an attributes file to it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "task/outputs_changes.h"

/* fast-import searches a folder from its start for each file that it adds, so no commit may grow large. */
#define CHANGES_PER_COMMIT 1000
#define COMMIT_START "commit refs/heads/changes\nmark :1\ncommitter - <-> 0 +0000\ndata 0\ndeleteall\n"
#define HEADER "diff --git "
#define FLUSH_SIZE ((size_t)64 * 1024)

/* These return a bare negative errno. */

static int put(int fd, const char *text)
{
	return fd_write_all(fd, text, strlen(text));
}

static const char *quote(struct arena *arena, const char *path)
{
	struct text text = { .arena = arena };
	for (; *path; path++) {
		if (strchr("\"\\\n", *path))
			text_printf(&text, "\\%03o", (unsigned)*path);
		else
			text_add_bytes(&text, path, 1);
	}
	return text_string(&text);
}

static int put_file(const struct changes *changes, const struct change *change, bool after, int stream_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct version version = after ? change->after : change->before;
	if (version.mode == 0)
		return 0;
	const char *mode = S_ISLNK(version.mode) ? "120000" : version.mode & S_IXUSR ? "100755" : "100644";
	TRY(put(stream_fd, arena_printf(&arena, "M %s inline \"%s%s\"\n", mode, quote(&arena, changes->prefix),
	                                quote(&arena, change->path))));

	if (S_ISLNK(version.mode)) {
		const char *target =
			changes_read_link(&arena, after ? changes->upper_fd : changes->host_fd, change->path);
		return target ? put(stream_fd, arena_printf(&arena, "data %zu\n%s\n", strlen(target), target))
		              : -ESTALE;
	}
	AUTO_CLOSE int fd = after ? outputs_open(changes->upper_fd, change->path)
	                          : changes_open_host(changes->host_fd, change->path);
	TRY(fd);
	TRY(put(stream_fd, arena_printf(&arena, "data %" PRIu64 "\n", version.size)));
	TRY(outputs_transfer(fd, stream_fd, version.size));
	return put(stream_fd, "\n");
}

static int put_commit(const struct changes *changes, size_t first, bool after, int stream_fd, struct error *err)
{
	int result = put(stream_fd, COMMIT_START);
	for (size_t i = first; result == 0 && i < changes->list.count && i < first + CHANGES_PER_COMMIT; i++) {
		const struct change *change = &changes->list.items[i];
		result = put_file(changes, change, after, stream_fd);
		if (result < 0)
			return error_from_code(err, -result, "copy %s to %s",
			                       text_printable(changes->git->arena, change->path), changes->git->folder);
	}
	/* Prints the commit's id, which is all that diff-tree needs to compare it with its parent. */
	if (result == 0)
		result = put(stream_fd, after ? "\nget-mark :1\n" : "\n");
	return result < 0 ? error_from_code(err, -result, "write to %s", changes->git->folder) : 0;
}

/* Git leaves a name with spaces unquoted, and then fails to read that header back if a folder's name ends in one. */
static void add_line(struct text *out, const char *line, size_t size)
{
	if (!starts_with(line, HEADER "a/") || !strstr(line, " /")) {
		text_add_bytes(out, line, size);
		return;
	}
	const char *path = line + strlen(HEADER "a/");
	int length = (int)(strlen(path) - strlen(" b/\n")) / 2;
	text_printf(out, HEADER "\"a/%.*s\" \"b/%.*s\"\n", length, path, length, path);
}

static int copy_patch(int folder_fd, int patch_fd)
{
	AUTO_CLOSE int fd = openat(folder_fd, GIT_OUTPUT, O_RDONLY | O_CLOEXEC);
	FILE *patch = fd < 0 ? NULL : fdopen(fd, "r");
	if (!patch)
		return error_negative(-errno);
	fd_take(&fd);

	AUTO_ARENA struct arena arena = { 0 };
	struct text out = { .arena = &arena };
	char *line = NULL;
	size_t capacity = 0;
	int result = 0;
	for (ssize_t size; result == 0 && (size = getline(&line, &capacity, patch)) > 0;) {
		add_line(&out, line, (size_t)size);
		if (out.size >= FLUSH_SIZE) {
			result = fd_write_all(patch_fd, out.data, out.size);
			out.size = 0;
		}
	}
	if (result == 0)
		result = feof(patch) ? fd_write_all(patch_fd, out.data, out.size) : -EIO;
	free(line);
	fclose(patch);
	return result;
}

int changes_write_patch(const struct changes *changes, int patch_fd, struct error *err)
{
	const struct git *git = changes->git;
	const struct strings no_variables = { 0 };
	AUTO_CLOSE int stream_fd = openat(git->folder_fd, GIT_INPUT, O_WRONLY | O_CLOEXEC);
	if (stream_fd < 0)
		return error_from_errno(err, "write to %s", git->folder);
	for (size_t first = 0; first < changes->list.count; first += CHANGES_PER_COMMIT) {
		TRY(put_commit(changes, first, false, stream_fd, err));
		TRY(put_commit(changes, first, true, stream_fd, err));
	}
	fd_close(&stream_fd);

	TRY(git_run(git, "fast-import --quiet --depth=0", no_variables, err));
	if (renameat(git->folder_fd, GIT_OUTPUT, git->folder_fd, GIT_INPUT) < 0)
		return error_from_errno(err, "rename a file in %s", git->folder);
	TRY(git_run(git, "diff-tree --stdin --no-commit-id --no-renames --patch --binary", no_variables, err));

	int result = copy_patch(git->folder_fd, patch_fd);
	return result < 0 ? error_from_code(err, -result, "write the patch") : 0;
}
