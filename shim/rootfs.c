#include "shim/rootfs.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/idmap.h"
#include "sandbox/mount_api.h"
#include "sandbox/procfs.h"

#define LOWER_KEY "lowerdir="

struct layer {
	struct arena *arena;
	const char *root;
	const char *target; /* within the root */
	struct spec_mount mount;
	int namespace_fd; /* carries the mount's id maps, or -1 */
};

/* "CONTAINER:HOST:SIZE,..." */
static int parse_maps(struct arena *arena, const char *text, struct id_maps *maps, struct error *err)
{
	struct strings ranges = text_split(arena, text, ",");
	FOR_EACH(range, ranges) {
		struct strings numbers = text_split(arena, *range, ":");
		if (numbers.count != 3)
			return error_set(err, EINVAL, "id map \"%.64s\": expected CONTAINER:HOST:SIZE", *range);
		struct id_map *map = LIST_PUSH(arena, *maps);
		TRY(number_parse_id(numbers.items[0], &map->container_id, err));
		TRY(number_parse_id(numbers.items[1], &map->host_id, err));
		TRY(number_parse_id(numbers.items[2], &map->size, err));
	}
	return 0;
}

static int read_options(struct arena *arena, const Pb__Mount *given, struct spec_mount *mount, struct error *err)
{
	struct strings options = { 0 };
	for (size_t index = 0; index < given->n_options; index++) {
		const char *option = given->options[index];
		if (starts_with(option, "uidmap=") || starts_with(option, "gidmap="))
			TRY(parse_maps(arena, strchr(option, '=') + 1,
			               option[0] == 'u' ? &mount->uid_maps : &mount->gid_maps, err));
		else
			*LIST_PUSH(arena, options) = option;
	}
	mount->type = given->type;
	mount->source = given->source;
	TRY(spec_mount_apply_options(arena, options, mount, err));
	mount->bind |= streq(given->type, "bind");
	return 0;
}

/* By name each time, so that it leads to whatever was mounted there last. */
static int open_target(const struct layer *layer, struct error *err)
{
	AUTO_CLOSE int root_fd = open(layer->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root_fd < 0)
		return error_from_errno(err, "open %s", layer->root);
	return *layer->target ? in_root_open(root_fd, layer->target, O_PATH, err) : fd_take(&root_fd);
}

/* Returns the new mount. */
static int bind_at_target(const struct layer *layer, const char *source, bool recursive, struct error *err)
{
	AUTO_CLOSE int tree_fd = mount_clone(AT_FDCWD, source, recursive, err);
	TRY(tree_fd);
	if (layer->namespace_fd >= 0)
		TRY(mount_set_idmap(tree_fd, layer->namespace_fd, recursive, err));
	/* As a peer of its source, it would pass on to there what is mounted on it. */
	TRY(mount_set_propagation(tree_fd, MS_SLAVE | MS_REC, err));
	AUTO_CLOSE int target_fd = open_target(layer, err);
	TRY(target_fd);
	TRY(mount_attach(tree_fd, target_fd, err));
	return fd_take(&tree_fd);
}

/*
 * Names an overlay's layers from the folder that holds them all, and goes there: the options must fit in a page. With
 * id maps, it goes to a mapped view of that folder instead, which the overlay then covers.
 */
static int enter_layers(const struct layer *layer, const char **option, struct error *err)
{
	struct arena *arena = layer->arena;
	struct strings folders = text_split(arena, *option + strlen(LOWER_KEY), ":");
	const char *common = NULL;
	FOR_EACH(folder, folders) {
		if (**folder != '/')
			return error_set(err, EINVAL, "the layer \"%.200s\" is not an absolute path", *folder);
		*folder = path_clean(arena, *folder);
		common = common ? common : path_parent(arena, *folder);
		while (!path_within(*folder, common))
			common = path_parent(arena, common);
	}
	if (!common)
		return error_set(err, EINVAL, "the overlay has no layers");
	FOR_EACH(folder, folders) {
		const char *rest = *folder + strlen(common);
		*folder = !*rest ? "." : rest + (*rest == '/');
	}
	*option = arena_printf(arena, LOWER_KEY "%s", text_join(arena, folders, ":"));

	AUTO_CLOSE int view_fd = -1;
	if (layer->namespace_fd >= 0)
		TRY(view_fd = bind_at_target(layer, common, false, err));
	if ((view_fd >= 0 ? fchdir(view_fd) : chdir(common)) < 0)
		return error_from_errno(err, "enter %s", common);
	return 0;
}

static int mount_file_system(const struct layer *layer, struct error *err)
{
	const struct spec_mount *mount = &layer->mount;
	size_t page = (size_t)getpagesize();
	bool overlay = streq(mount->type, "overlay");
	if (layer->namespace_fd >= 0 && !overlay)
		return error_set(err, ENOTSUP, "only an overlay or a bind can have id maps");
	if (overlay && (layer->namespace_fd >= 0 || strlen(text_join(layer->arena, mount->data, ",")) >= page))
		FOR_EACH(option, mount->data)
			if (starts_with(*option, LOWER_KEY))
				TRY(enter_layers(layer, option, err));

	const char *data = text_join(layer->arena, mount->data, ",");
	/* The kernel would cut them off in silence. */
	if (strlen(data) >= page)
		return error_set(err, E2BIG, "the options are longer than the limit of %zu bytes; use fewer layers",
		                 page - 1);
	AUTO_CLOSE int target_fd = open_target(layer, err);
	TRY(target_fd);
	unsigned long flags = mount->attributes.set & MOUNT_ATTR_RDONLY ? MS_RDONLY : 0;
	if (syscall(SYS_mount, mount->source, fd_path(target_fd).text, mount->type, flags, data) < 0)
		return error_from_errno(err, "set up the file system");
	return open_target(layer, err);
}

static int mount_layer(struct arena *arena, const char *root, const Pb__Mount *given, struct error *err)
{
	struct layer layer = { .arena = arena, .root = root, .target = given->target };
	const struct spec_mount *mount = &layer.mount;
	TRY(read_options(arena, given, &layer.mount, err));
	AUTO_CLOSE int namespace_fd = -1;
	if (mount->uid_maps.count > 0 || mount->gid_maps.count > 0) {
		AUTO_CLOSE int proc_fd = procfs_open(err);
		TRY(proc_fd);
		TRY(namespace_fd = idmap_make_namespace(proc_fd, mount->uid_maps, mount->gid_maps, err));
	}
	layer.namespace_fd = namespace_fd;

	AUTO_CLOSE int mount_fd = mount->bind ? bind_at_target(&layer, mount->source, mount->recursive, err)
	                                      : mount_file_system(&layer, err);
	TRY(mount_fd);
	/* A restriction of a bind's source stays: "rw" there only means that none is added. */
	struct mount_attributes added = { mount->attributes.set, mount->attributes.clear & MOUNT_ATTR__ATIME };
	if (added.set || added.clear)
		TRY(mount_change(mount_fd, added, false, err));
	FOR_EACH(propagation, mount->propagation)
		TRY(mount_set_propagation(mount_fd, *propagation, err));
	return 0;
}

int rootfs_mount(struct arena *arena, const char *bundle, Pb__Mount *const *mounts, size_t count, struct error *err)
{
	if (count == 0)
		return 0;
	const char *root = arena_printf(arena, "%s/rootfs", bundle);
	TRY(file_make_directories(AT_FDCWD, root, 0711, err));
	for (size_t index = 0; index < count; index++)
		if (mount_layer(arena, root, mounts[index], err) < 0)
			return error_wrap(err, "mount the %.32s rootfs at %s", mounts[index]->type, root);
	/* The supervisor is forked from here, and must keep no mount busy. */
	return chdir("/") < 0 ? error_from_errno(err, "enter /") : 0;
}

int rootfs_unmount(const char *bundle, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *root = arena_printf(&arena, "%s/rootfs", bundle);
	int result;
	do
		result = mount_detach(root);
	while (result == 0);
	return result == -EINVAL || result == -ENOENT ? 0 : error_from_code(err, -result, "unmount %s", root);
}
