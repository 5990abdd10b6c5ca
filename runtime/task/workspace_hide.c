/* On the start path: four system calls for each folder, and none for a file unless it is hidden. */
#include "task/workspace_hide.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/text.h"
#include "task/git_config.h"

#define DEPTH_MAX 256
#define GIT_CONFIG_MAX ((size_t)1024 * 1024)
#define ENTRIES_SIZE ((size_t)32 * 1024)

/* The names by which git knows a folder as its own, and those of the files in which it keeps settings. */
enum landmark {
	GIT_HEAD = 1 << 0,
	GIT_OBJECTS = 1 << 1,
	GIT_REFS = 1 << 2,
	GIT_CONFIG = 1 << 3,
};
#define GIT_FOLDER (GIT_HEAD | GIT_OBJECTS | GIT_REFS)

static const struct {
	const char *name;
	enum landmark landmark;
} landmarks[] = { { "HEAD", GIT_HEAD }, { "objects", GIT_OBJECTS }, { "refs", GIT_REFS }, { "config", GIT_CONFIG } };

struct folder {
	struct folder *parent;
	int fd;
	size_t path_size; /* with its slash; 0 at the top */
	unsigned depth;
	unsigned landmarks;
	bool planted;
};

struct walk {
	struct arena *arena;
	const struct patterns *hide;
	struct workspace *workspace;
	char *entries;
	struct text pending;  /* the names of subfolders yet to be walked, each with its NUL; a stack */
	LIST(ino_t) linked;   /* hidden files that have other names */
	size_t linked_sorted; /* how many of them an earlier walk found */
	char path[PATH_MAX];
};

/* A folder in the planted layer stands in for the one beneath it, so it takes that one's mode and time. */
static int plant_folder(struct walk *walk, struct folder *folder, struct error *err)
{
	if (!folder->parent || folder->planted)
		return 0;
	TRY(plant_folder(walk, folder->parent, err));
	const char *path = arena_copy(walk->arena, walk->path, folder->path_size - 1);
	struct stat status;
	if (fstat(folder->fd, &status) < 0)
		return error_from_errno(err, "examine %s", text_printable(walk->arena, path));
	*LIST_PUSH(walk->arena, walk->workspace->mount.planted) =
		(struct planted_file){ .path = path, .mode = status.st_mode, .modified = status.st_mtim };
	folder->planted = true;
	return 0;
}

/* Covers walk->path with `file`. */
static int cover(struct walk *walk, struct folder *folder, struct planted_file file, struct error *err)
{
	TRY(plant_folder(walk, folder, err));
	file.path = arena_strdup(walk->arena, walk->path);
	*LIST_PUSH(walk->arena, walk->workspace->mount.planted) = file;
	*LIST_PUSH(walk->arena, walk->workspace->hidden) = file.path;
	return 0;
}

static int hide(struct walk *walk, struct folder *folder, struct error *err)
{
	struct stat status;
	if (fstatat(folder->fd, walk->path + folder->path_size, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(status.st_mode) && status.st_nlink > 1)
		*LIST_PUSH(walk->arena, walk->linked) = status.st_ino;
	return cover(walk, folder, (struct planted_file){ .mode = S_IFCHR }, err);
}

static void set_name(struct walk *walk, const struct folder *folder, const char *name)
{
	memcpy(walk->path + folder->path_size, name, strlen(name) + 1);
}

static int clean_git_config(struct walk *walk, struct folder *folder, struct error *err)
{
	/* What cannot be cleaned is hidden. That includes a link that leaves the folder. */
	AUTO_CLOSE int fd = in_root_open_regular(folder->fd, walk->path + folder->path_size, err);
	struct stat status;
	struct bytes config;
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    file_read_fd(walk->arena, fd, walk->path, GIT_CONFIG_MAX, &config, err) < 0)
		return hide(walk, folder, err);

	struct bytes clean = git_config_clean(walk->arena, config);
	if (clean.size == config.size && memcmp(clean.data, config.data, clean.size) == 0)
		return 0;
	struct planted_file copy = { .mode = S_IFREG | (status.st_mode & 0777), .content = clean };
	copy.modified = status.st_mtim;
	return cover(walk, folder, copy, err);
}

static int compare_inodes(const void *a, const void *b)
{
	ino_t first = *(const ino_t *)a;
	ino_t second = *(const ino_t *)b;
	return (first > second) - (first < second);
}

static bool is_folder(int dir_fd, const struct dirent64 *entry)
{
	struct stat status;
	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dir_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

static bool is_other_name(const struct walk *walk, ino_t inode)
{
	return walk->linked_sorted > 0 &&
	       bsearch(&inode, walk->linked.items, walk->linked_sorted, sizeof(inode), compare_inodes);
}

static int visit(struct walk *walk, struct folder *folder, const struct dirent64 *entry, struct error *err)
{
	const char *name = entry->d_name;
	if (name[0] == '.' && (name[1] == '\0' || streq(name, "..")))
		return 0;
	if (strlen(name) > NAME_MAX)
		return error_set(err, ENAMETOOLONG, "it holds a name of more than %d bytes", NAME_MAX);
	set_name(walk, folder, name);
	bool subfolder = is_folder(folder->fd, entry);
	bool hidden =
		patterns_match(walk->hide, walk->path, subfolder) || (!subfolder && is_other_name(walk, entry->d_ino));

	/* A repository is still known as one when part of it is hidden. */
	FOR_EACH_IN_TABLE(row, landmarks)
		if (name[0] == row->name[0] && streq(name, row->name) &&
		    (row->landmark != GIT_CONFIG || (!hidden && !subfolder)))
			folder->landmarks |= row->landmark;
	if (hidden)
		return hide(walk, folder, err);
	if (subfolder)
		text_add_bytes(&walk->pending, name, strlen(name) + 1);
	else if (streq(name, "config.worktree") || streq(name, ".gitconfig"))
		return clean_git_config(walk, folder, err);
	return 0;
}

static int read_entries(struct walk *walk, struct folder *folder, struct error *err)
{
	for (ssize_t size; (size = getdents64(folder->fd, walk->entries, ENTRIES_SIZE)) != 0;) {
		if (size < 0 && errno == ENOENT)
			break;
		if (size < 0) {
			walk->path[folder->path_size] = '\0';
			return error_from_errno(err, "read ./%s", text_printable(walk->arena, walk->path));
		}
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(walk->entries + at);
			TRY(visit(walk, folder, entry, err));
			at += entry->d_reclen;
		}
	}
	return 0;
}

static int walk_folder(struct walk *walk, struct folder *folder, struct error *err);

/*
 * A folder that we cannot look through is hidden whole: the task could still open a file in it by name, or use its
 * capabilities on a folder of its own.
 */
static int descend(struct walk *walk, struct folder *folder, struct error *err)
{
	size_t size = strlen(walk->path);
	if (folder->depth == DEPTH_MAX || size + 1 + NAME_MAX >= PATH_MAX)
		return hide(walk, folder, err);
	AUTO_CLOSE int fd = open_resolving(folder->fd, walk->path + folder->path_size, O_RDONLY | O_DIRECTORY,
	                                   RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	if (fd == -EACCES || fd == -EPERM)
		return hide(walk, folder, err);
	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
		return 0;
	if (fd < 0)
		return error_from_code(err, -fd, "open %s", text_printable(walk->arena, walk->path));

	walk->path[size] = '/';
	struct folder child = { .parent = folder, .fd = fd, .path_size = size + 1, .depth = folder->depth + 1 };
	return walk_folder(walk, &child, err);
}

static int walk_folder(struct walk *walk, struct folder *folder, struct error *err)
{
	size_t first = walk->pending.size;
	TRY(read_entries(walk, folder, err));

	bool of_git = (folder->landmarks & GIT_FOLDER) == GIT_FOLDER;
	bool named_git = folder->parent && starts_with(walk->path + folder->parent->path_size, ".git/");
	if ((of_git || named_git) && folder->landmarks & GIT_CONFIG) {
		set_name(walk, folder, "config");
		TRY(clean_git_config(walk, folder, err));
	}

	for (size_t at = first; at < walk->pending.size; at += strlen(walk->pending.data + at) + 1) {
		const char *name = walk->pending.data + at;
		/* Git names these files itself, after hashes and branches. Hiding one would only break it. */
		if (of_git && (streq(name, "objects") || streq(name, "refs") || streq(name, "logs")))
			continue;
		set_name(walk, folder, name);
		TRY(descend(walk, folder, err));
	}
	walk->pending.size = first;
	return 0;
}

int workspace_hide(struct arena *arena, int root_fd, const struct patterns *hide, struct workspace *workspace,
                   struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct walk walk = {
		.arena = arena,
		.hide = hide,
		.workspace = workspace,
		.entries = arena_alloc(&scratch, ENTRIES_SIZE, 1),
		.pending = { .arena = &scratch },
	};
	TRY(walk_folder(&walk, &(struct folder){ .fd = root_fd }, err));
	if (walk.linked.count == 0)
		return 0;

	/* Rare enough to pay for a second walk: a hard link shows a hidden file under a name that nothing matches. */
	qsort(walk.linked.items, walk.linked.count, sizeof(ino_t), compare_inodes);
	walk.linked_sorted = walk.linked.count;
	workspace->hidden = (struct strings){ 0 };
	workspace->mount.planted = (struct planted_files){ 0 };
	if (lseek(root_fd, 0, SEEK_SET) < 0)
		return error_from_errno(err, "read it again");
	return walk_folder(&walk, &(struct folder){ .fd = root_fd }, err);
}
