#include "sandbox/root.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "sandbox/channel.h"
#include "sandbox/mount_api.h"
#include "sandbox/overlay.h"

/* Where the kernel's file systems go. A link there would put them somewhere unmasked (CVE-2019-19921). */
static const char *const kernel_folders[] = { "proc", "sys", "dev" };

static int set_propagation_at(const char *path, unsigned long propagation, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "open %s", path);
	return mount_set_propagation(fd, propagation, err);
}

/* Nothing that we mount may show on the host, unless the config asked for a shared tree. Even then the root may not. */
static int isolate(const struct sandbox *sandbox, struct error *err)
{
	unsigned long wanted = sandbox->spec->root_propagation;
	if (!(wanted & MS_SHARED))
		return set_propagation_at("/", MS_REC | (wanted & MS_PRIVATE ? MS_PRIVATE : MS_SLAVE), err);

	char real[PATH_MAX];
	if (!realpath(sandbox->spec->root_path, real))
		return error_from_errno(err, "open %s", sandbox->spec->root_path);
	const char *path = real;
	int result;
	/* EINVAL: it is no mount point, so the mount that holds the root is further up. */
	while ((result = set_propagation_at(path, MS_PRIVATE, err)) == -EINVAL && !streq(path, "/"))
		path = path_parent(sandbox->arena, path);
	return result;
}

int root_open_image(const struct sandbox *sandbox, struct error *err)
{
	if (namespaces_has_own(&sandbox->namespaces, NAMESPACE_MOUNT) && isolate(sandbox, err) < 0)
		return error_wrap(err, "isolate the container's mounts");

	AUTO_CLOSE int image_fd = open(sandbox->spec->root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (image_fd < 0)
		return error_from_errno(err, "root.path: open %s", sandbox->spec->root_path);
	FOR_EACH_IN_TABLE(name, kernel_folders) {
		struct stat status;
		if (fstatat(image_fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode))
			return error_set(err, ENOTDIR,
			                 "/%s must be mounted on ordinary directory, and the image has a %s there",
			                 *name, S_ISLNK(status.st_mode) ? "link" : "file");
	}
	return fd_take(&image_fd);
}

int root_mount(struct sandbox *sandbox, int image_fd, struct error *err)
{
	if (sandbox->request.plan->overlay.backing == OVERLAY_NONE) {
		sandbox->root_fd = mount_clone(image_fd, "", true, err);
	} else {
		sandbox->root_fd = overlay_open_root(sandbox, image_fd, err);
		if (sandbox->root_fd < 0) {
			error_wrap(err, "put an overlay on %s", sandbox->spec->root_path);
			return error_hint(err, "`runberm check` shows what this host lacks");
		}
	}
	bool on_host = !namespaces_has_own(&sandbox->namespaces, NAMESPACE_MOUNT);
	/* It will not vanish with us, so the parent must have it before it is there. */
	if (on_host && sandbox->root_fd >= 0)
		TRY(channel_send(sandbox->channel_fd, MESSAGE_HOST_MOUNT, 0, sandbox->root_fd, err));
	if (sandbox->root_fd < 0 || mount_attach(sandbox->root_fd, image_fd, err) < 0)
		return error_wrap(err, "root.path: %s", sandbox->spec->root_path);
	/* In the host's namespace the bind shares with its source, where our mounts would show a second time. */
	return on_host ? mount_set_propagation(sandbox->root_fd, MS_REC | MS_SLAVE, err) : 0;
}

void root_unmount(int root_fd)
{
	/* Unmounting a shared bind would unmount what is beneath its source too. */
	struct error ignored;
	if (mount_set_propagation(root_fd, MS_REC | MS_PRIVATE, &ignored) < 0)
		return;
	/* Each call takes the topmost mount there, and the config may have put some over the root. */
	char path[sizeof(struct fd_path) + 2];
	snprintf(path, sizeof(path), "%s/.", fd_path(root_fd).text);
	while (mount_detach(path) == 0)
		continue;
}

static int pivot(const struct sandbox *sandbox, struct error *err)
{
	AUTO_CLOSE int old_root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* With the same folder twice, the old root ends up on top of the new one, and needs no mount point. */
	if (old_root_fd < 0 || fchdir(sandbox->root_fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0) {
		int result = error_from_errno(err, "switch to the container's root");
		return result == -EINVAL ? error_hint(err, "if the host runs from a ramdisk, use --no-pivot") : result;
	}
	/* Unmounting a shared tree would unmount the host's too. */
	if (sandbox->spec->root_propagation & MS_SHARED)
		TRY(mount_set_propagation(old_root_fd, MS_REC | MS_SLAVE, err));
	int result = fchdir(old_root_fd) < 0 ? -errno : mount_detach(".");
	return result < 0 ? error_from_code(err, -result, "drop the host's mounts") : 0;
}

static int list_host_kernel_mounts(const struct sandbox *sandbox, struct strings *out, struct error *err)
{
	char root[PATH_MAX];
	FILE *table = realpath(sandbox->spec->root_path, root) ? setmntent("/proc/self/mounts", "re") : NULL;
	if (!table)
		return error_from_errno(err, "list the host's mounts");
	for (const struct mntent *entry; (entry = getmntent(table));)
		if ((streq(entry->mnt_type, "proc") || streq(entry->mnt_type, "sysfs")) &&
		    !path_within(entry->mnt_dir, root))
			*LIST_PUSH(sandbox->arena, *out) = arena_strdup(sandbox->arena, entry->mnt_dir);
	endmntent(table);
	return 0;
}

/* While an unmasked proc or sysfs is anywhere in the namespace, a nested user namespace may mount one of its own. */
static int hide_host_kernel_mount(const char *path, struct error *err)
{
	int result = set_propagation_at(path, MS_REC | MS_SLAVE, err);
	if (result == -ENOENT || result == -EINVAL)
		return 0;
	TRY(result);
	if (mount_detach(path) == 0)
		return 0;
	/* A user namespace may not unmount what it inherited. */
	AUTO_CLOSE int target_fd = open(path, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int cover_fd = mount_new("tmpfs", "tmpfs", (struct strings){ 0 }, MOUNT_ATTR_RDONLY, err);
	if (cover_fd < 0 || mount_attach(cover_fd, target_fd, err) < 0)
		return error_wrap(err, "hide the host's %s", path);
	return 0;
}

static int move_over_host_root(const struct sandbox *sandbox, struct error *err)
{
	struct strings kernel_mounts = { 0 };
	TRY(list_host_kernel_mounts(sandbox, &kernel_mounts, err));
	FOR_EACH(path, kernel_mounts)
		TRY(hide_host_kernel_mount(*path, err));
	TRY(set_propagation_at("/", MS_SLAVE, err));
	AUTO_CLOSE int host_root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return mount_attach(sandbox->root_fd, host_root_fd, err);
}

int root_switch(const struct sandbox *sandbox, struct error *err)
{
	bool own_namespace = namespaces_has_own(&sandbox->namespaces, NAMESPACE_MOUNT);
	if (own_namespace && !sandbox->request.no_pivot) {
		TRY(pivot(sandbox, err));
	} else {
		if (own_namespace && move_over_host_root(sandbox, err) < 0)
			return error_wrap(err, "--no-pivot");
		if (fchdir(sandbox->root_fd) < 0 || chroot(".") < 0)
			return error_from_errno(err, "switch to the container's root");
	}
	return chdir("/") < 0 ? error_from_errno(err, "enter the container's root") : 0;
}

int root_set_propagation(const struct sandbox *sandbox, struct error *err)
{
	unsigned long propagation = sandbox->spec->root_propagation;
	/* A private tree was made so at the start; doing it again would undo what single mounts asked for. */
	if (propagation && !(propagation & MS_PRIVATE) && mount_set_propagation(sandbox->root_fd, propagation, err) < 0)
		return error_wrap(err, "linux.rootfsPropagation");
	return 0;
}
