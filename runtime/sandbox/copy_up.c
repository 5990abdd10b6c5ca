#include "sandbox/copy_up.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

#define DEPTH_MAX 128

static int copy_file(int from_fd, int to_fd, const char *name)
{
	/* It may have been swapped for a FIFO since we looked. */
	AUTO_CLOSE int in_fd = openat(from_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	if (in_fd < 0 || fstat(in_fd, &status) < 0)
		return -1;
	AUTO_CLOSE int out_fd = openat(to_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (out_fd < 0)
		return -1;
	for (off_t left = S_ISREG(status.st_mode) ? status.st_size : 0; left > 0;) {
		ssize_t copied = sendfile(out_fd, in_fd, NULL, (size_t)left);
		if (copied <= 0)
			return (int)copied;
		left -= copied;
	}
	return 0;
}

static int copy_link(int from_fd, int to_fd, const char *name)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(from_fd, name, target, sizeof(target) - 1);
	if (size < 0)
		return -1;
	target[size] = '\0';
	return symlinkat(target, to_fd, name);
}

/* The copy is in a mount that is not attached yet, so nobody can swap what `name` is there. */
static int copy_metadata(int to_fd, const char *name, const struct stat *status)
{
	/* An owner that our user namespace does not map cannot be named; the file stays ours. */
	bool owned = fchownat(to_fd, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) == 0;
	if (!owned && errno != EINVAL)
		return -1;
	if (!S_ISLNK(status->st_mode) && fchmodat(to_fd, name, status->st_mode & (owned ? 07777 : 01777), 0) < 0)
		return -1;
	const struct timespec times[] = { status->st_atim, status->st_mtim };
	return utimensat(to_fd, name, times, AT_SYMLINK_NOFOLLOW);
}

static int copy_directory(int from_parent_fd, const char *name, int to_fd, int depth, struct error *err);

static int copy_entry(int from_fd, int to_fd, const char *name, int depth, struct error *err)
{
	struct stat status;
	if (fstatat(from_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return error_from_errno(err, "copy %s", name);

	int result;
	AUTO_CLOSE int directory_fd = -1;
	switch (status.st_mode & S_IFMT) {
	case S_IFDIR:
		result = mkdirat(to_fd, name, 0700);
		if (result == 0)
			result = directory_fd = openat(to_fd, name, O_PATH | O_CLOEXEC);
		if (result >= 0)
			TRY(copy_directory(from_fd, name, directory_fd, depth + 1, err));
		break;
	case S_IFREG:
		result = copy_file(from_fd, to_fd, name);
		break;
	case S_IFLNK:
		result = copy_link(from_fd, to_fd, name);
		break;
	case S_IFIFO:
		result = mkfifoat(to_fd, name, 0600);
		break;
	default:
		return 0;
	}
	if (result < 0 || copy_metadata(to_fd, name, &status) < 0)
		return error_from_errno(err, "copy %s", name);
	return 0;
}

static int copy_directory(int from_parent_fd, const char *name, int to_fd, int depth, struct error *err)
{
	if (depth > DEPTH_MAX)
		return error_set(err, ELOOP, "copy %s: nested deeper than the limit of %d", name, DEPTH_MAX);
	AUTO_CLOSEDIR DIR *from = fd_open_directory(from_parent_fd, name);
	if (!from)
		return error_from_errno(err, "copy %s", name);
	for (struct dirent *entry; (entry = fd_next_entry(from));)
		TRY(copy_entry(dirfd(from), to_fd, entry->d_name, depth, err));
	return errno ? error_from_errno(err, "copy %s", name) : 0;
}

int copy_up(int from_fd, int to_fd, struct error *err)
{
	return copy_directory(from_fd, ".", to_fd, 0, err);
}
