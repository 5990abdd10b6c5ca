#include "sandbox/masks.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "sandbox/mount_api.h"
#include "sandbox/mounts.h"

/* What goes over a masked path. Each is opened when first needed, and bound again from then on. */
struct covers {
	int null_fd;
	int empty_fd;
};

static bool is_absent(int result)
{
	return result == -ENOENT || result == -ENOTDIR;
}

static int make_readonly(const struct sandbox *sandbox, const char *path, struct error *err)
{
	AUTO_CLOSE int target_fd = in_root_open(sandbox->root_fd, path, O_PATH, err);
	if (target_fd < 0)
		return is_absent(target_fd) ? 0 : target_fd;
	/* A bind over the root would miss the masks, which go beneath it, and would be the root of every exec. */
	if (mount_same_place(target_fd, sandbox->root_fd))
		return mount_make_readonly(sandbox->root_fd, false, err);
	AUTO_CLOSE int mount_fd = mount_clone(target_fd, "", true, err);
	TRY(mount_fd);
	TRY(mount_make_readonly(mount_fd, true, err));
	return mount_attach(mount_fd, target_fd, err);
}

/* Whoever shares /dev could have put anything in its place, and would get that mounted writable (CVE-2025-31133). */
static int open_null(const struct sandbox *sandbox, struct error *err)
{
	AUTO_CLOSE int fd = in_root_open(sandbox->root_fd, "/dev/null", O_PATH | O_NOFOLLOW, err);
	TRY(fd);
	struct stat status;
	if (fstat(fd, &status) < 0 || !S_ISCHR(status.st_mode) || status.st_rdev != makedev(1, 3))
		return error_set(err, ENODEV, "the container's /dev/null is not the null device");
	return fd_take(&fd);
}

static int make_empty_folder(const struct sandbox *sandbox, struct error *err)
{
	struct strings data = { 0 };
	*LIST_PUSH(sandbox->arena, data) = "ro";
	*LIST_PUSH(sandbox->arena, data) = "mode=755";
	lsm_add_mount_label(sandbox->arena, &sandbox->labels, &data);
	return mount_new("tmpfs", "tmpfs", data, MOUNT_ATTR_RDONLY, err);
}

static int mask(const struct sandbox *sandbox, const char *path, struct covers *covers, struct error *err)
{
	AUTO_CLOSE int target_fd = in_root_open(sandbox->root_fd, path, O_PATH, err);
	if (target_fd < 0)
		return is_absent(target_fd) ? 0 : target_fd;
	struct stat status;
	if (fstat(target_fd, &status) < 0)
		return error_from_errno(err, "examine it");
	if (mount_same_place(target_fd, sandbox->root_fd))
		return error_set(err, ELOOP, "it leads to the root, which cannot be masked");

	if (S_ISDIR(status.st_mode) && covers->empty_fd < 0) {
		TRY(covers->empty_fd = make_empty_folder(sandbox, err));
		return mount_attach(covers->empty_fd, target_fd, err);
	}
	if (!S_ISDIR(status.st_mode) && covers->null_fd < 0)
		TRY(covers->null_fd = open_null(sandbox, err));
	AUTO_CLOSE int mount_fd =
		mount_clone(S_ISDIR(status.st_mode) ? covers->empty_fd : covers->null_fd, "", false, err);
	TRY(mount_fd);
	return mount_attach(mount_fd, target_fd, err);
}

int masks_apply(const struct sandbox *sandbox, struct error *err)
{
	FOR_EACH(path, sandbox->spec->readonly_paths)
		if (make_readonly(sandbox, *path, err) < 0)
			return error_wrap(err, "linux.readonlyPaths: %s", *path);

	struct covers covers = { -1, -1 };
	int result = 0;
	FOR_EACH(path, sandbox->spec->masked_paths)
		if (result == 0 && mask(sandbox, *path, &covers, err) < 0)
			result = error_wrap(err, "linux.maskedPaths: %s", *path);
	fd_close(&covers.null_fd);
	fd_close(&covers.empty_fd);
	return result;
}
