#include "base/in_root.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

#define IN_ROOT (RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS)
#define RACE_RETRIES 4096
#define DANGLING_LINKS_MAX 40
/* As many as the longest path has. Links could multiply that, and each takes a frame of the stack. */
#define MISSING_NAMES_MAX (PATH_MAX / 2)

int open_resolving(int dir_fd, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve };
	/* Any rename or mount on the machine makes the kernel give up on a path that holds "..". */
	for (int attempt = 0;; attempt++) {
		int fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
		if (fd >= 0)
			return fd;
		if ((errno != EAGAIN && errno != EINTR) || attempt == RACE_RETRIES)
			return error_negative(-errno);
	}
}

int in_root_open(int root_fd, const char *path, int flags, struct error *err)
{
	int fd = open_resolving(root_fd, path, flags, IN_ROOT);
	return fd < 0 ? error_from_code(err, -fd, "open %s", path) : fd;
}

/* Tries without links first: that is the common case, and tells whether there was one. */
static int open_noting_links(int root_fd, const char *path, struct in_root_trail *trail)
{
	int fd = open_resolving(root_fd, path, O_PATH, IN_ROOT | RESOLVE_NO_SYMLINKS);
	if (fd != -ELOOP)
		return fd;
	trail->through_link = true;
	return open_resolving(root_fd, path, O_PATH, IN_ROOT);
}

struct walk {
	struct arena arena;
	int root_fd;
	int links_left;
	int names_left;
	struct in_root_trail trail;
};

/* Paths are never cleaned here: only the kernel knows what ".." means after a link. Returns a bare negative errno. */
static int make(struct walk *walk, const char *path, enum in_root_kind kind)
{
	int fd = open_noting_links(walk->root_fd, path, &walk->trail);
	if (fd != -ENOENT)
		return fd;
	if (walk->names_left-- == 0)
		return -ENAMETOOLONG;

	size_t end = strlen(path);
	while (end > 0 && path[end - 1] == '/')
		end--;
	size_t start = end;
	while (start > 0 && path[start - 1] != '/')
		start--;
	if (start == end)
		return -ENOENT;
	const char *parent = start > 0 ? arena_copy(&walk->arena, path, start) : "/";
	const char *name = arena_copy(&walk->arena, path + start, end - start);

	AUTO_CLOSE int parent_fd = make(walk, parent, IN_ROOT_DIRECTORY);
	if (parent_fd < 0)
		return parent_fd;

	/* Neither call follows a link. Others may start on the same root, so it is no error to lose the race. */
	int made = kind == IN_ROOT_DIRECTORY ? mkdirat(parent_fd, name, 0755)
	                                     : mknodat(parent_fd, name, S_IFREG | 0644, 0);
	if (made < 0 && errno != EEXIST)
		return error_negative(-errno);
	walk->trail.created = made == 0;
	if (made == 0)
		return open_resolving(parent_fd, name, O_PATH, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);

	char *target = arena_alloc(&walk->arena, PATH_MAX, 1);
	if (readlinkat(parent_fd, name, target, PATH_MAX - 1) < 0)
		return open_noting_links(walk->root_fd, path, &walk->trail);
	if (walk->links_left-- == 0)
		return -ELOOP;
	walk->trail.through_link = true;
	return make(walk, target[0] == '/' ? target : arena_printf(&walk->arena, "%s%s", parent, target), kind);
}

int in_root_make(int root_fd, const char *path, enum in_root_kind kind, struct in_root_trail *trail, struct error *err)
{
	struct walk walk = { .root_fd = root_fd, .links_left = DANGLING_LINKS_MAX, .names_left = MISSING_NAMES_MAX };
	int fd = make(&walk, path, kind);
	arena_free(&walk.arena);
	if (fd < 0)
		return error_from_code(err, -fd, "make %s", path);
	if (trail)
		*trail = walk.trail;
	return fd;
}

/* The kernel's files pass for regular ones, but would answer to our privileges, and show our own environment. */
static bool is_stored_file(int fd)
{
	struct stat status;
	struct statfs system;
	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && fstatfs(fd, &system) == 0 &&
	       system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

int in_root_open_regular(int root_fd, const char *path, struct error *err)
{
	AUTO_CLOSE int probe_fd = in_root_open(root_fd, path, O_PATH, err);
	if (probe_fd < 0)
		return probe_fd;
	if (!is_stored_file(probe_fd))
		return error_set(err, ENODEV, "%s is not a regular file", path);

	/* There is no /proc to trust here, so open it again by name, without waiting, and compare. */
	AUTO_CLOSE int fd = in_root_open(root_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, err);
	if (fd < 0)
		return fd;
	if (!is_stored_file(fd))
		return error_set(err, ENODEV, "%s is not a regular file", path);
	return fd_take(&fd);
}
