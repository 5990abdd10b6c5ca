#include "task/workspace.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/mount_api.h"
#include "task/workspace_hide.h"

#define MOUNTS_NAMED 5
#define MOUNT_POINT_FIELD 4

static const char *const folders_of_homes[] = { "/home", "/var/home" };
static const long kernel_file_systems[] = {
	PROC_SUPER_MAGIC,   SYSFS_MAGIC,   CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,
	DEVPTS_SUPER_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC,      SECURITYFS_MAGIC,
};

static bool is_same(const struct stat *status, const char *path)
{
	struct stat other;
	return path && stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

const char *workspace_default(struct arena *arena)
{
	char path[PATH_MAX];
	struct stat status;
	if (!getcwd(path, sizeof(path)) || streq(path, "/") || streq(path, "/root") || stat(".", &status) < 0 ||
	    is_same(&status, getenv("HOME")))
		return NULL;
	FOR_EACH_IN_TABLE(homes, folders_of_homes)
		if (streq(path, *homes) || streq(path_parent(arena, path), *homes))
			return NULL;
	return arena_strdup(arena, path);
}

static void map_range(struct arena *arena, struct id_maps *maps, uint32_t first, uint32_t end)
{
	if (first < end)
		*LIST_PUSH(arena, *maps) = (struct id_map){ first, TASK_OTHER_IDS_BASE + first, end - first };
}

/*
 * The owner and root trade places, and everybody else keeps their number: an overlay copies up no file whose owner is
 * unmapped. Where the owner's number is beyond the task's, root takes the last one, which no account has.
 */
static struct id_maps maps_for_owner(struct arena *arena, uint32_t owner)
{
	struct id_maps maps = { 0 };
	uint32_t place = owner < TASK_IDS ? owner : TASK_IDS - 1;
	*LIST_PUSH(arena, maps) = (struct id_map){ owner, TASK_ROOT_HOST_ID, 1 };
	if (owner != 0)
		*LIST_PUSH(arena, maps) = (struct id_map){ 0, TASK_OTHER_IDS_BASE + place, 1 };
	map_range(arena, &maps, 1, place);
	map_range(arena, &maps, place + 1, TASK_IDS);
	return maps;
}

static void map_owner(struct arena *arena, const struct stat *status, struct spec_mount *mount)
{
	mount->idmap = mount->recursive ? MOUNT_IDMAP_RECURSIVE : MOUNT_IDMAP_TOP;
	/* With none given, a mount takes the maps of the task's own namespace, which are these for root's files. */
	if (status->st_uid == 0 && status->st_gid == 0)
		return;
	mount->uid_maps = maps_for_owner(arena, status->st_uid);
	mount->gid_maps = maps_for_owner(arena, status->st_gid);
}

int workspace_map_owner(struct arena *arena, const char *source, const struct task_ids *ids, struct spec_mount *mount,
                        struct error *err)
{
	if (!ids->privileged)
		return 0;
	struct stat status;
	if (stat(source, &status) < 0)
		return error_from_errno(err, "examine %s", source);
	map_owner(arena, &status, mount);
	return 0;
}

/* As the mount table spells it. */
static const char *escape_mount_point(struct arena *arena, const char *path)
{
	struct text text = { .arena = arena };
	for (; *path; path++)
		text_printf(&text, strchr(" \t\n\\", *path) ? "\\%03o" : "%c", *path);
	return text_string(&text);
}

int workspace_check_mounts(const char *path, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes table;
	TRY(file_read(&arena, AT_FDCWD, "/proc/self/mountinfo", 4 * INPUT_FILE_MAX, &table, err));
	const char *inside = arena_printf(&arena, "%s/", escape_mount_point(&arena, path));
	struct strings lines = text_split(&arena, table.data, "\n");
	struct strings named = { 0 };
	size_t count = 0;
	FOR_EACH(line, lines) {
		struct strings fields = text_split(&arena, *line, " ");
		const char *point = fields.count > MOUNT_POINT_FIELD ? fields.items[MOUNT_POINT_FIELD] : "";
		if (starts_with(point, inside) && count++ < MOUNTS_NAMED)
			*LIST_PUSH(&arena, named) = text_printable(&arena, point + strlen(inside));
	}
	if (count == 0)
		return 0;
	return error_set(err, EXDEV,
	                 "workspace %s has mounts inside it (%s%s), and the kernel cannot make such a folder "
	                 "copy-on-write; unmount them, or choose another folder with --workspace",
	                 text_printable(&arena, path), text_join(&arena, named, ", "),
	                 count > named.count ? arena_printf(&arena, " and %zu more", count - named.count) : "");
}

static int check_folder(int fd, const char *path, const struct stat *status, struct error *err)
{
	if (is_same(status, "/"))
		return error_set(err, EINVAL, "it would show the task the whole host; name a project's folder");
	struct statfs system;
	if (fstatfs(fd, &system) < 0)
		return error_from_errno(err, "examine it");
	bool of_kernel = streq(path, "/dev");
	FOR_EACH_IN_TABLE(type, kernel_file_systems)
		of_kernel |= system.f_type == *type;
	return of_kernel ? error_set(err, EINVAL, "it holds the kernel's files; name a project's folder") : 0;
}

int workspace_prepare(struct arena *arena, const char *path, struct strings hide, const struct task_ids *ids,
                      struct workspace *out, struct error *err)
{
	struct patterns patterns;
	TRY(patterns_compile(arena, hide, false, &patterns, err));

	char real[PATH_MAX];
	struct stat status;
	AUTO_CLOSE int fd = realpath(path, real) ? open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "workspace %s", path);
	if (check_folder(fd, real, &status, err) < 0)
		return error_wrap(err, "workspace %s", path);

	struct workspace workspace = { .path = arena_strdup(arena, real) };
	workspace.mount = (struct spec_mount){
		.destination = WORKSPACE_MOUNT_POINT,
		.source = workspace.path,
		.bind = true,
		.copy_on_write = true,
		.attributes.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
	};
	if (ids->privileged)
		map_owner(arena, &status, &workspace.mount);

	int result = workspace_hide(arena, fd, &patterns, &workspace, err);
	if (result == -EXDEV)
		TRY(workspace_check_mounts(real, err));
	if (result < 0)
		return error_wrap(err, "workspace %s", path);
	*out = workspace;
	return 0;
}
