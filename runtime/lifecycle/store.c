#include "lifecycle/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "lifecycle/state.h"

#define STATE_FILE "state.json"
#define ID_MAX 255
#define ID_ALPHABET "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

static bool is_id(const char *id)
{
	size_t size = strspn(id, ID_ALPHABET);
	return size > 0 && size <= ID_MAX && id[size] == '\0' && !streq(id, ".") && !streq(id, "..");
}

int store_check_id(const char *id, struct error *err)
{
	if (!is_id(id))
		return error_set(err, EINVAL, "invalid container ID \"%.80s\": use 1 to %d letters, digits and _+-.",
		                 id, ID_MAX);
	return 0;
}

static const char *folder_of(const struct container *container)
{
	return arena_printf(container->arena, "%s/%s", container->runtime->root, container->id);
}

static int does_not_exist(const struct container *container, struct error *err)
{
	return error_set(err, ENOENT, "container does not exist: %s", container->id);
}

int store_peek(struct container *container, struct error *err)
{
	TRY(store_check_id(container->id, err));
	const char *folder = folder_of(container);
	container->dir_fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (container->dir_fd < 0)
		return errno == ENOENT ? does_not_exist(container, err) : error_from_errno(err, "open %s", folder);
	return 0;
}

int store_find(struct container *container, struct error *err)
{
	TRY(store_peek(container, err));
	struct stat folder;
	if (fstat(container->dir_fd, &folder) < 0)
		return error_from_errno(err, "examine %s", folder_of(container));
	/* Its owner chooses which hooks we run, which processes we kill, and who answers its sockets. */
	if (folder.st_uid != geteuid())
		return error_set(err, EPERM, "%s belongs to another user; act as that one, as with `sudo -u '#%u'`",
		                 folder_of(container), folder.st_uid);
	if (folder.st_mode & (S_IWGRP | S_IWOTH))
		return error_set(err, EPERM, "%s is open to other users, so its state cannot be trusted",
		                 folder_of(container));
	return 0;
}

int store_claim(struct container *container, struct error *err)
{
	TRY(store_check_id(container->id, err));
	const char *folder = folder_of(container);
	int made = mkdir(folder, 0700);
	if (made < 0 && errno == ENOENT) {
		TRY(file_make_directories(AT_FDCWD, container->runtime->root, 0700, err));
		made = mkdir(folder, 0700);
	}
	if (made < 0 && errno == EEXIST)
		return error_set(err, EEXIST, "container with given ID already exists: %s", container->id);
	if (made < 0)
		return error_from_errno(err, "make folder %s", folder);

	int result = store_find(container, err);
	if (result < 0)
		rmdir(folder);
	return result < 0 ? result : store_lock(container, err);
}

int store_lock(const struct container *container, struct error *err)
{
	struct stat held;
	if (TEMP_FAILURE_RETRY(flock(container->dir_fd, LOCK_EX)) < 0 || fstat(container->dir_fd, &held) < 0)
		return error_from_errno(err, "lock %s", folder_of(container));
	/* By now the name may be free, or another container's. */
	struct stat named;
	if (stat(folder_of(container), &named) < 0 || named.st_ino != held.st_ino)
		return does_not_exist(container, err);
	return 0;
}

void store_unlock(const struct container *container)
{
	flock(container->dir_fd, LOCK_UN);
}

bool store_is_locked(const struct container *container)
{
	AUTO_CLOSE int fd = openat(container->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

int store_remove(const struct container *container, struct error *err)
{
	const char *folder = folder_of(container);
	unlinkat(container->dir_fd, STATE_FILE, 0);
	unlinkat(container->dir_fd, STORE_CONFIG, 0);
	return rmdir(folder) == 0 ? 0 : file_remove_tree(AT_FDCWD, folder, err);
}

const char *store_seccomp_cache(struct arena *arena, const struct runtime *runtime)
{
	return arena_printf(arena, "%s/@seccomp", runtime->root);
}

int store_save(const struct container *container, struct error *err)
{
	if (file_replace(container->dir_fd, STATE_FILE, state_encode(container), 0600, err) < 0)
		return error_wrap(err, "%s", folder_of(container));
	return 0;
}

int store_load(struct container *container, struct error *err)
{
	struct bytes text;
	int result = file_read(container->arena, container->dir_fd, STATE_FILE, INPUT_FILE_MAX, &text, err);
	if (result == -ENOENT)
		return does_not_exist(container, err);
	if (result < 0 || state_decode(container, text, err) < 0)
		return error_wrap(err, "%s/" STATE_FILE, folder_of(container));
	return 0;
}

int container_list(struct arena *arena, const struct runtime *runtime, struct strings *ids, struct error *err)
{
	struct strings found = { 0 };
	AUTO_CLOSEDIR DIR *root = opendir(runtime->root);
	if (!root && errno != ENOENT)
		return error_from_errno(err, "open %s", runtime->root);
	for (struct dirent *entry; root && (entry = fd_next_entry(root));)
		if (is_id(entry->d_name) && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
			*LIST_PUSH(arena, found) = arena_strdup(arena, entry->d_name);
	text_sort(found);
	*ids = found;
	return 0;
}
