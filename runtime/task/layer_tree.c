#include "task/layer_tree.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/path.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
#define WHITEOUT_DEPTH_MAX 256
#define NOBODY 65534

/* A name in a folder. The folder is known by its inode, since links give it many paths. */
struct place {
	int folder_fd;
	ino_t folder;
	const char *name;
};

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	return a->folder != b->folder ? (a->folder < b->folder ? -1 : 1) : strcmp(a->name, b->name);
}

static bool is_own(const struct tree *tree, const struct place *place)
{
	return tfind(place, &tree->own, compare_places) != NULL;
}

static int note_own(struct tree *tree, const struct place *place, struct error *err)
{
	struct place *kept = ARENA_NEW(&tree->arena, struct place);
	*kept = (struct place){ -1, place->folder, arena_strdup(&tree->arena, place->name) };
	return tsearch(kept, &tree->own, compare_places) ? 0 : error_from_code(err, ENOMEM, "note the entry");
}

static void leave_to_arena(void *place)
{
	(void)place;
}

void tree_free(struct tree *tree)
{
	tdestroy(tree->own, leave_to_arena);
	arena_free(&tree->arena);
}

static int identify_folder(struct place *place, struct error *err)
{
	struct stat status;
	if (fstat(place->folder_fd, &status) < 0)
		return error_from_errno(err, "look at its folder");
	place->folder = status.st_ino;
	return 0;
}

int tree_spend_bytes(uint64_t *left, uint64_t bytes, struct error *err)
{
	if (bytes > *left)
		return error_set(err, EFBIG, "the image unpacks to more than %d GiB; use --rootfs for a root so large",
		                 LAYER_GIB_MAX);
	*left -= bytes;
	return 0;
}

static int spend_entries(struct tree *tree, uint64_t count, struct error *err)
{
	if (count > tree->left.entries)
		return error_set(err, EFBIG, "the image has more than %d entries; use --rootfs for a root so large",
		                 LAYER_ENTRIES_MAX);
	tree->left.entries -= count;
	return 0;
}

static int remove_lower(struct tree *tree, const struct place *place, unsigned depth, struct error *err);

/* Empties a folder of all that the layers below put there. Once is enough, which keeps the work linear. */
static int make_opaque(struct tree *tree, int dir_fd, const char *name, unsigned depth, struct error *err)
{
	if (depth > WHITEOUT_DEPTH_MAX)
		return error_set(err, ELOOP, "it hides folders that are more than %d deep", WHITEOUT_DEPTH_MAX);
	AUTO_CLOSEDIR DIR *folder = fd_open_directory(dir_fd, name);
	if (!folder)
		return error_from_errno(err, "open %s", name);
	struct place place = { .folder_fd = dirfd(folder), .name = OPAQUE };
	TRY(identify_folder(&place, err));
	if (is_own(tree, &place))
		return 0;
	TRY(note_own(tree, &place, err));
	for (struct dirent *entry; (entry = fd_next_entry(folder));) {
		place.name = entry->d_name;
		TRY(remove_lower(tree, &place, depth + 1, err));
	}
	return errno ? error_from_errno(err, "read %s", name) : 0;
}

/* A whiteout hides only what lies below its layer, wherever in the layer it comes. */
static int remove_lower(struct tree *tree, const struct place *place, unsigned depth, struct error *err)
{
	struct stat status;
	if (fstatat(place->folder_fd, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : error_from_errno(err, "look at %s", place->name);
	bool is_folder = S_ISDIR(status.st_mode);
	if (is_folder)
		TRY(make_opaque(tree, place->folder_fd, place->name, depth, err));
	/* A folder that is not empty now holds something of this layer's. */
	if (is_own(tree, place) || unlinkat(place->folder_fd, place->name, is_folder ? AT_REMOVEDIR : 0) == 0 ||
	    errno == ENOTEMPTY)
		return 0;
	return error_from_errno(err, "remove %s", place->name);
}

static int apply_whiteout(struct tree *tree, const char *parent, const char *name, struct error *err)
{
	const char *hidden = name + strlen(WHITEOUT);
	if (!*hidden || streq(hidden, ".") || streq(hidden, ".."))
		return error_set(err, EBADMSG, "this whiteout names no file");
	AUTO_CLOSE int folder_fd = in_root_open(tree->root_fd, parent, O_PATH | O_DIRECTORY, err);
	if (folder_fd < 0)
		return folder_fd == -ENOENT || folder_fd == -ENOTDIR ? 0 : folder_fd;
	if (streq(name, OPAQUE))
		return make_opaque(tree, folder_fd, ".", 0, err);
	struct place place = { .folder_fd = folder_fd, .name = hidden };
	TRY(identify_folder(&place, err));
	return remove_lower(tree, &place, 0, err);
}

/* Folders that the layer left out count against its entries: as many as there can have been. */
static int make_parent(struct tree *tree, const char *parent, struct error *err)
{
	struct in_root_trail trail;
	AUTO_CLOSE int fd = in_root_make(tree->root_fd, parent, IN_ROOT_DIRECTORY, &trail, err);
	if (fd < 0)
		return fd;
	if (trail.created) {
		uint64_t depth = trail.through_link ? PATH_MAX / 2 : 0;
		for (const char *at = parent; *at; at++)
			depth += *at == '/';
		TRY(spend_entries(tree, depth, err));
	}
	return fd_take(&fd);
}

/* An id that a task does not have becomes nobody's. */
static int set_owner(const struct tree *tree, const struct place *place, const struct tree_entry *entry,
                     struct error *err)
{
	uid_t uid = entry->uid < TASK_IDS ? (uid_t)entry->uid : NOBODY;
	gid_t gid = entry->gid < TASK_IDS ? (gid_t)entry->gid : NOBODY;
	if (tree->keep_owners && fchownat(place->folder_fd, place->name, uid, gid, AT_SYMLINK_NOFOLLOW) < 0)
		return error_from_errno(err, "set the owner");
	return 0;
}

/* Other namespaces grant rights, and these names would steer the overlay that the tree is mounted under. */
static bool attribute_is_harmless(const char *name)
{
	return name && starts_with(name, "user.") && !starts_with(name, "user.overlay.") &&
	       !starts_with(name, "user.fuseoverlayfs.");
}

static int set_attributes(int fd, const struct tree_entry *entry, struct error *err)
{
	FOR_EACH(attribute, entry->attributes)
		if (attribute_is_harmless(attribute->name) &&
		    fsetxattr(fd, attribute->name, attribute->value, attribute->size, 0) < 0 && errno != ENOTSUP)
			return error_from_errno(err, "set %s", attribute->name);
	return 0;
}

/* The owner goes first, since changing it clears the setuid bit. */
static int set_metadata(const struct tree *tree, const struct place *place, const struct tree_entry *entry,
                        struct error *err)
{
	TRY(set_owner(tree, place, entry, err));
	if (!S_ISLNK(entry->mode) && fchmodat(place->folder_fd, place->name, entry->mode & ALLPERMS, 0) < 0)
		return error_from_errno(err, "set the mode");
	const struct timespec times[] = { entry->modified, entry->modified };
	if (utimensat(place->folder_fd, place->name, times, AT_SYMLINK_NOFOLLOW) < 0)
		return error_from_errno(err, "set the time");
	return 0;
}

static int make_folder(struct tree *tree, const struct place *place, const struct tree_entry *entry, struct error *err)
{
	struct stat status;
	if (fstatat(place->folder_fd, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode)) {
		TRY(file_remove_tree(place->folder_fd, place->name, err));
		if (mkdirat(place->folder_fd, place->name, 0700) < 0)
			return error_from_errno(err, "make the folder");
	}
	/* The path may be long, and is kept. */
	TRY(spend_entries(tree, strlen(entry->path) / NAME_MAX, err));
	*LIST_PUSH(&tree->arena, tree->folders) =
		(struct dated_folder){ arena_strdup(&tree->arena, entry->path), entry->modified };
	if (entry->attributes.count == 0)
		return 0;
	AUTO_CLOSE int fd = openat(place->folder_fd, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? error_from_errno(err, "open the folder") : set_attributes(fd, entry, err);
}

static int make_file(struct tree *tree, const struct place *place, const struct tree_entry *entry, struct error *err)
{
	TRY(tree_spend_bytes(&tree->left.bytes, entry->size, err));
	AUTO_CLOSE int fd = openat(place->folder_fd, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_from_errno(err, "create");
	TRY(entry->copy_content(entry->context, fd, entry->size, err));
	return set_attributes(fd, entry, err);
}

static int make_hard_link(struct tree *tree, const struct place *place, const char *target, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = path_absolute(&arena, "/", target);
	AUTO_CLOSE int folder_fd = in_root_open(tree->root_fd, path_parent(&arena, path), O_PATH | O_DIRECTORY, err);
	if (folder_fd < 0)
		return error_wrap(err, "link to %s", target);
	struct place source = { .folder_fd = folder_fd, .name = path_name(path) };
	TRY(identify_folder(&source, err));
	if (compare_places(&source, place) == 0)
		return 0;

	TRY(file_remove_tree(place->folder_fd, place->name, err));
	/* A name of this layer's that is not there was a device. */
	if (linkat(folder_fd, source.name, place->folder_fd, place->name, 0) == 0 ||
	    (errno == ENOENT && is_own(tree, &source)))
		return 0;
	return error_from_errno(err, "link to %s", target);
}

/* What was there is removed and never written to: it may be a link, or share its content with another name. */
static int make(struct tree *tree, const struct place *place, const struct tree_entry *entry, struct error *err)
{
	if (entry->hard_link)
		return make_hard_link(tree, place, entry->hard_link, err);
	if (!S_ISDIR(entry->mode))
		TRY(file_remove_tree(place->folder_fd, place->name, err));

	switch (entry->mode & S_IFMT) {
	case S_IFDIR:
		TRY(make_folder(tree, place, entry, err));
		break;
	case S_IFREG:
		TRY(make_file(tree, place, entry, err));
		break;
	case S_IFLNK:
		if (symlinkat(entry->symbolic_link ? entry->symbolic_link : "", place->folder_fd, place->name) < 0)
			return error_from_errno(err, "make the link");
		break;
	case S_IFIFO:
		if (mkfifoat(place->folder_fd, place->name, 0600) < 0)
			return error_from_errno(err, "make the FIFO");
		break;
	default: /* a device: a task gets its own */
		return 0;
	}
	return set_metadata(tree, place, entry, err);
}

static int apply(struct tree *tree, const struct tree_entry *given, struct error *err)
{
	TRY(spend_entries(tree, 1, err));
	if (strlen(given->path) >= PATH_MAX)
		return error_set(err, ENAMETOOLONG, "the name is too long");
	AUTO_ARENA struct arena arena = { 0 };
	struct tree_entry entry = *given;
	entry.path = path_absolute(&arena, "/", given->path);
	const char *parent = path_parent(&arena, entry.path);
	const char *name = path_name(entry.path);

	/* AUFS left folders of its own in old layers. */
	if (strstr(parent, "/" WHITEOUT))
		return 0;
	if (starts_with(name, WHITEOUT))
		return apply_whiteout(tree, parent, name, err);
	if (!*name && (entry.hard_link || !S_ISDIR(entry.mode)))
		return error_set(err, EBADMSG, "the root must be a folder");

	AUTO_CLOSE int folder_fd = make_parent(tree, parent, err);
	if (folder_fd < 0)
		return folder_fd;
	struct place place = { .folder_fd = folder_fd, .name = *name ? name : "." };
	TRY(identify_folder(&place, err));
	TRY(make(tree, &place, &entry, err));
	return note_own(tree, &place, err);
}

int tree_apply(struct tree *tree, const struct tree_entry *entry, struct error *err)
{
	return apply(tree, entry, err) < 0 ? error_wrap(err, "%.200s", entry->path) : 0;
}

void tree_date_folders(const struct tree *tree)
{
	FOR_EACH(folder, tree->folders) {
		/* A later entry may have replaced it. */
		AUTO_CLOSE int fd = open_resolving(tree->root_fd, folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW,
		                                   RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
		const struct timespec times[] = { folder->modified, folder->modified };
		if (fd >= 0)
			futimens(fd, times);
	}
}
