/* Where a container may write: the overlay on its image, its /tmp, and the Landlock rules behind both. */
#include <inttypes.h>
#include <linux/mount.h>

#include "base/path.h"
#include "policy/planner.h"

#define KIB UINT64_C(1024)
/* To a tmpfs a size of 0 means no limit. */
#define TMPFS_SIZE_MIN (64 * KIB)
/* An inode takes about 1 KiB of the container's memory, which a tmpfs does not count in its size. */
#define TMPFS_BYTES_PER_INODE (2 * KIB)
/* On disk the inode tables come out of the size. */
#define DISK_BYTES_PER_INODE (4 * KIB)
#define INODES_MIN UINT64_C(1024)
/* Beneath a read-only root, only mount points and what hooks leave are written. */
#define MOUNT_POINTS_SIZE (16 * KIB * KIB)
/* Before ABI 2, Landlock refuses every rename from one folder to another. */
#define LANDLOCK_ABI_MIN 2

/* Files on the host's disk that engines bind writable without being asked. */
static const char *const engine_files[] = { "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/run/.containerenv" };

static uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static uint64_t disk_size(const struct profile *profile)
{
	return profile->disk_ceiling.set ? smaller(profile->overlay.size, profile->disk_ceiling.value)
	                                 : profile->overlay.size;
}

/* Its pages count as the container's memory: at half the limit, filling it is ENOSPC and not the OOM killer. */
static struct overlay_plan tmpfs_of_at_most(const struct planner *planner, uint64_t size)
{
	struct optional_u64 memory = plan_memory_limit(planner->arena, &planner->plan->cgroup.resources);
	size = larger(memory.set ? smaller(size, memory.value / 2) : size, TMPFS_SIZE_MIN);
	uint64_t inodes = smaller(planner->profile->overlay.inodes, larger(size / TMPFS_BYTES_PER_INODE, INODES_MIN));
	return (struct overlay_plan){ .backing = OVERLAY_TMPFS, .size = size, .inodes = inodes };
}

static struct overlay_plan disk_of(const struct profile *profile, uint64_t size)
{
	uint64_t inodes = smaller(profile->overlay.inodes, size / DISK_BYTES_PER_INODE);
	return (struct overlay_plan){ .backing = OVERLAY_DISK, .size = size, .inodes = inodes };
}

/* Why the overlay cannot have a file system of its own here; NULL if it can. */
static const char *obstacle(const struct planner *planner, const struct overlay_plan *overlay)
{
	const struct host *host = planner->host;
	if (overlay->backing == OVERLAY_DISK)
		return host->rootless || host_is_unprivileged(host) ? "only root on the host can make a disk for it"
		                                                    : NULL;
	bool tmpfs_has_user_xattr = host->kernel_major > 6 || (host->kernel_major == 6 && host->kernel_minor >= 6);
	return overlay->user_xattr && !tmpfs_has_user_xattr
	               ? "in a user namespace a tmpfs can hold it only from Linux 6.6"
	               : NULL;
}

/* Whether the workload itself can write to the overlay's backing. */
static bool takes_writes(const struct spec *spec)
{
	FOR_EACH(mount, spec->mounts)
		if (mount->copy_on_write)
			return true;
	return !spec->root_readonly;
}

static int fall_back_to_directory(const struct planner *planner, const char *reason)
{
	struct plan *plan = planner->plan;
	const struct profile *profile = planner->profile;
	plan->overlay.backing = OVERLAY_DIRECTORY;
	if (!takes_writes(&plan->spec))
		return 0;
	if (profile->disk_ceiling.set)
		return error_set(
			planner->err, EOPNOTSUPP,
			"profile \"%s\" has a ceiling on disk, but the overlay cannot be capped: %s; make the root "
			"read-only, or an operator can set ceilings.disk to \"unlimited\"",
			profile->name, reason);
	*LIST_PUSH(planner->arena, plan->unenforced) = "disk";
	*LIST_PUSH(planner->arena, plan->warnings) = arena_printf(
		planner->arena, "the overlay's limit of %s is not enforced: %s; a quota on its folder would cap it",
		number_format_size(planner->arena, plan->overlay.size), reason);
	return 0;
}

static int plan_overlay(const struct planner *planner)
{
	const struct profile *profile = planner->profile;
	struct overlay_plan *overlay = &planner->plan->overlay;
	uint64_t size = disk_size(profile);
	if (!takes_writes(&planner->plan->spec))
		*overlay = tmpfs_of_at_most(planner, smaller(size, MOUNT_POINTS_SIZE));
	else if (profile->overlay.backing == PROFILE_BACKING_TMPFS)
		*overlay = tmpfs_of_at_most(planner, size);
	else
		*overlay = disk_of(profile, size);
	overlay->user_xattr = planner_in_user_namespace(planner);
	overlay->directory = profile->overlay.directory;

	const char *reason = obstacle(planner, overlay);
	if (reason)
		TRY(fall_back_to_directory(planner, reason));
	if (overlay->backing != OVERLAY_TMPFS && !overlay->directory)
		return error_set(
			planner->err, ENOENT,
			"the overlay needs a folder on disk; set HOME or XDG_STATE_HOME, or overlay.directory in a "
			"profile");
	return 0;
}

static void add_attributes(struct spec_mount *mount, uint64_t attributes)
{
	mount->attributes.set |= attributes;
	mount->attributes.clear &= ~attributes;
	mount->recursive_attributes.clear &= ~attributes;
}

static struct spec_mount make_tmp(const struct planner *planner)
{
	struct arena *arena = planner->arena;
	struct overlay_plan tmpfs = tmpfs_of_at_most(planner, disk_size(planner->profile));
	struct spec_mount mount = { .destination = "/tmp", .type = "tmpfs", .source = "tmpfs" };
	*LIST_PUSH(arena, mount.data) = "mode=1777";
	*LIST_PUSH(arena, mount.data) = arena_printf(arena, "size=%" PRIu64, tmpfs.size);
	*LIST_PUSH(arena, mount.data) = arena_printf(arena, "nr_inodes=%" PRIu64, tmpfs.inodes);
	return mount;
}

/* An engine's --read-only brings a /tmp of its own, with no size. */
static void cap_like(struct arena *arena, struct spec_mount *mount, const struct spec_mount *model)
{
	if (mount->bind || mount->remount || !mount->type || !streq(mount->type, "tmpfs"))
		return;
	LIST_CLONE(arena, mount->data);
	FOR_EACH(option, model->data)
		if (!strings_have_prefix(mount->data, arena_copy(arena, *option, strcspn(*option, "=") + 1)))
			*LIST_PUSH(arena, mount->data) = *option;
}

static void plan_readonly_root(const struct planner *planner)
{
	struct spec *spec = &planner->plan->spec;
	struct spec_mount tmp = make_tmp(planner);
	bool has_tmp = false;
	FOR_EACH(mount, spec->mounts)
		has_tmp |= streq(mount->destination, "/tmp") && !mount->remount;

	/* Ours goes first, so that it covers nothing that is mounted beneath /tmp. */
	struct spec_mounts mounts = { 0 };
	if (!has_tmp)
		*LIST_PUSH(planner->arena, mounts) = tmp;
	FOR_EACH(mount, spec->mounts)
		*LIST_PUSH(planner->arena, mounts) = *mount;

	FOR_EACH(mount, mounts) {
		if (streq(mount->destination, "/tmp")) {
			add_attributes(mount, MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
			cap_like(planner->arena, mount, &tmp);
		}
		FOR_EACH_IN_TABLE(file, engine_files)
			if (mount->bind && streq(mount->destination, *file))
				add_attributes(mount, MOUNT_ATTR_RDONLY);
	}
	spec->mounts = mounts;
	spec->root_readonly = true;
}

int plan_root(const struct planner *planner)
{
	if (planner->profile->root == PROFILE_ROOT_BUNDLE)
		return 0;
	if (planner->profile->root == PROFILE_ROOT_READONLY)
		plan_readonly_root(planner);
	return plan_overlay(planner);
}

void plan_landlock(const struct planner *planner)
{
	struct arena *arena = planner->arena;
	const struct spec *spec = &planner->plan->spec;
	struct landlock_plan *landlock = &planner->plan->landlock;
	if (planner->profile->landlock == PROFILE_LANDLOCK_OFF || planner->host->landlock_abi < LANDLOCK_ABI_MIN)
		return;

	landlock->abi = planner->host->landlock_abi;
	if (planner->profile->landlock == PROFILE_LANDLOCK_ROOT || !spec->root_readonly) {
		*LIST_PUSH(arena, landlock->writable) = "/";
		return;
	}
	/* Devices can be written even on a read-only mount. */
	*LIST_PUSH(arena, landlock->writable) = "/dev";
	FOR_EACH(device, spec->devices)
		if (!path_within(device->path, "/dev"))
			*LIST_PUSH(arena, landlock->writable) = device->path;
	FOR_EACH(mount, spec->mounts)
		if (!plan_mount_is_readonly(mount) && !streq(mount->destination, "/dev"))
			*LIST_PUSH(arena, landlock->writable) = mount->destination;
}
