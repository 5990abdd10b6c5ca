#include "sandbox/cgroup_files.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"

/* cgroup.procs with as many pids as a kernel can have. */
#define CGROUP_FILE_MAX ((size_t)64 * 1024 * 1024)
#define EVENTS_FILE_MAX 1024

bool cgroup_has_controller(const char *controllers, const char *name)
{
	size_t size = strlen(name);
	for (const char *item = controllers;;) {
		const char *end = strchrnul(item, ',');
		if ((size_t)(end - item) == size && memcmp(item, name, size) == 0)
			return true;
		if (*end == '\0')
			return false;
		item = end + 1;
	}
}

const char *cgroup_folder(const struct cgroup *cgroup, const char *controller)
{
	FOR_EACH(hierarchy, cgroup->hierarchies)
		if (cgroup_has_controller(hierarchy->controllers, controller))
			return hierarchy->path;
	return NULL;
}

bool cgroup_is_unified(const struct cgroup *cgroup)
{
	return cgroup->hierarchies.count == 1 && cgroup_folder(cgroup, CGROUP_V2);
}

const char *cgroup_controller_folder(const struct cgroup *cgroup, const char *controller)
{
	return cgroup_folder(cgroup, cgroup_is_unified(cgroup) ? CGROUP_V2 : controller);
}

int cgroup_get(struct arena *arena, const char *folder, const char *file, const char **out, struct error *err)
{
	if (!folder)
		return error_set(err, ENOENT, "no cgroup has %s", file);
	struct bytes content;
	TRY(file_read(arena, AT_FDCWD, arena_printf(arena, "%s/%s", folder, file), CGROUP_FILE_MAX, &content, err));
	if (content.size > 0 && content.data[content.size - 1] == '\n')
		content.size--;
	*out = arena_copy(arena, content.data, content.size);
	return 0;
}

const char *cgroup_peek(struct arena *arena, const char *folder, const char *file)
{
	struct error ignored;
	const char *text;
	return cgroup_get(arena, folder, file, &text, &ignored) < 0 ? "" : text;
}

const char *cgroup_peek_again(struct arena *arena, int fd)
{
	char *text = arena_alloc(arena, EVENTS_FILE_MAX + 1, 1);
	return pread(fd, text, EVENTS_FILE_MAX, 0) < 0 ? NULL : text;
}

int cgroup_set(const char *folder, const char *file, const char *value, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	return file_set(AT_FDCWD, arena_printf(&arena, "%s/%s", folder, file), value, err);
}

int cgroup_open(const char *folder, const char *file, int flags, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = file ? arena_printf(&arena, "%s/%s", folder, file) : folder;
	int fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? error_from_errno(err, "open %s", path) : fd;
}

uint64_t cgroup_parse_number(const char *text)
{
	if (streq(text, "max"))
		return CGROUP_UNLIMITED;
	struct error ignored;
	uint64_t value;
	return number_parse_u64(text, UINT64_MAX, &value, &ignored) < 0 ? 0 : value;
}

struct cgroup_counters cgroup_parse_counters(struct arena *arena, const char *text)
{
	struct cgroup_counters counters = { 0 };
	struct strings lines = text_split(arena, text, "\n");
	FOR_EACH(line, lines) {
		struct strings words = text_split(arena, *line, " ");
		if (words.count == 2)
			*LIST_PUSH(arena, counters) =
				(struct cgroup_counter){ words.items[0], cgroup_parse_number(words.items[1]) };
	}
	return counters;
}

uint64_t cgroup_counter(struct cgroup_counters counters, const char *name)
{
	FOR_EACH(counter, counters)
		if (streq(counter->name, name))
			return counter->value;
	return 0;
}

uint64_t cgroup_peek_number(struct arena *arena, const char *folder, const char *file)
{
	return cgroup_parse_number(cgroup_peek(arena, folder, file));
}

uint64_t cgroup_peek_counter(struct arena *arena, const char *folder, const char *file, const char *name)
{
	return cgroup_counter(cgroup_parse_counters(arena, cgroup_peek(arena, folder, file)), name);
}

struct walk_step {
	const char *name;
	bool entered;
};

struct walk {
	struct arena *arena;
	const struct cgroup_visitor *visitor;
	int fd; /* of the folder that the walk is in */
	LIST(struct walk_step) steps;
	size_t depth; /* how many of the steps are in use */
};

static int walk_enter(struct walk *walk, struct error *err)
{
	if (walk->visitor->enter)
		TRY(walk->visitor->enter(walk->fd, walk->visitor->context, err));
	AUTO_CLOSEDIR DIR *directory = fd_open_directory(walk->fd, ".");
	if (!directory)
		return errno == ENOENT ? 0 : error_from_errno(err, "list a folder");
	for (struct dirent *entry; (entry = fd_next_entry(directory));) {
		if (entry->d_type != DT_DIR)
			continue;
		if (walk->depth == walk->steps.count)
			(void)LIST_PUSH(walk->arena, walk->steps);
		walk->steps.items[walk->depth++] =
			(struct walk_step){ arena_strdup(walk->arena, entry->d_name), false };
	}
	return errno == 0 || errno == ENOENT ? 0 : error_from_errno(err, "list a folder");
}

static int walk_move(struct walk *walk, const char *name, struct error *err)
{
	int fd = openat(walk->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "open %s", name);
	fd_close(&walk->fd);
	walk->fd = fd;
	return 0;
}

/*
 * With one descriptor and no recursion, since a workload may nest cgroups as deep as it likes.
 * ".." is safe to follow: a cgroup cannot be moved to another parent.
 */
static int walk_all(struct walk *walk, struct error *err)
{
	TRY(walk_enter(walk, err));
	while (walk->depth > 0) {
		struct walk_step *step = &walk->steps.items[walk->depth - 1];
		if (step->entered) {
			TRY(walk_move(walk, "..", err));
			if (walk->visitor->leave)
				walk->visitor->leave(walk->fd, step->name);
			walk->depth--;
			continue;
		}
		int result = walk_move(walk, step->name, err);
		if (result == -ENOENT) {
			walk->depth--;
			continue;
		}
		TRY(result);
		step->entered = true;
		TRY(walk_enter(walk, err));
	}
	return 0;
}

int cgroup_walk(const char *folder, const struct cgroup_visitor *visitor, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct walk walk = { .arena = &arena, .visitor = visitor };
	walk.fd = cgroup_open(folder, NULL, O_PATH | O_DIRECTORY, err);
	if (walk.fd < 0)
		return walk.fd == -ENOENT ? 0 : walk.fd;
	int result = walk_all(&walk, err);
	fd_close(&walk.fd);
	return result < 0 ? error_wrap(err, "cgroup %s", folder) : 0;
}

struct collector {
	struct arena *arena;
	struct pid_list *list;
};

static int collect(int folder_fd, void *context, struct error *err)
{
	struct collector *collector = context;
	AUTO_ARENA struct arena scratch = { 0 };
	struct bytes content;
	int result = file_read(&scratch, folder_fd, "cgroup.procs", CGROUP_FILE_MAX, &content, err);
	/* It was removed meanwhile; or it is threaded, and the domain above it lists its processes. */
	if (result == -ENOENT || result == -ENODEV || result == -EOPNOTSUPP)
		return 0;
	TRY(result);

	struct strings lines = text_split(&scratch, content.data, "\n");
	FOR_EACH(line, lines) {
		uint64_t pid;
		TRY(number_parse_u64(*line, INT_MAX, &pid, err));
		*LIST_PUSH(collector->arena, *collector->list) = (pid_t)pid;
	}
	return 0;
}

int cgroup_collect_processes(struct arena *arena, const char *folder, struct pid_list *list, struct error *err)
{
	struct collector collector = { arena, list };
	return cgroup_walk(folder, &(struct cgroup_visitor){ .enter = collect, .context = &collector }, err);
}
