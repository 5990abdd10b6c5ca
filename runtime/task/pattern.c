#include "task/pattern.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"

#define ANY_FOLDERS "**"
#define SPECIAL "*?[]\\"

struct pattern {
	struct strings parts; /* one for each component */
	bool except;
	bool folders_only;
	/* How a matching name must start and end. Nearly every name fails here, which keeps a large walk cheap. */
	struct bytes head;
	struct bytes tail;
};

static void find_fixed_ends(struct pattern *pattern)
{
	const char *name = pattern->parts.items[pattern->parts.count - 1];
	const char *end = name + strlen(name);
	const char *tail = end;
	while (tail > name && !strchr(SPECIAL, tail[-1]))
		tail--;
	pattern->head = (struct bytes){ name, strcspn(name, SPECIAL) };
	pattern->tail = (struct bytes){ tail, (size_t)(end - tail) };
}

static int compile(struct arena *arena, const char *text, struct pattern *out, struct error *err)
{
	struct pattern pattern = { .except = text[0] == '!' };
	const char *body = text + pattern.except;
	const char *slash = strchr(body, '/');
	if (!slash || slash[1] == '\0')
		*LIST_PUSH(arena, pattern.parts) = ANY_FOLDERS;

	size_t implied = pattern.parts.count;
	struct strings parts = text_split(arena, body, "/");
	FOR_EACH(part, parts)
		if (!streq(*part, "."))
			*LIST_PUSH(arena, pattern.parts) = *part;
	if (pattern.parts.count == implied || strings_contain(parts, ".."))
		return error_set(err, EINVAL, "the pattern \"%s\" matches nothing inside the workspace",
		                 text_printable(arena, text));

	/* At the end, two stars mean what is inside a folder, and not the folder itself. */
	if (streq(pattern.parts.items[pattern.parts.count - 1], ANY_FOLDERS))
		*LIST_PUSH(arena, pattern.parts) = "*";
	pattern.folders_only = body[strlen(body) - 1] == '/';
	find_fixed_ends(&pattern);
	*out = pattern;
	return 0;
}

int patterns_compile(struct arena *arena, struct strings texts, bool any_case, struct patterns *out, struct error *err)
{
	struct patterns patterns = { .any_case = any_case };
	FOR_EACH(text, texts)
		TRY(compile(arena, *text, LIST_PUSH(arena, patterns.list), err));
	*out = patterns;
	return 0;
}

/* Without the spaces at its end, unless a backslash keeps them. */
static const char *trim_line(struct arena *arena, const char *line)
{
	size_t end = strlen(line);
	end -= line[end - 1] == '\r';
	size_t size = 0;
	for (size_t i = 0; i < end; i++) {
		if (line[i] == ' ')
			continue;
		i += line[i] == '\\' && i + 1 < end;
		size = i + 1;
	}
	return arena_copy(arena, line, size);
}

struct patterns patterns_of_ignore_file(struct arena *arena, const char *content)
{
	struct patterns patterns = { 0 };
	struct strings lines = text_split(arena, content + (starts_with(content, "\xef\xbb\xbf") ? 3 : 0), "\n");
	FOR_EACH(line, lines) {
		const char *text = trim_line(arena, *line);
		/* We forgive these in a flag. Git does not. */
		bool unclean =
			strstr(text, "//") || strings_contain(text_split(arena, text + (text[0] == '!'), "/"), ".");
		struct pattern pattern;
		struct error unused;
		if (text[0] != '#' && !unclean && compile(arena, text, &pattern, &unused) == 0)
			*LIST_PUSH(arena, patterns.list) = pattern;
	}
	return patterns;
}

static const char *next_component(const char *path)
{
	const char *end = strchrnul(path, '/');
	return *end ? end + 1 : end;
}

static bool component_matches(const char *part, const char *path, bool any_case)
{
	char name[NAME_MAX + 1];
	size_t size = strcspn(path, "/");
	if (size > NAME_MAX)
		return false;
	*(char *)mempcpy(name, path, size) = '\0';
	return fnmatch(part, name, any_case ? FNM_CASEFOLD : 0) == 0;
}

/* Goes back only to the latest pair of stars, so the work is at most parts times components. */
static bool parts_match(struct strings parts, const char *path, bool any_case)
{
	const char *retry_path = NULL;
	size_t retry_part = 0;
	size_t part = 0;
	while (*path) {
		if (part < parts.count && streq(parts.items[part], ANY_FOLDERS)) {
			retry_part = ++part;
			retry_path = path;
		} else if (part < parts.count && component_matches(parts.items[part], path, any_case)) {
			part++;
			path = next_component(path);
		} else if (retry_path) {
			part = retry_part;
			path = retry_path = next_component(retry_path);
		} else {
			return false;
		}
	}
	return part == parts.count;
}

/* Letter case is ignored here, along with other bits: this only has to let every true match through. */
static bool may_equal(const char *text, struct bytes fixed)
{
	for (size_t i = 0; i < fixed.size; i++)
		if ((text[i] ^ fixed.data[i]) & ~('a' ^ 'A'))
			return false;
	return true;
}

static bool ends_fit(const struct pattern *pattern, const char *name, size_t size)
{
	return size >= pattern->head.size && size >= pattern->tail.size && may_equal(name, pattern->head) &&
	       may_equal(name + size - pattern->tail.size, pattern->tail);
}

bool patterns_revise(const struct patterns *patterns, const char *path, bool is_folder, bool matched)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	size_t size = strlen(name);
	/* Forwards, and past whatever could not change the answer: exceptions cost nothing until something matched. */
	FOR_EACH(pattern, patterns->list) {
		if (pattern->except != matched || !ends_fit(pattern, name, size) ||
		    (pattern->folders_only && !is_folder))
			continue;
		bool by_name = pattern->parts.count == 2 && streq(pattern->parts.items[0], ANY_FOLDERS);
		if (parts_match(pattern->parts, by_name ? name : path, patterns->any_case))
			matched = !matched;
	}
	return matched;
}

bool patterns_match(const struct patterns *patterns, const char *path, bool is_folder)
{
	return patterns_revise(patterns, path, is_folder, false);
}

bool patterns_cover(const struct patterns *patterns, const char *path, bool is_folder)
{
	AUTO_ARENA struct arena arena = { 0 };
	char *copy = arena_strdup(&arena, path);
	for (char *slash = copy; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (patterns_match(patterns, copy, true))
			return true;
	}
	return patterns_match(patterns, path, is_folder);
}

const char *pattern_of_path(struct arena *arena, const char *path)
{
	struct text text = { .arena = arena };
	text_add(&text, "/");
	for (; *path; path++)
		text_printf(&text, "%s%c", strchr(SPECIAL, *path) ? "\\" : "", *path);
	return text_string(&text);
}
