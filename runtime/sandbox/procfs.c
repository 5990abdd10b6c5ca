#include "sandbox/procfs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <linux/magic.h>
#include <linux/openat2.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "sandbox/mount_api.h"

#define PROC_ROOT_INODE 1

static int open_mounted(struct error *err)
{
	AUTO_CLOSE int fd = open("/proc", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct statfs filesystem;
	struct stat status;
	if (fd < 0 || fstatfs(fd, &filesystem) < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "open /proc");
	if (filesystem.f_type != PROC_SUPER_MAGIC || status.st_ino != PROC_ROOT_INODE)
		return error_set(err, EXDEV, "/proc is not the root of a proc file system; mount one there");
	return fd_take(&fd);
}

int procfs_open(struct error *err)
{
	/* Attached nowhere, so nothing can be mounted on any part of it. */
	int fd = mount_new("proc", NULL, (struct strings){ 0 },
	                   MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC, err);
	return fd >= 0 ? fd : open_mounted(err);
}

int procfs_open_file(int proc_fd, const char *path, int flags, struct error *err)
{
	/* "self" and "thread-self" are ordinary links, and are followed. */
	int fd = open_resolving(proc_fd, path, flags, RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS);
	if (fd == -EXDEV)
		return error_set(err, EXDEV, "open /proc/%s: a mount covers it, or it leads out of /proc", path);
	return fd < 0 ? error_from_code(err, -fd, "open /proc/%s", path) : fd;
}

int procfs_set(int proc_fd, const char *path, const char *value, struct error *err)
{
	AUTO_CLOSE int fd = procfs_open_file(proc_fd, path, O_WRONLY, err);
	if (fd < 0)
		return fd;
	/* These files take a value in one write, so a part that is left over was not understood. */
	ssize_t written = TEMP_FAILURE_RETRY(write(fd, value, strlen(value)));
	if (written != (ssize_t)strlen(value))
		return error_from_code(err, written < 0 ? errno : EINVAL, "write /proc/%s", path);
	return 0;
}
