#include "sandbox/devices.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/path.h"
#include "sandbox/mount_api.h"

static const struct link {
	const char *name;
	const char *target;
} links[] = {
	{ "ptmx", "pts/ptmx" },          { "fd", "/proc/self/fd" },       { "stdin", "/proc/self/fd/0" },
	{ "stdout", "/proc/self/fd/1" }, { "stderr", "/proc/self/fd/2" },
};

static bool is_bound(const struct spec *spec, const char *destination)
{
	bool bound = false;
	FOR_EACH(mount, spec->mounts)
		if (!mount->remount && streq(mount->destination, destination))
			bound = mount->bind;
	return bound;
}

static bool is_device(int fd, const struct spec_device *device)
{
	struct stat status;
	return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == device->type &&
	       (device->type == S_IFIFO || status.st_rdev == makedev(device->major, device->minor));
}

static int open_entry(int parent_fd, const char *name, struct error *err)
{
	int fd = open_resolving(parent_fd, name, O_PATH, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	return fd < 0 ? error_from_code(err, -fd, "open what is there already") : fd;
}

/* The host's node, found by the same path or else by its numbers, and checked to be that device. */
static int clone_host_device(struct arena *arena, const struct spec_device *device, struct error *err)
{
	const char *by_number = arena_printf(arena, "/dev/%s/%u:%u", device->type == S_IFBLK ? "block" : "char",
	                                     device->major, device->minor);
	const char *const candidates[] = { device->path, by_number };
	FOR_EACH_IN_TABLE(path, candidates) {
		AUTO_CLOSE int fd = open(*path, O_PATH | O_CLOEXEC);
		if (fd >= 0 && is_device(fd, device))
			return mount_clone(fd, "", false, err);
	}
	return error_set(err, ENODEV, "a user namespace cannot make devices, and the host has no node for %u:%u there",
	                 device->major, device->minor);
}

static int bind_device(struct arena *arena, const struct spec_device *device, int parent_fd, struct error *err)
{
	AUTO_CLOSE int mount_fd = clone_host_device(arena, device, err);
	TRY(mount_fd);
	if (mknodat(parent_fd, path_name(device->path), S_IFREG | 0644, 0) < 0 && errno != EEXIST)
		return error_from_errno(err, "make a mount point");
	AUTO_CLOSE int target_fd = open_entry(parent_fd, path_name(device->path), err);
	TRY(target_fd);
	return mount_attach(mount_fd, target_fd, err);
}

static int make_device(const struct spec *spec, const struct spec_device *device, int parent_fd, struct error *err)
{
	const char *name = path_name(device->path);
	if (mknodat(parent_fd, name, device->type | device->mode, makedev(device->major, device->minor)) == 0) {
		if ((device->uid != 0 || device->gid != 0) &&
		    fchownat(parent_fd, name, device->uid, device->gid, AT_SYMLINK_NOFOLLOW) < 0)
			return error_from_errno(err, "set the owner");
		return 0;
	}
	if (errno != EEXIST)
		return error_from_errno(err, "make the node");

	AUTO_CLOSE int fd = open_entry(parent_fd, name, err);
	TRY(fd);
	if (!is_device(fd, device) && !is_bound(spec, device->path))
		return error_set(err, EEXIST, "something else is there already");
	return 0;
}

static int create_device(const struct sandbox *sandbox, const struct spec_device *device, int dev_fd, struct error *err)
{
	const char *parent = path_parent(sandbox->arena, device->path);
	AUTO_CLOSE int other_fd = -1;
	if (!streq(parent, "/dev"))
		TRY(other_fd = in_root_make(sandbox->root_fd, parent, IN_ROOT_DIRECTORY, NULL, err));
	int parent_fd = other_fd >= 0 ? other_fd : dev_fd;

	if (!sandbox->request.plan->bind_devices || device->type == S_IFIFO)
		return make_device(sandbox->spec, device, parent_fd, err);
	return is_bound(sandbox->spec, device->path) ? 0 : bind_device(sandbox->arena, device, parent_fd, err);
}

int devices_create(const struct sandbox *sandbox, struct error *err)
{
	/* Nothing is ever made through a /dev that is a link (CVE-2026-41579). */
	struct in_root_trail trail;
	AUTO_CLOSE int dev_fd = in_root_make(sandbox->root_fd, "/dev", IN_ROOT_DIRECTORY, &trail, err);
	TRY(dev_fd);
	if (trail.through_link)
		return error_set(err, ELOOP, "the image's /dev is a link");
	bool foreign = is_bound(sandbox->spec, "/dev");

	FOR_EACH(device, sandbox->spec->devices)
		if (!(foreign && path_within(device->path, "/dev")) && create_device(sandbox, device, dev_fd, err) < 0)
			return error_wrap(err, "device %s", device->path);
	FOR_EACH_IN_TABLE(link, links)
		if (!foreign && symlinkat(link->target, dev_fd, link->name) < 0 && errno != EEXIST)
			return error_from_errno(err, "link /dev/%s", link->name);
	return 0;
}
