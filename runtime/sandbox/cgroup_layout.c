#include "sandbox/cgroup_layout.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "sandbox/cgroup_files.h"

#define MOUNTINFO_MAX ((size_t)256 * 1024 * 1024)

enum {
	MOUNTINFO_ROOT = 3,
	MOUNTINFO_TARGET = 4
}; /* fields before " - " */
enum {
	MOUNTINFO_TYPE = 0,
	MOUNTINFO_FIELDS_AFTER = 2
}; /* and after it; the options come last */

static bool is_file_system(const char *path, long magic)
{
	struct statfs status;
	return statfs(path, &status) == 0 && status.f_type == magic;
}

bool cgroup_host_is_unified(void)
{
	return is_file_system(CGROUP_ROOT, CGROUP2_SUPER_MAGIC);
}

struct cgroup_memberships cgroup_parse_memberships(struct arena *arena, const char *text)
{
	struct cgroup_memberships members = { 0 };
	struct strings lines = text_split(arena, text, "\n");
	FOR_EACH(line, lines) {
		const char *first = strchr(*line, ':');
		const char *second = first ? strchr(first + 1, ':') : NULL;
		if (!second || second[1] != '/')
			continue;
		*LIST_PUSH(arena, members) = (struct cgroup_membership){
			.controllers = arena_copy(arena, first + 1, (size_t)(second - first - 1)),
			.path = second + 1,
		};
	}
	return members;
}

int cgroup_read_memberships(struct arena *arena, const char *process, struct cgroup_memberships *out, struct error *err)
{
	struct bytes text;
	TRY(file_read(arena, AT_FDCWD, arena_printf(arena, "/proc/%s/cgroup", process), INPUT_FILE_MAX, &text, err));
	*out = cgroup_parse_memberships(arena, text.data);
	return 0;
}

/* mountinfo writes a space, a tab, a newline and a backslash as three octal digits. */
static const char *unescape(struct arena *arena, const char *field)
{
	char *plain = arena_strdup(arena, field);
	char *next = plain;
	for (const char *in = field; *in; in++) {
		if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
			*next++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*next++ = *in;
		}
	}
	*next = '\0';
	return plain;
}

/* The folder of the cgroup `path`, in a mount of the cgroup `root`. Either begins with "/.." outside our namespace. */
static const char *folder_in_mount(struct arena *arena, const char *mount, const char *root, const char *path)
{
	size_t size = streq(root, "/") ? 0 : strlen(root);
	if (strncmp(path, root, size) != 0 || (path[size] != '/' && path[size] != '\0'))
		return NULL;
	const char *rest = path + size;
	if (streq(rest, "/..") || starts_with(rest, "/../"))
		return NULL;
	const char *folder = path_clean(arena, arena_printf(arena, "%s%s", mount, rest));
	return path_within(folder, mount) ? folder : NULL;
}

static bool mounts_hierarchy(struct arena *arena, const char *description, const char *controllers)
{
	struct strings fields = text_split(arena, description, " ");
	if (fields.count < MOUNTINFO_FIELDS_AFTER)
		return false;
	if (streq(controllers, CGROUP_V2))
		return streq(fields.items[MOUNTINFO_TYPE], "cgroup2");
	/* A controller is in one hierarchy only, so the first one tells. */
	const char *first = arena_copy(arena, controllers, strcspn(controllers, ","));
	return streq(fields.items[MOUNTINFO_TYPE], "cgroup") &&
	       cgroup_has_controller(fields.items[fields.count - 1], first);
}

bool cgroup_find_mount(struct arena *arena, const char *mountinfo, const struct cgroup_membership *member,
                       struct cgroup_hierarchy *out)
{
	bool found = false;
	for (const char *line = mountinfo, *end; *line; line = *end ? end + 1 : end) {
		end = strchrnul(line, '\n');
		const char *dash = memmem(line, (size_t)(end - line), " - cgroup", strlen(" - cgroup"));
		if (!dash)
			continue;
		const char *description = arena_copy(arena, dash + 2, (size_t)(end - dash - 2));
		struct strings fields = text_split(arena, arena_copy(arena, line, (size_t)(dash - line)), " ");
		if (fields.count <= MOUNTINFO_TARGET || !mounts_hierarchy(arena, description, member->controllers))
			continue;

		const char *mount = path_clean(arena, unescape(arena, fields.items[MOUNTINFO_TARGET]));
		if (mount[0] != '/')
			continue;
		const char *root = unescape(arena, fields.items[MOUNTINFO_ROOT]);
		const char *folder = folder_in_mount(arena, mount, root, member->path);
		if (folder || !found)
			*out = (struct cgroup_hierarchy){ member->controllers, mount, folder };
		found = true;
		if (folder)
			break;
	}
	return found;
}

struct finder {
	struct arena *arena;
	bool unified;
	struct bytes mountinfo; /* read only where the usual layout does not hold: it can have thousands of lines */
	struct cgroup own;
};

static const char *usual_mount(const struct finder *finder, const char *controllers)
{
	if (finder->unified)
		return CGROUP_ROOT;
	if (streq(controllers, CGROUP_V2))
		return is_file_system(CGROUP_ROOT "/unified", CGROUP2_SUPER_MAGIC) ? CGROUP_ROOT "/unified" : NULL;
	const char *name = starts_with(controllers, "name=") ? controllers + strlen("name=") : controllers;
	const char *mount = arena_printf(finder->arena, CGROUP_ROOT "/%s", name);
	return is_file_system(mount, CGROUP_SUPER_MAGIC) ? mount : NULL;
}

static int find_hierarchy(struct finder *finder, const struct cgroup_membership *member, struct error *err)
{
	struct arena *arena = finder->arena;
	struct cgroup_hierarchy hierarchy = { member->controllers, usual_mount(finder, member->controllers), NULL };
	if (hierarchy.mount) {
		/* Inside a container, the mount may show only a part of the hierarchy. */
		hierarchy.path = folder_in_mount(arena, hierarchy.mount, "/", member->path);
		if (hierarchy.path && (streq(member->path, "/") || access(hierarchy.path, F_OK) == 0)) {
			*LIST_PUSH(arena, finder->own.hierarchies) = hierarchy;
			return 0;
		}
	} else if (streq(member->controllers, CGROUP_V2) && finder->own.hierarchies.count > 0) {
		/* Listed last, and for ever once anyone has mounted it. Elsewhere it does not make the host a hybrid.
		 */
		return 0;
	}

	if (!finder->mountinfo.data)
		TRY(file_read(arena, AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_MAX, &finder->mountinfo, err));
	if (!cgroup_find_mount(arena, finder->mountinfo.data, member, &hierarchy))
		return 0;
	/* mountinfo also lists mounts that others cover. */
	if (is_file_system(hierarchy.mount, *member->controllers ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC))
		*LIST_PUSH(arena, finder->own.hierarchies) = hierarchy;
	return 0;
}

int cgroup_find_own(struct arena *arena, struct cgroup *out, struct error *err)
{
	struct cgroup_memberships members;
	TRY(cgroup_read_memberships(arena, "self", &members, err));
	struct finder finder = { .arena = arena, .unified = cgroup_host_is_unified() };
	FOR_EACH(member, members)
		if (!finder.unified || streq(member->controllers, CGROUP_V2))
			TRY(find_hierarchy(&finder, member, err));
	*out = finder.own;
	return 0;
}
