#include "task/git_ignore.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "task/outputs_tree.h"
#include "task/pattern.h"

#define EXCLUDES_SETTING "core.excludesfile\n"

struct ignore_rules {
	const struct ignore_rules *weaker;
	struct patterns patterns;
	size_t base; /* where a path starts to be relative to the rules' folder */
};

struct repository {
	size_t base;
	const char *git_folder;    /* holds the index */
	const char *common_folder; /* holds what worktrees share */
	bool sha256;
	bool index_read;
	struct strings tracked; /* sorted */
};

static size_t base_of(const char *folder)
{
	return streq(folder, "/") ? 1 : strlen(folder) + 1;
}

/* NULL unless it is a regular file that we may read. Git too goes on without the others. */
static char *read_if_regular(struct arena *arena, const char *path, int flags)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC | flags);
	struct stat status;
	struct bytes content;
	struct error unused;
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    file_read(arena, AT_FDCWD, fd_path(fd).text, INPUT_FILE_MAX, &content, &unused) < 0)
		return NULL;
	return (char *)content.data;
}

/* The folder that the file `name` in `folder` points to, after `label`. */
static const char *read_pointer(struct arena *arena, const char *folder, const char *name, const char *label)
{
	char *content = read_if_regular(arena, path_absolute(arena, folder, name), 0);
	if (!content || !starts_with(content, label))
		return NULL;
	content[strcspn(content, "\r\n")] = '\0';
	const char *target = content + strlen(label);
	return target[0] == '/' ? target : outputs_join(arena, folder, target);
}

static const char *find_git_folder(struct arena *arena, const char *top)
{
	const char *folder = read_pointer(arena, top, ".git", "gitdir: ");
	if (!folder)
		folder = path_absolute(arena, top, ".git");
	return access(outputs_join(arena, folder, "HEAD"), F_OK) == 0 ? folder : NULL;
}

static void add_rules(struct arena *arena, struct ignore_scope *scope, const char *folder, const char *file, int flags)
{
	const char *content = file ? read_if_regular(arena, file, flags) : NULL;
	if (!content)
		return;
	struct ignore_rules *rules = ARENA_NEW(arena, struct ignore_rules);
	*rules = (struct ignore_rules){ scope->rules, patterns_of_ignore_file(arena, content), base_of(folder) };
	scope->rules = rules;
}

static const char *default_excludes(struct arena *arena)
{
	const char *config = getenv("XDG_CONFIG_HOME");
	const char *home = getenv("HOME");
	if (config && config[0])
		return outputs_join(arena, config, "git/ignore");
	return home ? outputs_join(arena, home, ".config/git/ignore") : NULL;
}

/* The one command that sees the repository's settings, and it only prints them. */
static int read_settings(const struct git *git, const char *git_folder, struct strings *out, struct error *err)
{
	static const char *const passed[] = { "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL" };
	struct arena *arena = git->arena;
	struct strings environment = { 0 };
	*LIST_PUSH(arena, environment) = arena_printf(arena, "GIT_DIR=%s", git_folder);
	*LIST_PUSH(arena, environment) = "GIT_CONFIG_NOSYSTEM=0";
	FOR_EACH_IN_TABLE(name, passed) {
		const char *value = getenv(*name);
		if (value)
			*LIST_PUSH(arena, environment) = arena_printf(arena, "%s=%s", *name, value);
	}
	return git_list(git, "config -z --list", environment, out, err);
}

/* A repository inside another starts afresh. */
static int enter_repository(const struct git *git, struct ignore_scope *scope, const char *top, const char *git_folder,
                            struct error *err)
{
	struct arena *arena = git->arena;
	struct strings settings;
	if (read_settings(git, git_folder, &settings, err) < 0)
		return error_wrap(err, "read the settings in %s", text_printable(arena, git_folder));

	const char *common = read_pointer(arena, git_folder, "commondir", "");
	struct repository *repository = ARENA_NEW(arena, struct repository);
	*repository = (struct repository){
		.base = base_of(top),
		.git_folder = git_folder,
		.common_folder = common ? common : git_folder,
		.sha256 = strings_contain(settings, "extensions.objectformat\nsha256"),
	};

	const char *excludes = default_excludes(arena);
	const char *home = getenv("HOME");
	FOR_EACH(setting, settings) {
		if (!starts_with(*setting, EXCLUDES_SETTING))
			continue;
		const char *value = *setting + strlen(EXCLUDES_SETTING);
		excludes = home && starts_with(value, "~/") ? outputs_join(arena, home, value + 2)
		                                            : path_absolute(arena, top, value);
	}
	*scope = (struct ignore_scope){ .repository = repository };
	add_rules(arena, scope, top, excludes, 0);
	add_rules(arena, scope, top, outputs_join(arena, repository->common_folder, "info/exclude"), 0);
	return 0;
}

/* Git takes the index from one folder and its settings from the common one, for which ours stands in. */
static int read_index(const struct git *git, struct repository *repository, struct error *err)
{
	struct arena *arena = git->arena;
	const char *environment[] = {
		arena_printf(arena, "GIT_DIR=%s", repository->git_folder),
		arena_printf(arena, "GIT_OBJECT_DIRECTORY=%s/objects", repository->common_folder),
		arena_printf(arena, "GIT_COMMON_DIR=%s", git->folder),
	};
	TRY(git_set_hash(git, repository->sha256, err));
	if (git_list(git, "ls-files -z", (struct strings){ environment, COUNT_OF(environment) }, &repository->tracked,
	             err) < 0)
		return error_wrap(err, "list the files tracked in %s", text_printable(arena, repository->git_folder));
	text_sort(repository->tracked);
	repository->index_read = true;
	return git_set_hash(git, false, err);
}

static const char *first_not_before(struct strings sorted, const char *text)
{
	size_t low = 0;
	for (size_t high = sorted.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (strcmp(sorted.items[middle], text) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < sorted.count ? sorted.items[low] : "";
}

static bool rules_match(const struct ignore_rules *rules, const char *path, bool is_folder)
{
	return rules && patterns_revise(&rules->patterns, path + rules->base, is_folder,
	                                rules_match(rules->weaker, path, is_folder));
}

int ignore_test(const struct git *git, const struct ignore_scope *scope, const char *path, bool is_folder,
                struct error *err)
{
	if (!scope->ignored && !rules_match(scope->rules, path, is_folder))
		return 0;
	struct repository *repository = scope->repository;
	if (!repository)
		return 1;
	if (!repository->index_read)
		TRY(read_index(git, repository, err));

	AUTO_ARENA struct arena arena = { 0 };
	const char *name = path + repository->base;
	const char *inside = arena_printf(&arena, "%s/", name);
	return !streq(first_not_before(repository->tracked, name), name) &&
	       !(is_folder && starts_with(first_not_before(repository->tracked, inside), inside));
}

int ignore_enter(const struct git *git, struct ignore_scope *scope, const char *path, bool on_host, struct error *err)
{
	scope->ignored = scope->ignored || rules_match(scope->rules, path, true);
	if (!on_host)
		return 0;
	const char *git_folder = find_git_folder(git->arena, path);
	if (git_folder)
		TRY(enter_repository(git, scope, path, git_folder, err));
	add_rules(git->arena, scope, path, path_absolute(git->arena, path, ".gitignore"), O_NOFOLLOW);
	return 0;
}

/* As git looks for it: upwards, on one file system. `path` itself if there is none. */
static const char *find_top(struct arena *arena, const char *path)
{
	struct stat start;
	struct stat status;
	if (stat(path, &start) < 0)
		return path;
	for (const char *folder = path; stat(folder, &status) == 0 && status.st_dev == start.st_dev;
	     folder = path_parent(arena, folder)) {
		if (find_git_folder(arena, folder))
			return folder;
		if (streq(folder, "/"))
			break;
	}
	return path;
}

int ignore_start(const struct git *git, const char *path, struct ignore_scope *out, const char **prefix,
                 struct error *err)
{
	struct arena *arena = git->arena;
	const char *top = find_top(arena, path);
	const char *below = streq(top, path) ? "" : arena_printf(arena, "%s/", path + base_of(top));
	struct ignore_scope scope = { 0 };
	TRY(ignore_enter(git, &scope, top, true, err));

	const char *folder = top;
	struct strings names = text_split(arena, below, "/");
	FOR_EACH(name, names) {
		folder = path_absolute(arena, folder, *name);
		int ignored = ignore_test(git, &scope, folder, true, err);
		TRY(ignored);
		/* Whoever works in a folder that the repository ignores whole does not want an empty patch. */
		if (ignored)
			scope = (struct ignore_scope){ 0 };
		TRY(ignore_enter(git, &scope, folder, true, err));
	}
	*out = scope;
	*prefix = below;
	return 0;
}
