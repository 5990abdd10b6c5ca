#include "sandbox/mount_api.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

/* <sys/mount.h> has these two, but clashes with <linux/mount.h> in some C libraries. */
#define UNMOUNT_DETACH 2
#define UNMOUNT_NOFOLLOW 8
#define STATVFS_NOSYMFOLLOW 0x2000

static const struct restriction {
	const char *name;
	uint64_t attribute;
	unsigned long statvfs_flag;
	unsigned long mount_flag;
} restrictions[] = {
	{ "ro", MOUNT_ATTR_RDONLY, ST_RDONLY, MS_RDONLY },
	{ "nosuid", MOUNT_ATTR_NOSUID, ST_NOSUID, MS_NOSUID },
	{ "nodev", MOUNT_ATTR_NODEV, ST_NODEV, MS_NODEV },
	{ "noexec", MOUNT_ATTR_NOEXEC, ST_NOEXEC, MS_NOEXEC },
	{ "nosymfollow", MOUNT_ATTR_NOSYMFOLLOW, STATVFS_NOSYMFOLLOW, MS_NOSYMFOLLOW },
};

int mount_restrictions(int fd, uint64_t *out, struct error *err)
{
	struct statvfs status;
	if (fstatvfs(fd, &status) < 0)
		return error_from_errno(err, "read the mount's flags");
	*out = 0;
	FOR_EACH_IN_TABLE(restriction, restrictions)
		if (status.f_flag & restriction->statvfs_flag)
			*out |= restriction->attribute;
	return 0;
}

static int verify(int mount_fd, uint64_t attributes, struct error *err)
{
	uint64_t present = 0;
	FOR_EACH_IN_TABLE(restriction, restrictions) {
		if (!(attributes & restriction->attribute))
			continue;
		if (!present)
			TRY(mount_restrictions(mount_fd, &present, err));
		if (!(present & restriction->attribute))
			return error_set(err, EIO, "the kernel did not apply \"%s\"", restriction->name);
	}
	return 0;
}

/* A file system explains its refusals in a log on the context descriptor. */
static int add_kernel_reason(int context_fd, struct error *err)
{
	char line[256];
	ssize_t size = read(context_fd, line, sizeof(line) - 1);
	if (size <= 2)
		return error_negative(-err->code);
	line[size] = '\0';
	return error_hint(err, "%.*s", (int)strcspn(line + 2, "\n"), line + 2);
}

static int configure(int context_fd, struct strings data, enum fsconfig_command command, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH(item, data) {
		char *key = arena_strdup(&arena, *item);
		char *value = strchr(key, '=');
		if (value) {
			*value++ = '\0';
			/* Quotes only shield commas from mount(2)'s parser, which is not in the way here. */
			size_t size = strlen(value);
			if (size >= 2 && value[0] == '"' && value[size - 1] == '"') {
				value[size - 1] = '\0';
				value++;
			}
		}
		if (syscall(SYS_fsconfig, context_fd, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value, 0) <
		    0) {
			error_from_errno(err, "option \"%s\"", *item);
			return add_kernel_reason(context_fd, err);
		}
	}
	if (syscall(SYS_fsconfig, context_fd, command, NULL, NULL, 0) < 0) {
		error_from_errno(err, "set up the file system");
		return add_kernel_reason(context_fd, err);
	}
	return 0;
}

int mount_new(const char *type, const char *source, struct strings data, uint64_t attributes, struct error *err)
{
	AUTO_CLOSE int context_fd = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
	if (context_fd < 0)
		return error_from_errno(err, "file system type \"%s\"", type);
	if (source && syscall(SYS_fsconfig, context_fd, FSCONFIG_SET_STRING, "source", source, 0) < 0)
		return error_from_errno(err, "source %s", source);
	TRY(configure(context_fd, data, FSCONFIG_CMD_CREATE, err));

	AUTO_CLOSE int mount_fd = (int)syscall(SYS_fsmount, context_fd, FSMOUNT_CLOEXEC, attributes);
	if (mount_fd < 0) {
		error_from_errno(err, "make a mount of %s", type);
		return add_kernel_reason(context_fd, err);
	}
	TRY(verify(mount_fd, attributes, err));
	return fd_take(&mount_fd);
}

int mount_clone(int dir_fd, const char *path, bool recursive, struct error *err)
{
	unsigned flags =
		OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | (recursive ? AT_RECURSIVE : 0) | (*path ? 0 : AT_EMPTY_PATH);
	int mount_fd = (int)syscall(SYS_open_tree, dir_fd, path, flags);
	if (mount_fd < 0)
		return error_from_errno(err, "bind%s%s", *path ? " " : "", path);
	return mount_fd;
}

int mount_attach(int mount_fd, int target_fd, struct error *err)
{
	if (syscall(SYS_move_mount, mount_fd, "", target_fd, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return error_from_errno(err, "attach the mount");
	return 0;
}

static int set_attributes(int mount_fd, struct mount_attr attributes, bool recursive)
{
	return (int)syscall(SYS_mount_setattr, mount_fd, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
	                    &attributes, sizeof(attributes));
}

int mount_change(int mount_fd, struct mount_attributes attributes, bool recursive, struct error *err)
{
	if (!attributes.set && !attributes.clear)
		return 0;
	struct mount_attr change = { .attr_set = attributes.set, .attr_clr = attributes.clear };
	if (set_attributes(mount_fd, change, recursive) < 0) {
		int result = error_from_errno(err, "set the mount's flags");
		return result == -EPERM ? error_hint(err, "a user namespace cannot lift the host's flags") : result;
	}
	return verify(mount_fd, attributes.set, err);
}

int mount_make_readonly(int mount_fd, bool recursive, struct error *err)
{
	return mount_change(mount_fd, (struct mount_attributes){ .set = MOUNT_ATTR_RDONLY }, recursive, err);
}

int mount_set_propagation(int mount_fd, unsigned long propagation, struct error *err)
{
	struct mount_attr change = { .propagation = propagation & ~(unsigned long)MS_REC };
	if (set_attributes(mount_fd, change, propagation & MS_REC) < 0)
		return error_from_errno(err, "set the mount's propagation");
	return 0;
}

int mount_set_idmap(int mount_fd, int user_namespace_fd, bool recursive, struct error *err)
{
	struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)user_namespace_fd };
	if (set_attributes(mount_fd, change, recursive) < 0) {
		error_from_errno(err, "map the mount's ids");
		return error_hint(err, "that takes root, and a file system with idmapped mounts");
	}
	return 0;
}

int mount_reconfigure(int mount_fd, struct strings data, struct error *err)
{
	AUTO_CLOSE int context_fd = (int)syscall(SYS_fspick, mount_fd, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
	if (context_fd < 0)
		return error_from_errno(err, "open the file system's options");
	return configure(context_fd, data, FSCONFIG_CMD_RECONFIGURE, err);
}

int mount_with_long_options(const char *type, const char *source, const char *options, uint64_t attributes,
                            int target_fd, struct error *err)
{
	/* The kernel would cut them off in silence. */
	if (strlen(options) >= (size_t)getpagesize())
		return error_set(err, E2BIG, "the options are longer than the limit of %d bytes", getpagesize() - 1);
	unsigned long flags = 0;
	FOR_EACH_IN_TABLE(restriction, restrictions)
		if (attributes & restriction->attribute)
			flags |= restriction->mount_flag;
	/* "." is still the descriptor: no name is looked up. */
	if (fchdir(target_fd) < 0 || syscall(SYS_mount, source, ".", type, flags, options) < 0)
		return error_from_errno(err, "set up the file system");
	return 0;
}

bool mount_same_place(int a_fd, int b_fd)
{
	struct statx a;
	struct statx b;
	return statx(a_fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &a) < 0 ||
	       statx(b_fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &b) < 0 ||
	       (a.stx_mnt_id == b.stx_mnt_id && a.stx_ino == b.stx_ino);
}

int mount_detach(const char *path)
{
	return syscall(SYS_umount2, path, UNMOUNT_DETACH | UNMOUNT_NOFOLLOW) < 0 ? error_negative(-errno) : 0;
}
