#include "sandbox/overlay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/mount_api.h"
#include "sandbox/mounts.h"

#define UPPER "upper"
#define WORK "work"

static int open_tmpfs(const struct sandbox *sandbox, struct error *err)
{
	const struct overlay_plan *plan = &sandbox->request.plan->overlay;
	struct arena *arena = sandbox->arena;
	struct strings data = { 0 };
	*LIST_PUSH(arena, data) = "mode=700";
	*LIST_PUSH(arena, data) = arena_printf(arena, "size=%" PRIu64, plan->size);
	*LIST_PUSH(arena, data) = arena_printf(arena, "nr_inodes=%" PRIu64, plan->inodes);
	mounts_add_label(sandbox, &data);
	return mount_new("tmpfs", "tmpfs", data, 0, err);
}

/* Makes the place for the upper and work folders our working directory, which keeps the overlay's options short. */
static int enter_backing(const struct sandbox *sandbox, int lower_fd, struct error *err)
{
	enum overlay_backing backing = sandbox->request.plan->overlay.backing;
	if (backing == OVERLAY_DIRECTORY) {
		if (chdir(sandbox->request.overlay_directory) < 0)
			return error_from_errno(err, "enter %s", sandbox->request.overlay_directory);
		return 0;
	}

	AUTO_CLOSE int tmpfs_fd = -1;
	if (backing == OVERLAY_TMPFS)
		TRY(tmpfs_fd = open_tmpfs(sandbox, err));
	int backing_fd = backing == OVERLAY_TMPFS ? tmpfs_fd : sandbox->scratch_fd;
	TRY(mount_attach(backing_fd, lower_fd, err));
	return fchdir(backing_fd) < 0 ? error_from_errno(err, "enter its file system") : 0;
}

/* The overlay's root shows the upper folder's owner and mode, which must be the image's. */
static int make_layers(int lower_fd, struct error *err)
{
	struct stat lower;
	if (fstat(lower_fd, &lower) < 0 || mkdir(WORK, 0700) < 0 || mkdir(UPPER, 0700) < 0 ||
	    (chown(UPPER, lower.st_uid, lower.st_gid) < 0 && errno != EINVAL) ||
	    chmod(UPPER, lower.st_mode & 07777) < 0)
		return error_from_errno(err, "make its folders");
	return 0;
}

int overlay_open(const struct sandbox *sandbox, int lower_fd, struct error *err)
{
	const struct overlay_plan *plan = &sandbox->request.plan->overlay;
	TRY(enter_backing(sandbox, lower_fd, err));
	TRY(make_layers(lower_fd, err));

	struct arena *arena = sandbox->arena;
	struct strings data = { 0 };
	*LIST_PUSH(arena, data) = arena_printf(arena, "lowerdir=%s", fd_path(lower_fd).text);
	*LIST_PUSH(arena, data) = "upperdir=" UPPER;
	*LIST_PUSH(arena, data) = "workdir=" WORK;
	/* Redirects let the image's folders be renamed. A user namespace cannot have them. */
	*LIST_PUSH(arena, data) = plan->user_xattr ? "userxattr" : "redirect_dir=on";
	/* What is written is thrown away, so it need never reach the disk. */
	if (plan->backing != OVERLAY_TMPFS)
		*LIST_PUSH(arena, data) = "volatile";
	mounts_add_label(sandbox, &data);
	return mount_new("overlay", "overlay", data, 0, err);
}
