#include "sandbox/overlay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "sandbox/bind_source.h"
#include "sandbox/mount_api.h"
#include "sandbox/mounts.h"

/* Each overlay has a subfolder of the backing with these in it. It is our working directory, to keep options short. */
#define UPPER "upper"
#define WORK "work"
#define SOURCE "source"
#define PLANTED "planted"

static const char *folder_of(struct arena *arena, const struct spec *spec, const struct spec_mount *mount)
{
	return arena_printf(arena, "mount-%td", mount - spec->mounts.items);
}

const char *overlay_upper_of(struct arena *arena, const struct spec *spec, const struct spec_mount *mount)
{
	return arena_printf(arena, "%s/" UPPER, folder_of(arena, spec, mount));
}

static int open_tmpfs(const struct sandbox *sandbox, struct error *err)
{
	const struct overlay_plan *plan = &sandbox->request.plan->overlay;
	struct arena *arena = sandbox->arena;
	struct strings data = { 0 };
	*LIST_PUSH(arena, data) = "mode=700";
	*LIST_PUSH(arena, data) = arena_printf(arena, "size=%" PRIu64, plan->size);
	*LIST_PUSH(arena, data) = arena_printf(arena, "nr_inodes=%" PRIu64, plan->inodes);
	lsm_add_mount_label(sandbox->arena, &sandbox->labels, &data);
	return mount_new("tmpfs", "tmpfs", data, 0, err);
}

static int open_backing(struct sandbox *sandbox, int image_fd, struct error *err)
{
	enum overlay_backing backing = sandbox->request.plan->overlay.backing;
	if (backing == OVERLAY_DIRECTORY) {
		const char *path = sandbox->request.overlay_directory;
		sandbox->backing_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		return sandbox->backing_fd < 0 ? error_from_errno(err, "open %s", path) : 0;
	}
	TRY(sandbox->backing_fd = backing == OVERLAY_TMPFS ? open_tmpfs(sandbox, err) : fd_take(&sandbox->scratch_fd));
	return mount_attach(sandbox->backing_fd, image_fd, err);
}

static int enter_new_folder(int backing_fd, const char *name, struct error *err)
{
	if (fchdir(backing_fd) < 0 || mkdir(name, 0700) < 0 || chdir(name) < 0)
		return error_from_errno(err, "make a folder for the writes");
	return 0;
}

int overlay_plant_file(int dir_fd, const struct planted_file *file, struct error *err)
{
	int result = 0;
	if (S_ISREG(file->mode))
		TRY(file_create(dir_fd, file->path, file->content, file->mode & 07777, err));
	else if (S_ISDIR(file->mode))
		result = mkdirat(dir_fd, file->path, file->mode & 07777);
	else if (S_ISLNK(file->mode))
		result = symlinkat(file->content.data, dir_fd, file->path);
	else
		result = mknodat(dir_fd, file->path, S_IFCHR, 0);
	return result < 0 ? error_from_errno(err, "make %s", file->path) : 0;
}

/* Nobody else can reach the new folder `name` yet, so plain paths are safe in it. `owner` may be NULL. */
static int plant(const char *name, struct planted_files files, const struct stat *owner, struct error *err)
{
	AUTO_CLOSE int dir_fd = mkdir(name, 0755) < 0 ? -1 : open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir_fd < 0)
		return error_from_errno(err, "make a folder for runberm's files");
	FOR_EACH(file, files)
		TRY(overlay_plant_file(dir_fd, file, err));
	/* Only now, since filling a folder changes its time. */
	FOR_EACH(file, files) {
		const struct timespec times[] = { file->modified, file->modified };
		if (file->modified.tv_sec != 0 && utimensat(dir_fd, file->path, times, AT_SYMLINK_NOFOLLOW) < 0)
			return error_from_errno(err, "date %s", file->path);
		if (owner && fchownat(dir_fd, file->path, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
		    errno != EINVAL)
			return error_from_errno(err, "set the owner of %s", file->path);
	}
	return 0;
}

/* An overlay does not inherit the restrictions of the mount beneath it. */
static int restrictions_of(int lower_fd, uint64_t *out, struct error *err)
{
	struct statvfs lower;
	if (fstatvfs(lower_fd, &lower) < 0)
		return error_from_errno(err, "read the mount's flags");
	*out = (lower.f_flag & ST_NOSUID ? MOUNT_ATTR_NOSUID : 0U) | (lower.f_flag & ST_NODEV ? MOUNT_ATTR_NODEV : 0U) |
	       (lower.f_flag & ST_NOEXEC ? MOUNT_ATTR_NOEXEC : 0U);
	return 0;
}

/* Before the overlay is mounted, which would not notice. */
static int fill_upper(const struct sandbox *sandbox, const char *destination, struct error *err)
{
	if (!sandbox->request.restore)
		return 0;
	AUTO_CLOSE int fd = open(UPPER, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? error_from_errno(err, "open the overlay's folder")
	              : sandbox_fill(sandbox, true, destination, fd, err);
}

/* `lower_fd` is the lowest of `layers`. */
static int open_overlay(const struct sandbox *sandbox, const char *destination, const char *layers, int lower_fd,
                        struct error *err)
{
	/* The overlay's root shows the upper folder's owner and mode. An owner whom we do not map cannot be named. */
	struct stat lower;
	if (fstat(lower_fd, &lower) < 0 || mkdir(WORK, 0700) < 0 || mkdir(UPPER, 0700) < 0 ||
	    (chown(UPPER, lower.st_uid, lower.st_gid) < 0 && errno != EINVAL) ||
	    chmod(UPPER, lower.st_mode & 07777) < 0)
		return error_from_errno(err, "make the overlay's folders");
	TRY(fill_upper(sandbox, destination, err));

	const struct overlay_plan *plan = &sandbox->request.plan->overlay;
	struct arena *arena = sandbox->arena;
	struct strings data = { 0 };
	*LIST_PUSH(arena, data) = arena_printf(arena, "lowerdir=%s", layers);
	*LIST_PUSH(arena, data) = "upperdir=" UPPER;
	*LIST_PUSH(arena, data) = "workdir=" WORK;
	/* Redirects let the image's folders be renamed. A user namespace cannot have them. */
	*LIST_PUSH(arena, data) = plan->user_xattr ? "userxattr" : "redirect_dir=on";
	/* What is written is thrown away, so it need never reach the disk. */
	if (plan->backing != OVERLAY_TMPFS)
		*LIST_PUSH(arena, data) = "volatile";
	lsm_add_mount_label(sandbox->arena, &sandbox->labels, &data);
	uint64_t restrictions;
	TRY(restrictions_of(lower_fd, &restrictions, err));
	return mount_new("overlay", "overlay", data, restrictions, err);
}

/* An overlay of the detached mount `source_fd`, with `planted` in between. */
static int open_overlay_on_mount(const struct sandbox *sandbox, const struct spec_mount *mount, int source_fd,
                                 struct error *err)
{
	struct planted_files planted = mount->planted;
	struct stat source;
	AUTO_CLOSE int place_fd = mkdir(SOURCE, 0700) < 0 ? -1 : open(SOURCE, O_PATH | O_CLOEXEC);
	if (place_fd < 0 || fstat(source_fd, &source) < 0)
		return error_from_errno(err, "make a mount point for the source");
	TRY(mount_make_readonly(source_fd, false, err));
	TRY(mount_attach(source_fd, place_fd, err));
	if (planted.count == 0)
		return open_overlay(sandbox, mount->destination, SOURCE, source_fd, err);
	/* A layer of their own, so that the upper folder holds only what the task did. */
	TRY(plant(PLANTED, planted, &source, err));
	return open_overlay(sandbox, mount->destination, PLANTED ":" SOURCE, source_fd, err);
}

int overlay_open_root(struct sandbox *sandbox, int image_fd, struct error *err)
{
	const struct spec *spec = sandbox->spec;
	/* First, since the backing covers its path. */
	AUTO_CLOSE int source_fd = -1;
	if (spec->root_bind)
		TRY(source_fd = bind_source_open(sandbox, spec->root_bind, err));
	TRY(open_backing(sandbox, image_fd, err));
	TRY(enter_new_folder(sandbox->backing_fd, "root", err));
	if (spec->root_bind)
		return open_overlay_on_mount(sandbox, spec->root_bind, source_fd, err);
	if (spec->root_files.count == 0)
		return open_overlay(sandbox, "/", fd_path(image_fd).text, image_fd, err);
	TRY(plant(UPPER, sandbox->request.restore ? (struct planted_files){ 0 } : spec->root_files, NULL, err));
	TRY(fill_upper(sandbox, "/", err));
	return mount_clone(AT_FDCWD, UPPER, false, err);
}

int overlay_open_bind(const struct sandbox *sandbox, const struct spec_mount *mount, int source_fd, struct error *err)
{
	TRY(enter_new_folder(sandbox->backing_fd, folder_of(sandbox->arena, sandbox->spec, mount), err));
	return open_overlay_on_mount(sandbox, mount, source_fd, err);
}
