#include "sandbox/scratch_disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/loop.h>

#include "base/fd.h"
#include "base/file.h"
#include "sandbox/mount_api.h"

#define DISK_BLOCK_SIZE 4096
#define DISK_SIZE_MIN ((uint64_t)1024 * 1024)
/* Each lost race means that another process won a device, so this is only reached under a far greater crowd. */
#define LOOP_ATTEMPTS 4096

/* Never the caller's PATH: this runs as root. */
static const char *const mkfs_paths[] = {
	"/usr/sbin/mkfs.ext4",
	"/sbin/mkfs.ext4",
	"/usr/bin/mkfs.ext4",
	"/usr/local/sbin/mkfs.ext4",
	"/run/current-system/sw/bin/mkfs.ext4",
};

static int make_file(const struct overlay_plan *plan, struct error *err)
{
	if (plan->size < DISK_SIZE_MIN || plan->size > INT64_MAX)
		return error_set(err, EINVAL, "cannot be %" PRIu64 " bytes; give it at least 1MiB", plan->size);
	TRY(file_make_directories(AT_FDCWD, plan->directory, 0700, err));
	/* With O_EXCL it can never be given a name. */
	AUTO_CLOSE int fd = open(plan->directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_from_errno(err, "make a nameless file in %s", plan->directory);
	if (ftruncate(fd, (off_t)plan->size) < 0)
		return error_from_errno(err, "make a file of %" PRIu64 " bytes in %s", plan->size, plan->directory);
	return fd_take(&fd);
}

/* Nothing outlives a crash, so there is no journal; inode tables are left as the holes that they are. */
static char **mkfs_arguments(struct arena *arena, const struct overlay_plan *plan)
{
	struct text line = { .arena = arena };
	text_printf(&line, "mkfs.ext4 -q -F -b %d -I 256 -m 0 -O ^has_journal,^resize_inode,sparse_super2",
	            DISK_BLOCK_SIZE);
	text_add(&line, " -E lazy_itable_init=1,nodiscard,num_backup_sb=0");
	if (plan->inodes > 0)
		text_printf(&line, " -N %" PRIu64, plan->inodes);
	text_add(&line, " /proc/self/fd/0");
	return arena_vector(arena, text_split(arena, text_string(&line), " "));
}

/* The disk is its standard input, and it inherits nothing else of ours. Returns a positive errno. */
static int spawn_mkfs(const char *path, char **arguments, int disk_fd, int output_fd, pid_t *pid)
{
	char locale[] = "LC_ALL=C";
	char *environment[] = { locale, NULL };
	posix_spawn_file_actions_t actions;
	int code = posix_spawn_file_actions_init(&actions);
	if (code != 0)
		return code;
	const int sources[] = { disk_fd, output_fd, output_fd };
	for (int target = 0; code == 0 && target < (int)COUNT_OF(sources); target++)
		code = posix_spawn_file_actions_adddup2(&actions, sources[target], target);
	if (code == 0)
		code = posix_spawn_file_actions_addclosefrom_np(&actions, (int)COUNT_OF(sources));
	if (code == 0)
		code = posix_spawn(pid, path, &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

static int format(const struct overlay_plan *plan, int disk_fd, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int output_fd = memfd_create("mkfs output", MFD_CLOEXEC);
	if (output_fd < 0)
		return error_from_errno(err, "run mkfs.ext4");
	char **arguments = mkfs_arguments(&arena, plan);
	pid_t pid = -1;
	int code = ENOENT;
	for (size_t i = 0; code == ENOENT && i < COUNT_OF(mkfs_paths); i++)
		code = spawn_mkfs(mkfs_paths[i], arguments, disk_fd, output_fd, &pid);
	if (code == ENOENT)
		return error_set(err, ENOENT, "mkfs.ext4 is not in /usr/sbin or /sbin; install e2fsprogs");
	if (code != 0)
		return error_from_code(err, code, "run mkfs.ext4");

	int status;
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_from_errno(err, "wait for mkfs.ext4");
	if (WIFSIGNALED(status))
		return error_set(err, EIO, "mkfs.ext4 was killed by signal %d", WTERMSIG(status));
	if (WEXITSTATUS(status) == 0)
		return 0;
	char output[512] = "";
	if (pread(output_fd, output, sizeof(output) - 1, 0) < 0)
		output[0] = '\0';
	return error_set(err, EIO, "mkfs.ext4 failed in %s: %s", plan->directory,
	                 text_join(&arena, text_split(&arena, output, " \t\n"), " "));
}

/* Returns the open device, which lets go of the file when its last user does. */
static int attach_loop(struct arena *arena, int control_fd, int disk_fd, const char **device, struct error *err)
{
	/* Direct I/O, where the host's file system has it, keeps each page from being cached twice. */
	const struct loop_config config = {
		.fd = (uint32_t)disk_fd,
		.block_size = DISK_BLOCK_SIZE,
		.info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO,
	};
	for (int attempt = 0; attempt < LOOP_ATTEMPTS; attempt++) {
		int number = ioctl(control_fd, LOOP_CTL_GET_FREE);
		if (number < 0)
			return error_from_errno(err, "find a free loop device");
		const char *path = arena_printf(arena, "/dev/loop%d", number);
		AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
		if (fd >= 0 && ioctl(fd, LOOP_CONFIGURE, &config) == 0) {
			*device = path;
			return fd_take(&fd);
		}
		/* Another process took the device first, or is tearing it down. */
		if (errno != EBUSY && errno != ENXIO)
			return error_from_errno(err, "set up %s", path);
	}
	return error_set(err, EBUSY, "others took each free loop device first; try again");
}

static int mount_device(const char *device, struct error *err)
{
	const char *options[] = { "errors=remount-ro", "noinit_itable", "nobarrier" };
	AUTO_CLOSE int fd = mount_new("ext4", device, (struct strings){ options, COUNT_OF(options) },
	                              MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
	if (fd < 0)
		return error_wrap(err, "mount %s as ext4", device);
	if (unlinkat(fd, "lost+found", AT_REMOVEDIR) < 0 && errno != ENOENT)
		return error_from_errno(err, "empty %s", device);
	return fd_take(&fd);
}

static int open_disk(const struct overlay_plan *plan, struct error *err)
{
	AUTO_CLOSE int control_fd = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	if (control_fd < 0) {
		(void)error_from_errno(err, "open /dev/loop-control");
		return error_hint(err, "it takes root on the host, and the kernel's loop module");
	}
	AUTO_CLOSE int disk_fd = make_file(plan, err);
	if (disk_fd < 0)
		return disk_fd;
	TRY(format(plan, disk_fd, err));

	AUTO_ARENA struct arena arena = { 0 };
	const char *device;
	/* Held until the mount holds it, so the name cannot come to mean another disk in between. */
	AUTO_CLOSE int loop_fd = attach_loop(&arena, control_fd, disk_fd, &device, err);
	return loop_fd < 0 ? loop_fd : mount_device(device, err);
}

int scratch_disk_open(const struct overlay_plan *plan, struct error *err)
{
	int fd = open_disk(plan, err);
	return fd < 0 ? error_wrap(err, "disk-backed overlay") : fd;
}
