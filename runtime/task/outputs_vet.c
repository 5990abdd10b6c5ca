#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/path.h"
#include "base/text.h"
#include "task/outputs_changes.h"

#define LINK_STEPS_MAX 128
#define LEADS_OUT "a link that leads out of the workspace"

bool changes_is_hidden(const struct changes *changes, const char *path)
{
	return text_sorted_contain(changes->hidden, path);
}

/* Windows drops dots and spaces at the end, has short names and streams, and takes a backslash for a slash. */
bool changes_is_git_name(const char *name)
{
	static const char *const spellings[] = { ".git", "git~1" };
	FOR_EACH_IN_TABLE(spelling, spellings) {
		for (const char *at = name; (at = strcasestr(at, *spelling)); at++) {
			const char *rest = at + strlen(*spelling);
			if ((at == name || at[-1] == '\\') && strchr("\\:", rest[strspn(rest, ". ")]))
				return true;
		}
	}
	return false;
}

const char *changes_read_link(struct arena *arena, int dir_fd, const char *path)
{
	AUTO_CLOSE int fd = open_resolving(dir_fd, path, O_PATH | O_NOFOLLOW, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	char target[PATH_MAX];
	ssize_t size = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof(target));
	return size < 0 ? NULL : arena_copy(arena, target, (size_t)size);
}

struct trail {
	const struct changes *changes;
	struct arena *arena;
	unsigned steps;
};

/*
 * Follows `target` from `folder`. Once the patch is applied, a name on the way may be the task's link, the host's, or
 * neither, so the way must be harmless in all three cases.
 */
static const char *follow(struct trail *trail, const char *folder, const char *target)
{
	if (target[0] == '/')
		return LEADS_OUT;
	struct arena *arena = trail->arena;
	const int sides[] = { trail->changes->upper_fd, trail->changes->host_fd };
	while (*(target += strspn(target, "/"))) {
		const char *name = arena_copy(arena, target, strcspn(target, "/"));
		target += strlen(name);
		if (++trail->steps > LINK_STEPS_MAX)
			return "a link that loops, or has too long a way";
		const char *path = path_clean(arena, outputs_join(arena, folder, name));
		if (streq(path, ".."))
			return LEADS_OUT;
		if (changes_is_git_name(name) || changes_is_hidden(trail->changes, path))
			return "a link to a hidden file, or to git's own";

		const char *followed = "";
		FOR_EACH_IN_TABLE(side, sides) {
			const char *next = changes_read_link(arena, *side, path);
			if (!next || streq(next, followed))
				continue;
			const char *why = follow(trail, folder, arena_printf(arena, "%s%s", next, target));
			if (why)
				return why;
			followed = next;
		}
		folder = path;
	}
	return NULL;
}

const char *changes_vet_link(const struct changes *changes, const char *path)
{
	/* Also under any of its short names. */
	if (strcasestr(path, ".gitmodules") || fnmatch("*~[1-9]*", path, 0) == 0)
		return "a link with a name that git refuses";
	AUTO_ARENA struct arena arena = { 0 };
	const char *target = changes_read_link(&arena, changes->upper_fd, path);
	if (!target)
		return "it cannot be read";
	return follow(&(struct trail){ changes, &arena, 0 }, path_parent(&arena, path), target);
}
