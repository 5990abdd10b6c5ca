/*
 * Files into and out of a sandbox that runs. Inside, no link is followed anywhere on a path, and root acts as the
 * sandbox's user: whoever chooses the path gets no more than a command could.
 */
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/path.h"
#include "kept/client.h"
#include "supervisor/workflow_guard.h"
#include "task/outputs_tree.h"

#define CHUNK_SIZE (32 * 1024)
#define INSIDE_UMASK 022

struct transfer {
	struct arena *arena;
	struct kept_message grant; /* the keeper's answer */
	struct outputs_end inside;
	struct outputs_end outside;
};

static void transfer_close(struct transfer *transfer)
{
	/* A failure leaves us with less than we had. */
	(void)!outputs_act_for(NULL);
	kept_message_close(&transfer->grant);
	fd_close(&transfer->inside.dir_fd);
	fd_close(&transfer->outside.dir_fd);
}

#define AUTO_TRANSFER __attribute__((cleanup(transfer_close)))
#define TRANSFER_NONE(kept) ((struct transfer){ .arena = (kept)->arena, .inside.dir_fd = -1, .outside.dir_fd = -1 })

/* Makes *path absolute. */
static int begin(const struct kept *kept, const char *action, const char **path, const char *outside,
                 struct transfer *transfer, struct error *err)
{
	const char *other = outside ? outside : "a standard stream";
	const char *words[] = { action, streq(action, "put") ? arena_printf(kept->arena, "%s to %s", other, *path)
		                                             : arena_printf(kept->arena, "%s to %s", *path, other) };
	TRY(kept_ask(kept, &(struct kept_message){ KEPT_FILES, .words = { words, 2 } }, &transfer->grant, err));
	*path = path_absolute(kept->arena, kept_word(&transfer->grant, 0), *path);
	transfer->inside.uid = (uid_t)transfer->grant.numbers[0];
	/* An ordinary user has no choice of group, even if the sandbox was started with another. */
	transfer->inside.gid = geteuid() == 0 ? (gid_t)transfer->grant.numbers[1] : getegid();
	transfer->inside.as_user = true;
	/* An ordinary user cannot leave its groups, and gains nothing by them that it lacks outside. */
	if (setgroups(0, NULL) < 0 && transfer->inside.uid != geteuid())
		return error_from_errno(err, "act as the sandbox's user");
	return 0;
}

static int failed_inside(const struct transfer *transfer, int code, const char *path, struct error *err)
{
	path = text_printable(transfer->arena, path);
	if (code == ELOOP)
		return error_set(err, ELOOP, "%s leads through a link, and none is followed; name its target", path);
	return error_from_code(err, code, "%s in the sandbox", path);
}

/* Returns a bare negative errno. */
static int open_inside(const struct transfer *transfer, const char *path, int flags)
{
	TRY(outputs_act_for(&transfer->inside));
	return open_resolving(transfer->grant.fds[0], path, O_PATH | flags, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

/* Returns a bare negative errno. */
static int make_inside(const struct transfer *transfer, const char *path)
{
	int fd = open_inside(transfer, path, O_DIRECTORY);
	if (fd != -ENOENT || streq(path, "/"))
		return fd;
	AUTO_CLOSE int parent_fd = make_inside(transfer, path_parent(transfer->arena, path));
	TRY(parent_fd);
	if (mkdirat(parent_fd, path_name(path), 0777) < 0 && errno != EEXIST)
		return error_negative(-errno);
	return open_inside(transfer, path, O_DIRECTORY);
}

static bool ends_in_dot(const char *path)
{
	return streq(path_name(path), ".");
}

static bool names_a_folder(const char *path)
{
	return !*path_name(path) || ends_in_dot(path);
}

/* Whether the copy goes into the destination, under the source's name, and is not the destination itself. */
static bool goes_into(const char *source, mode_t mode, const char *destination, bool is_folder)
{
	return S_ISDIR(mode) ? names_a_folder(destination) && !ends_in_dot(source)
	                     : names_a_folder(destination) || is_folder;
}

static const char *last_name(const char *path)
{
	return streq(path, "/") ? "." : path_name(path);
}

/* What a folder holds may be left out with a warning, but not the very thing that was asked for. */
static int copy(struct transfer *transfer, const struct outputs_end *from, const struct outputs_end *to, uint64_t limit,
                struct outputs_report *report, struct error *err)
{
	TRY(outputs_copy_live(transfer->arena, from, to, limit, report, err));
	if (report->left_count == 1 && streq(report->left.items[0].path, from->name))
		return error_set(err, EINVAL, "%s was not copied: %s", text_printable(transfer->arena, from->name),
		                 report->left.items[0].why);
	return 0;
}

int kept_put(const struct kept *kept, const char *source, const char *destination, struct outputs_report *report,
             struct error *err)
{
	AUTO_TRANSFER struct transfer transfer = TRANSFER_NONE(kept);
	struct stat status = { 0 };
	char real[PATH_MAX];
	if (source && (!realpath(source, real) || stat(real, &status) < 0 ||
	               (transfer.outside.dir_fd = open(path_parent(kept->arena, real), O_PATH | O_CLOEXEC)) < 0))
		return error_from_errno(err, "%s", source);
	const char *path = destination;
	TRY(begin(kept, "put", &path, source, &transfer, err));
	/* The sandbox's file systems can hold no file of a group that it does not know. */
	if (transfer.inside.gid != transfer.grant.numbers[1])
		return error_set(err, EPERM, "the sandbox was started with group %u; take that group, as with `newgrp`",
		                 (unsigned)transfer.grant.numbers[1]);
	umask(INSIDE_UMASK);

	AUTO_CLOSE int folder_fd = open_inside(&transfer, path, O_DIRECTORY);
	if (goes_into(source, status.st_mode, destination, folder_fd >= 0)) {
		if (!source)
			return error_set(err, EISDIR, "%s is a folder; name the file that standard input becomes",
			                 path);
		path = path_absolute(kept->arena, path, last_name(path_clean(kept->arena, source)));
	}
	transfer.inside.name = last_name(path);
	if ((transfer.inside.dir_fd = make_inside(&transfer, path_parent(kept->arena, path))) < 0)
		return failed_inside(&transfer, -transfer.inside.dir_fd, path, err);
	if (!source) {
		int result = outputs_copy_stream(STDIN_FILENO, &transfer.inside, report);
		return result < 0 ? failed_inside(&transfer, -result, path, err) : 0;
	}
	transfer.outside.name = arena_strdup(kept->arena, last_name(real));
	return copy(&transfer, &transfer.outside, &transfer.inside, INT64_MAX, report, err);
}

int kept_print(int fd, uint64_t size, struct error *err)
{
	struct stat output;
	struct workflow_guard guard = { 0 };
	bool guarded = workflow_guard_is_wanted() && (fstat(STDOUT_FILENO, &output) < 0 || !S_ISREG(output.st_mode));
	int result = guarded ? 0 : outputs_transfer(fd, STDOUT_FILENO, size);
	while (guarded && result == 0 && size > 0) {
		char data[CHUNK_SIZE];
		char safe[2 * CHUNK_SIZE];
		ssize_t got = fd_read_full(fd, data, size < sizeof(data) ? size : sizeof(data));
		result = got <= 0 ? -ENODATA
		                  : fd_write_all(STDOUT_FILENO, safe,
		                                 workflow_guard_filter(&guard, data, (size_t)got, safe));
		size -= (uint64_t)got;
	}
	if (workflow_guard_is_midway(&guard) && fd_write_all(STDOUT_FILENO, "\n", 1) < 0 && result == 0)
		result = -EIO;
	return result < 0 ? error_from_code(err, -result, "copy to standard output") : 0;
}

static int print_file(const struct transfer *transfer, const char *path, struct outputs_report *report,
                      struct error *err)
{
	AUTO_CLOSE int fd = outputs_open_as_is(transfer->inside.dir_fd, transfer->inside.name);
	struct stat status;
	if (fd < 0 && fd != -ENODEV && fd != -EXDEV)
		return failed_inside(transfer, -fd, path, err);
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "%s is not a regular file", text_printable(transfer->arena, path));
	if ((uint64_t)status.st_size > transfer->grant.numbers[2])
		return error_set(err, EFBIG, "%s is over the size limit of %s; a profile's task.out raises it",
		                 text_printable(transfer->arena, path),
		                 number_format_size(transfer->arena, transfer->grant.numbers[2]));
	*report = (struct outputs_report){ .files = 1, .bytes = (uint64_t)status.st_size };
	return kept_print(fd, report->bytes, err);
}

int kept_get(const struct kept *kept, const char *source, const char *destination, struct outputs_report *report,
             struct error *err)
{
	AUTO_TRANSFER struct transfer transfer = TRANSFER_NONE(kept);
	const char *path = source;
	TRY(begin(kept, "get", &path, destination, &transfer, err));
	struct stat status;
	transfer.inside.name = last_name(path);
	if ((transfer.inside.dir_fd = open_inside(&transfer, path_parent(kept->arena, path), O_DIRECTORY)) < 0)
		return failed_inside(&transfer, -transfer.inside.dir_fd, path, err);
	if (fstatat(transfer.inside.dir_fd, transfer.inside.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return failed_inside(&transfer, errno, path, err);
	if (!destination)
		return print_file(&transfer, path, report, err);

	int result = outputs_act_for(NULL);
	if (result < 0)
		return error_from_code(err, -result, "act as the caller again");
	struct stat present;
	const char *target = path_clean(kept->arena, destination);
	if (goes_into(source, status.st_mode, destination, stat(target, &present) == 0 && S_ISDIR(present.st_mode)))
		target = path_absolute(kept->arena, target, transfer.inside.name);
	const char *parent = path_parent(kept->arena, target);
	TRY(file_make_directories(AT_FDCWD, parent, 0777, err));
	transfer.outside.name = last_name(target);
	if ((transfer.outside.dir_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_from_errno(err, "%s", parent);
	return copy(&transfer, &transfer.inside, &transfer.outside, transfer.grant.numbers[2], report, err);
}

int kept_changes(const struct kept *kept, struct outputs_report *report, struct error *err)
{
	AUTO_KEPT_MESSAGE struct kept_message answer = { 0 };
	TRY(kept_ask(kept, &(struct kept_message){ .kind = KEPT_CHANGES }, &answer, err));
	struct stat status;
	if (fstat(answer.fds[0], &status) < 0 || lseek(answer.fds[0], 0, SEEK_SET) < 0)
		return error_from_errno(err, "read the patch");
	*report = (struct outputs_report){ .left_count = answer.numbers[0],
		                           .files = 1,
		                           .bytes = (uint64_t)status.st_size };
	for (size_t i = 0; i < answer.words.count; i += 2)
		*LIST_PUSH(kept->arena, report->left) =
			(struct left_behind){ kept_word(&answer, i), kept_word(&answer, i + 1) };
	return fd_take(&answer.fds[0]);
}
