#include "sandbox/mounts.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/path.h"
#include "sandbox/bind_source.h"
#include "sandbox/copy_up.h"
#include "sandbox/mount_api.h"
#include "sandbox/overlay.h"

#define HOST_CGROUP_ROOT "/sys/fs/cgroup"
/* A user namespace cannot lift these from a mount that it inherited. */
#define LOCKABLE_FLAGS (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

/* SELinux labels these itself, and refuses a context option. */
static const char *const unlabelled_types[] = { "proc", "sysfs", "cgroup", "cgroup2", "mqueue" };

/* One planned mount on its way in. */
struct attachment {
	struct sandbox *sandbox;
	const struct spec_mount *mount;
	struct late_readonly *late;
	int target_fd;
	bool target_is_new;
	int mount_fd;
};

static bool is_at(const struct attachment *at, int fd, const char *path)
{
	struct error ignored;
	AUTO_CLOSE int other_fd = in_root_open(at->sandbox->root_fd, path, O_PATH, &ignored);
	return other_fd >= 0 && mount_same_place(fd, other_fd);
}

/* The plan vetted the destination as it was written; a link in the image must not lead anywhere worse. */
static int check_link_target(const struct attachment *at, int fd, struct error *err)
{
	if (spec_mount_is(at->mount, "proc") || spec_mount_is(at->mount, "sysfs"))
		return error_set(err, ELOOP, "%s must be mounted on ordinary directory, not a link", at->mount->type);
	struct statfs status;
	if (fstatfs(fd, &status) < 0 || status.f_type == PROC_SUPER_MAGIC)
		return error_set(err, ELOOP, "a link in the image leads into /proc");
	bool in_sys = status.f_type == SYSFS_MAGIC || status.f_type == CGROUP_SUPER_MAGIC ||
	              status.f_type == CGROUP2_SUPER_MAGIC;
	if (in_sys && !path_within(at->mount->destination, "/sys"))
		return error_set(err, ELOOP, "a link in the image leads into /sys");
	if (mount_same_place(fd, at->sandbox->root_fd))
		return error_set(err, ELOOP, "a link in the image leads to the root");
	/* A volume there would get the device nodes. */
	if (is_at(at, fd, "/dev"))
		return error_set(err, ELOOP, "a link in the image leads to /dev");
	return 0;
}

/* Resolved once and used by descriptor: a path could be swapped for a link in between (CVE-2021-30465). */
static int open_target(struct attachment *at, enum in_root_kind kind, struct error *err)
{
	struct in_root_trail trail;
	at->target_fd = in_root_make(at->sandbox->root_fd, at->mount->destination, kind, &trail, err);
	TRY(at->target_fd);
	at->target_is_new = trail.created;
	return trail.through_link ? check_link_target(at, at->target_fd, err) : 0;
}

static int shed_flags(const struct spec_mount *mount, int mount_fd, struct error *err)
{
	/* Only those that it has: before Linux 5.14, even to clear nosymfollow is an error. */
	uint64_t present;
	TRY(mount_restrictions(mount_fd, &present, err));
	struct mount_attributes shed = { .clear = present & ~mount->attributes.set };
	int result = mount_change(mount_fd, shed, false, err);
	shed.clear &= ~(uint64_t)LOCKABLE_FLAGS;
	return result == -EPERM ? mount_change(mount_fd, shed, false, err) : result;
}

static int change_attributes(const struct spec_mount *mount, int mount_fd, struct error *err)
{
	if (mount->sheds_flags)
		TRY(shed_flags(mount, mount_fd, err));
	TRY(mount_change(mount_fd, mount->attributes, false, err));
	return mount_change(mount_fd, mount->recursive_attributes, true, err);
}

/*
 * A recursive bind of a folder above the image would bring along what we have mounted so far: a second /proc, which no
 * mask covers. The kernel leaves an unbindable mount out, with all that is on it.
 */
static int open_source(const struct sandbox *sandbox, const struct spec_mount *mount, struct error *err)
{
	enum overlay_backing backing = sandbox->request.plan->overlay.backing;
	if (!mount->recursive || backing == OVERLAY_NONE)
		return bind_source_open(sandbox, mount, err);

	int lowest_fd = backing == OVERLAY_DIRECTORY ? sandbox->root_fd : sandbox->backing_fd;
	TRY(mount_set_propagation(lowest_fd, MS_UNBINDABLE, err));
	AUTO_CLOSE int source_fd = bind_source_open(sandbox, mount, err);
	TRY(mount_set_propagation(lowest_fd, MS_PRIVATE, err));
	/* EINVAL: the source is on that very mount, inside the root. */
	return source_fd == -EINVAL ? bind_source_open(sandbox, mount, err) : fd_take(&source_fd);
}

static int attach_bind(struct attachment *at, struct error *err)
{
	at->mount_fd = open_source(at->sandbox, at->mount, err);
	TRY(at->mount_fd);
	struct stat source;
	if (fstat(at->mount_fd, &source) < 0)
		return error_from_errno(err, "examine %s", at->mount->source);
	if (at->mount->copy_on_write) {
		AUTO_CLOSE int source_fd = fd_take(&at->mount_fd);
		TRY(at->mount_fd = overlay_open_bind(at->sandbox, at->mount, source_fd, err));
	}
	TRY(change_attributes(at->mount, at->mount_fd, err));
	TRY(open_target(at, S_ISDIR(source.st_mode) ? IN_ROOT_DIRECTORY : IN_ROOT_FILE, err));

	int result = mount_attach(at->mount_fd, at->target_fd, err);
	struct stat target;
	if (result < 0 && fstat(at->target_fd, &target) == 0 && S_ISDIR(target.st_mode) != S_ISDIR(source.st_mode))
		return error_set(err, ENOTDIR, "one is a folder and the other is not a directory");
	return result;
}

static int remount(struct attachment *at, struct error *err)
{
	int root_fd = at->sandbox->root_fd;
	at->mount_fd = open_resolving(root_fd, at->mount->destination, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
	if (at->mount_fd < 0) {
		TRY(at->mount_fd = in_root_open(root_fd, at->mount->destination, O_PATH, err));
		TRY(check_link_target(at, at->mount_fd, err));
	}
	if (!at->mount->bind && at->mount->data.count > 0)
		TRY(mount_reconfigure(at->mount_fd, at->mount->data, err));
	return change_attributes(at->mount, at->mount_fd, err);
}

static int keep_for_later(struct attachment *at, struct error *err)
{
	int fd = fcntl(at->mount_fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_from_errno(err, "keep the mount open");
	*LIST_PUSH(at->sandbox->arena, *at->late) = fd;
	return 0;
}

static int attach_tmpfs(struct attachment *at, struct strings data, struct error *err)
{
	const struct spec_mount *mount = at->mount;
	struct arena *arena = at->sandbox->arena;
	struct stat covered;
	if (fstat(at->target_fd, &covered) < 0)
		return error_from_errno(err, "examine the mount point");
	if (!at->target_is_new && !strings_have_prefix(data, "mode="))
		*LIST_PUSH(arena, data) = arena_printf(arena, "mode=%o", covered.st_mode & 07777);

	uint64_t attributes = mount->attributes.set | mount->recursive_attributes.set;
	at->mount_fd = mount_new("tmpfs", mount->source, data, attributes & ~(uint64_t)MOUNT_ATTR_RDONLY, err);
	TRY(at->mount_fd);
	/* Filled while nothing else can reach it (CVE-2026-47766). */
	int filled = sandbox_fill(at->sandbox, false, mount->destination, at->mount_fd, err);
	TRY(filled);
	if (mount->copy_up && !at->target_is_new && !filled) {
		TRY(copy_up(at->target_fd, at->mount_fd, err));
		uid_t uid = strings_have_prefix(data, "uid=") ? (uid_t)-1 : covered.st_uid;
		gid_t gid = strings_have_prefix(data, "gid=") ? (gid_t)-1 : covered.st_gid;
		if (fchownat(at->mount_fd, "", uid, gid, AT_EMPTY_PATH) < 0 && errno != EINVAL)
			return error_from_errno(err, "copy the folder's owner");
	}
	TRY(mount_attach(at->mount_fd, at->target_fd, err));
	return attributes & MOUNT_ATTR_RDONLY ? keep_for_later(at, err) : 0;
}

/* An overlay of many layers has options that only mount(2) takes, and that call returns no descriptor. */
static int attach_with_long_options(struct attachment *at, struct strings data, struct error *err)
{
	const struct spec_mount *mount = at->mount;
	TRY(mount_with_long_options(mount->type, mount->source, text_join(at->sandbox->arena, data, ","),
	                            mount->attributes.set | mount->recursive_attributes.set, at->target_fd, err));
	at->mount_fd = in_root_open(at->sandbox->root_fd, mount->destination, O_PATH, err);
	TRY(at->mount_fd);
	return change_attributes(mount, at->mount_fd, err);
}

static int attach_file_system(struct attachment *at, struct error *err)
{
	const struct spec_mount *mount = at->mount;
	struct strings data = mount->data;
	LIST_CLONE(at->sandbox->arena, data);
	if (!strings_contain((struct strings){ (const char **)unlabelled_types, COUNT_OF(unlabelled_types) },
	                     mount->type))
		lsm_add_mount_label(at->sandbox->arena, &at->sandbox->labels, &data);
	if (spec_mount_is(mount, "tmpfs"))
		return attach_tmpfs(at, data, err);

	FOR_EACH(option, data)
		if (strlen(*option) > MOUNT_VALUE_MAX)
			return attach_with_long_options(at, data, err);

	uint64_t attributes = mount->attributes.set | mount->recursive_attributes.set;
	if (attributes & MOUNT_ATTR_RDONLY)
		*LIST_PUSH(at->sandbox->arena, data) = "ro";
	at->mount_fd = mount_new(mount->type, mount->source, data, attributes, err);
	if (at->mount_fd == -EPERM && spec_mount_is(mount, "sysfs"))
		return error_hint(err, "in a user namespace, sysfs needs a network namespace of that user namespace");
	TRY(at->mount_fd);
	if (spec_mount_is(mount, "mqueue"))
		TRY(lsm_label_mount(&at->sandbox->labels, at->mount_fd, err));
	return mount_attach(at->mount_fd, at->target_fd, err);
}

/*
 * Without a cgroup namespace the host's mount is bound: a new cgroup2 mount from the initial namespace would reset the
 * hierarchy's options for the whole machine.
 */
static int attach_unified_cgroup(struct attachment *at, struct error *err)
{
	if (namespaces_has_own(&at->sandbox->namespaces, NAMESPACE_CGROUP))
		at->mount_fd = mount_new("cgroup2", at->mount->source, (struct strings){ 0 }, 0, err);
	else
		at->mount_fd =
			mount_clone(AT_FDCWD, cgroup_host_is_unified() ? HOST_CGROUP_ROOT : HOST_CGROUP_ROOT "/unified",
		                    false, err);
	TRY(at->mount_fd);
	uint64_t wanted = at->mount->attributes.set | at->mount->recursive_attributes.set;
	TRY(mount_change(at->mount_fd, (struct mount_attributes){ .set = wanted & ~(uint64_t)MOUNT_ATTR__ATIME }, false,
	                 err));
	return mount_attach(at->mount_fd, at->target_fd, err);
}

static int attach_hierarchy(struct attachment *at, const struct cgroup_hierarchy *hierarchy, uint64_t restrictions,
                            struct error *err)
{
	const char *name = path_name(hierarchy->mount);
	if (mkdirat(at->mount_fd, name, 0755) < 0)
		return error_from_errno(err, "make %s", name);
	AUTO_CLOSE int target_fd = in_root_open(at->mount_fd, name, O_PATH | O_DIRECTORY, err);
	TRY(target_fd);
	AUTO_CLOSE int mount_fd = mount_clone(AT_FDCWD, hierarchy->path, false, err);
	TRY(mount_fd);
	TRY(mount_change(mount_fd, (struct mount_attributes){ .set = restrictions }, false, err));
	TRY(mount_attach(mount_fd, target_fd, err));

	/* "cpu,cpuacct" is also known as "cpu" and as "cpuacct". */
	struct strings aliases = text_split(at->sandbox->arena, name, ",");
	FOR_EACH(alias, aliases)
		if (aliases.count > 1 && symlinkat(name, at->mount_fd, *alias) < 0)
			return error_from_errno(err, "link %s", *alias);
	return 0;
}

static bool names_hierarchy(const struct attachment *at, const struct cgroup_hierarchy *hierarchy)
{
	struct strings controllers = text_split(at->sandbox->arena, hierarchy->controllers, ",");
	FOR_EACH(controller, controllers)
		if (strings_contain(at->mount->data, *controller))
			return true;
	return false;
}

/* On v1 the container sees its own cgroup, and nothing above it, in each hierarchy or in those that the options name.
 */
static int attach_cgroup_hierarchies(struct attachment *at, struct error *err)
{
	uint64_t restrictions = (at->mount->attributes.set | at->mount->recursive_attributes.set) & LOCKABLE_FLAGS;
	struct strings data = { 0 };
	*LIST_PUSH(at->sandbox->arena, data) = "mode=755";
	lsm_add_mount_label(at->sandbox->arena, &at->sandbox->labels, &data);
	at->mount_fd = mount_new("tmpfs", "tmpfs", data, restrictions & ~(uint64_t)MOUNT_ATTR_RDONLY, err);
	TRY(at->mount_fd);
	TRY(mount_attach(at->mount_fd, at->target_fd, err));
	bool chosen = false;
	FOR_EACH(hierarchy, at->sandbox->request.cgroup->hierarchies)
		chosen |= names_hierarchy(at, hierarchy);
	FOR_EACH(hierarchy, at->sandbox->request.cgroup->hierarchies)
		if (!chosen || names_hierarchy(at, hierarchy))
			TRY(attach_hierarchy(at, hierarchy, restrictions, err));
	return restrictions & MOUNT_ATTR_RDONLY ? keep_for_later(at, err) : 0;
}

static int attach_by_kind(struct attachment *at, struct error *err)
{
	if (at->mount->remount)
		return remount(at, err);
	if (at->mount->bind)
		return attach_bind(at, err);
	TRY(open_target(at, IN_ROOT_DIRECTORY, err));
	if (spec_mount_is(at->mount, "cgroup2") || (spec_mount_is(at->mount, "cgroup") && cgroup_host_is_unified()))
		return attach_unified_cgroup(at, err);
	if (spec_mount_is(at->mount, "cgroup"))
		return attach_cgroup_hierarchies(at, err);
	return attach_file_system(at, err);
}

/* Only on the root's own mount, so that nothing of the host's is changed. */
static bool make_in_place(const struct attachment *at)
{
	struct error ignored;
	const char *folder = path_parent(at->sandbox->arena, at->mount->destination);
	const char *name = path_name(at->mount->destination);
	const char *existing = folder;
	AUTO_CLOSE int fd = -ENOENT;
	for (; fd == -ENOENT; existing = path_parent(at->sandbox->arena, existing))
		fd = open_resolving(at->sandbox->root_fd, existing, O_PATH | O_DIRECTORY,
		                    RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
	AUTO_CLOSE int folder_fd =
		fd < 0 ? fd : in_root_make(at->sandbox->root_fd, folder, IN_ROOT_DIRECTORY, NULL, &ignored);
	if (folder_fd < 0 || (unlinkat(folder_fd, name, 0) < 0 && errno != ENOENT))
		return false;
	const char *text = at->mount->text_instead;
	mode_t mode = at->mount->text_is_program ? 0555 : 0644;
	return text ? file_create(folder_fd, name, (struct bytes){ text, strlen(text) }, mode, &ignored) == 0
	            : symlinkat(at->mount->link_instead, folder_fd, name) == 0;
}

static int attach(struct attachment *at, struct error *err)
{
	if ((at->mount->link_instead || at->mount->text_instead) && (make_in_place(at) || at->mount->link_or_nothing))
		return 0;
	TRY(attach_by_kind(at, err));
	/* Only now: attaching beneath a shared mount changes propagation. */
	FOR_EACH(propagation, at->mount->propagation)
		TRY(mount_set_propagation(at->mount_fd, *propagation, err));
	if (streq(at->mount->destination, "/")) {
		fd_close(&at->sandbox->root_fd);
		at->sandbox->root_fd = fd_take(&at->mount_fd);
	}
	return 0;
}

int mounts_attach_all(struct sandbox *sandbox, struct late_readonly *late, struct error *err)
{
	FOR_EACH(mount, sandbox->spec->mounts) {
		struct attachment at = {
			.sandbox = sandbox, .mount = mount, .late = late, .target_fd = -1, .mount_fd = -1
		};
		int result = attach(&at, err);
		fd_close(&at.target_fd);
		fd_close(&at.mount_fd);
		if (result < 0)
			return error_wrap(err, "error mounting %s at %s", mount->bind ? mount->source : mount->type,
			                  mount->destination);
	}
	return 0;
}

int mounts_finish(const struct sandbox *sandbox, struct late_readonly *late, struct error *err)
{
	FOR_EACH(fd, *late) {
		if (mount_make_readonly(*fd, false, err) < 0)
			return error_wrap(err, "make a tmpfs read-only");
		fd_close(fd);
	}
	if (sandbox->spec->root_readonly && mount_make_readonly(sandbox->root_fd, false, err) < 0)
		return error_wrap(err, "root.readonly");
	return 0;
}
