#include "task/provenance.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/path.h"
#include "base/text.h"
#include "record/digest.h"

#define DEPTH_MAX 128
#define SCRIPTS_MAX 4

static const char *const script_endings[] = { ".sh", ".bash", ".py", ".js",  ".mjs", ".cjs",
	                                      ".ts", ".rb",   ".pl", ".php", ".lua" };

static int digest_entry(int dir_fd, const char *name, int flags, int depth, struct digest *out);

/* These return a bare negative errno. */
static int digest_folder(int fd, int depth, struct digest *out)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSEDIR DIR *folder = fd_open_directory(fd, ".");
	struct strings names = { 0 };
	for (struct dirent *entry; folder && (entry = fd_next_entry(folder));)
		*LIST_PUSH(&arena, names) = arena_strdup(&arena, entry->d_name);
	if (!folder || errno)
		return error_negative(-errno);
	text_sort(names);

	struct digester digester;
	digest_begin(&digester);
	FOR_EACH(name, names) {
		struct digest digest;
		int kind = digest_entry(fd, *name, AT_SYMLINK_NOFOLLOW, depth + 1, &digest);
		TRY(kind);
		const char *line = arena_printf(&arena, "%c %s %s", kind, digest.text, *name);
		digest_add(&digester, line, strlen(line) + 1);
	}
	*out = digest_finish(&digester);
	return 0;
}

/* Returns a letter for the entry's kind. What holds no data, such as a socket, has the digest of nothing. */
static int digest_entry(int dir_fd, const char *name, int flags, int depth, struct digest *out)
{
	struct stat status;
	if (fstatat(dir_fd, name, &status, flags) < 0)
		return error_negative(-errno);
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
		char target[PATH_MAX];
		ssize_t size = S_ISLNK(status.st_mode) ? readlinkat(dir_fd, name, target, sizeof(target)) : 0;
		*out = digest_bytes((struct bytes){ target, size > 0 ? (size_t)size : 0 });
		return S_ISLNK(status.st_mode) ? 'l' : '?';
	}
	if (depth > DEPTH_MAX)
		return -ELOOP;
	AUTO_CLOSE int fd =
		openat(dir_fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (flags ? O_NOFOLLOW : 0));
	if (fd < 0)
		return error_negative(-errno);
	TRY(S_ISDIR(status.st_mode) ? digest_folder(fd, depth, out) : digest_fd(fd, out));
	return S_ISDIR(status.st_mode) ? 'd' : status.st_mode & S_IXUSR ? 'x' : 'f';
}

int provenance_digest(struct arena *arena, const char *path, const char **out, struct error *err)
{
	struct digest digest;
	int result = digest_entry(AT_FDCWD, path, 0, 0, &digest);
	if (result < 0)
		return error_from_code(err, -result, "read %s", path);
	*out = arena_strdup(arena, digest.text);
	return 0;
}

static bool looks_like_script(const char *path, bool is_program)
{
	const char *ending = strrchr(path, '.');
	FOR_EACH_IN_TABLE(known, script_endings)
		if (ending && streq(ending, *known))
			return true;
	return is_program && strchr(path, '/');
}

static const char *read_script(struct arena *arena, const struct workspace *workspace, const char *path,
                               size_t size_max)
{
	FOR_EACH(hidden, workspace->hidden)
		if (path_within(path, arena_printf(arena, "/%s", *hidden)))
			return NULL;
	/* No link, since one could lead to a hidden file. */
	AUTO_CLOSE int root_fd = open(workspace->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int probe_fd = open_resolving(root_fd, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
	struct error ignored;
	AUTO_CLOSE int fd = probe_fd < 0 ? -1 : in_root_open_regular(root_fd, path, &ignored);
	if (fd < 0)
		return NULL;
	/* One byte over, so that the log can tell that it was cut. */
	char *text = arena_alloc(arena, size_max + 2, 1);
	ssize_t size = fd_read_full(fd, text, size_max + 1);
	return size > 0 && strlen(text) == (size_t)size ? text : NULL;
}

struct pairs provenance_scripts(struct arena *arena, const struct workspace *workspace, struct strings command,
                                size_t size_max)
{
	struct pairs scripts = { 0 };
	FOR_EACH(word, command) {
		if (scripts.count == SCRIPTS_MAX || !looks_like_script(*word, word == command.items))
			continue;
		const char *inside = path_absolute(arena, WORKSPACE_MOUNT_POINT, *word);
		if (!path_within(inside, WORKSPACE_MOUNT_POINT) || pairs_find(scripts, inside))
			continue;
		const char *text = read_script(arena, workspace, inside + strlen(WORKSPACE_MOUNT_POINT), size_max);
		if (text)
			*LIST_PUSH(arena, scripts) = (struct pair){ inside, text };
	}
	return scripts;
}
