#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "task/outputs_tree.h"
#include "task/pattern.h"

struct folders {
	int from_fd;
	int to_fd;
	const char *path;
	unsigned depth;
	/* Both NULL for a task that is dead. */
	const struct outputs_end *from;
	const struct outputs_end *to;
	const struct patterns *withhold; /* may be NULL */
};

#define TO_THE_END UINT64_MAX

/* These return a bare negative errno. */

/* Leaving uid 0 would take these away, but the root of a user namespace is its sandbox's user too. */
static int use_overrides(bool wanted)
{
	static const cap_value_t overrides[] = { CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_FOWNER,
		                                 CAP_FSETID };
	cap_t sets = cap_get_proc();
	bool done = sets != NULL;
	FOR_EACH_IN_TABLE(capability, overrides) {
		cap_flag_value_t held = CAP_CLEAR;
		done = done && cap_get_flag(sets, *capability, CAP_PERMITTED, &held) == 0 &&
		       cap_set_flag(sets, CAP_EFFECTIVE, 1, capability, wanted ? held : CAP_CLEAR) == 0;
	}
	int result = done && cap_set_proc(sets) == 0 ? 0 : error_negative(-errno);
	cap_free(sets);
	return result;
}

int outputs_act_for(const struct outputs_end *end)
{
	bool as_user = end && end->as_user;
	uid_t uid = as_user ? end->uid : geteuid();
	gid_t gid = as_user ? end->gid : getegid();
	setfsgid(gid);
	setfsuid(uid);
	/* Neither call reports a failure. Given no valid id, each tells the one that holds. */
	if ((gid_t)setfsgid((gid_t)-1) != gid || (uid_t)setfsuid((uid_t)-1) != uid)
		return -EPERM;
	return use_overrides(!as_user);
}

static int turn_to(const struct outputs_end *end)
{
	return end ? outputs_act_for(end) : 0;
}

static int stat_source(const struct folders *at, const char *name, struct stat *status)
{
	TRY(turn_to(at->from));
	return fstatat(at->from_fd, name, status, AT_SYMLINK_NOFOLLOW) < 0 ? error_negative(-errno) : 0;
}

static int list_source(struct arena *arena, const struct folders *at, struct strings *names)
{
	TRY(turn_to(at->from));
	return outputs_list(arena, at->from_fd, names);
}

static int open_source(const struct folders *at, const char *name)
{
	TRY(turn_to(at->from));
	return at->from ? outputs_open_as_is(at->from_fd, name) : outputs_open(at->from_fd, name);
}

/* A new file takes the name, so neither a link nor another name of the old file is written through. */
static int write_file(const struct folders *at, const char *name, int from_fd, mode_t mode, uint64_t size,
                      struct outputs_report *report)
{
	TRY(turn_to(at->to));
	uint64_t random;
	if (getrandom(&random, sizeof(random), 0) < 0)
		return error_negative(-errno);
	char draft[32];
	snprintf(draft, sizeof(draft), ".runberm-%016" PRIx64, random);

	int to_fd = openat(at->to_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & S_IXUSR ? 0777 : 0666);
	if (to_fd < 0)
		return error_negative(-errno);
	int result = outputs_transfer(from_fd, to_fd, size);
	if (size == TO_THE_END && result == -ENODATA)
		result = 0;
	off_t written = lseek(to_fd, 0, SEEK_CUR);
	/* A network file system may report a full disk only now. */
	if (close(to_fd) < 0 && result == 0)
		result = error_negative(-errno);
	if (result == 0 && renameat(at->to_fd, draft, at->to_fd, name) < 0)
		result = error_negative(-errno);
	if (result < 0) {
		unlinkat(at->to_fd, draft, 0);
		return result;
	}
	report->files++;
	report->bytes += (uint64_t)written;
	return 0;
}

int outputs_copy_file(int from_folder_fd, int to_folder_fd, const char *name, const struct stat *status)
{
	AUTO_CLOSE int from_fd = outputs_open(from_folder_fd, name);
	TRY(from_fd);
	return write_file(&(struct folders){ .to_fd = to_folder_fd }, name, from_fd, status->st_mode,
	                  (uint64_t)status->st_size, &(struct outputs_report){ 0 });
}

static int open_target_folder(const struct folders *at, const char *name)
{
	TRY(turn_to(at->to));
	if (mkdirat(at->to_fd, name, 0777) < 0 && errno != EEXIST)
		return error_negative(-errno);
	int fd = openat(at->to_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? error_negative(-errno) : fd;
}

static int copy_folder(struct allowance *allowance, const struct folders *at, struct error *err);

static int failed(struct allowance *allowance, const char *path, int result, struct error *err)
{
	return error_from_code(err, -result, "copy out ./%s", text_printable(allowance->arena, path));
}

/* Within a folder that is alive, one file that has gone or is closed to us does not spoil the rest. */
static int unreadable(struct allowance *allowance, const struct folders *at, const char *path, int result,
                      struct error *err)
{
	const char *why = result == -EACCES                                            ? "it cannot be read"
	                  : result == -EXDEV                                           ? "it is the kernel's"
	                  : result == -ENOENT || result == -ELOOP || result == -ENODEV ? "it changed meanwhile"
	                                                                               : NULL;
	if (!at->from || !why)
		return failed(allowance, path, result, err);
	outputs_leave(allowance, path, why);
	return 0;
}

const char *outputs_obstacle(int to_fd, const char *name, mode_t mode)
{
	struct stat present;
	if (!S_ISDIR(mode) && !S_ISREG(mode))
		return outputs_kind(mode);
	if (fstatat(to_fd, name, &present, AT_SYMLINK_NOFOLLOW) < 0 || (present.st_mode & S_IFMT) == (mode & S_IFMT))
		return NULL;
	return S_ISLNK(present.st_mode) ? "a link is in its place" : "another kind of file is in its place";
}

static int copy_entry(struct allowance *allowance, const struct folders *at, const char *name, const char *new_name,
                      struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = outputs_join(&arena, at->path, name);
	struct stat status;
	int result = stat_source(at, name, &status);
	if (result < 0)
		return unreadable(allowance, at, path, result, err);
	if ((result = turn_to(at->to)) < 0)
		return failed(allowance, path, result, err);
	const char *why = outputs_obstacle(at->to_fd, new_name, status.st_mode);
	if (at->withhold && patterns_match(at->withhold, path, S_ISDIR(status.st_mode)))
		why = "it would take the place of runberm's own files";
	if (why) {
		outputs_leave(allowance, path, why);
		return 0;
	}

	/* By its length, not its blocks: holes and hard links cost the task nothing, but would cost the caller. */
	bool regular = S_ISREG(status.st_mode);
	if (!outputs_within_reach(allowance, path, at->depth) ||
	    !outputs_spend(allowance, path, regular ? (uint64_t)status.st_size : 0))
		return 0;
	AUTO_CLOSE int from_fd = open_source(at, name);
	if (from_fd < 0)
		return unreadable(allowance, at, path, from_fd, err);
	if (regular) {
		result = write_file(at, new_name, from_fd, status.st_mode, (uint64_t)status.st_size, allowance->report);
		return result < 0 ? failed(allowance, path, result, err) : 0;
	}

	AUTO_CLOSE int to_fd = open_target_folder(at, new_name);
	if (to_fd < 0)
		return failed(allowance, path, to_fd, err);
	return copy_folder(allowance,
	                   &(struct folders){ from_fd, to_fd, path, at->depth + 1, at->from, at->to, at->withhold },
	                   err);
}

static int copy_folder(struct allowance *allowance, const struct folders *at, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings names = { 0 };
	int result = list_source(&arena, at, &names);
	if (result < 0)
		return failed(allowance, at->path, result, err);
	FOR_EACH(name, names)
		TRY(copy_entry(allowance, at, *name, *name, err));
	return 0;
}

int outputs_copy(struct arena *arena, int from_fd, int to_fd, struct strings withhold, uint64_t limit,
                 struct outputs_report *report, struct error *err)
{
	struct allowance allowance = { arena, report, limit, OUTPUTS_FILES_MAX };
	struct patterns patterns;
	TRY(patterns_compile(arena, withhold, true, &patterns, err));
	AUTO_CLOSE int top_fd = outputs_open(from_fd, ".");
	if (top_fd < 0)
		return failed(&allowance, "", top_fd, err);
	return copy_folder(&allowance,
	                   &(struct folders){ .from_fd = top_fd, .to_fd = to_fd, .path = "", .withhold = &patterns },
	                   err);
}

int outputs_copy_live(struct arena *arena, const struct outputs_end *from, const struct outputs_end *to, uint64_t limit,
                      struct outputs_report *report, struct error *err)
{
	struct allowance allowance = { arena, report, limit, OUTPUTS_FILES_MAX };
	struct folders top = { from->dir_fd, to->dir_fd, "", 0, from, to, NULL };
	return copy_entry(&allowance, &top, from->name, to->name, err);
}

int outputs_copy_stream(int from_fd, const struct outputs_end *to, struct outputs_report *report)
{
	struct folders top = { .from_fd = -1, .to_fd = to->dir_fd, .to = to };
	return write_file(&top, to->name, from_fd, 0, TO_THE_END, report);
}
