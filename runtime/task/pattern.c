#include "task/pattern.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/path.h"
#include "base/text.h"

#define ANY_FOLDERS "**"
#define SPECIAL "*?[]\\"
#define SIEVE_WIDTH 64
/* Both cases of a letter fall in the same class. */
#define BYTE_CLASSES 32

struct pattern {
	struct strings parts; /* one for each component */
	bool except;
	bool folders_only;
	/* How a matching name must start and end. Nearly every name fails here, which keeps a large walk cheap. */
	struct bytes head;
	struct bytes tail;
};

/* For SIEVE_WIDTH patterns, a bit each: those that a name could match, by its first byte and by its last. */
struct pattern_sieve {
	uint64_t by_first[BYTE_CLASSES];
	uint64_t by_last[BYTE_CLASSES];
	uint64_t exceptions;
};

static unsigned class_of(char byte)
{
	return (unsigned char)byte % BYTE_CLASSES;
}

static void make_sieves(struct arena *arena, struct patterns *patterns)
{
	struct pattern_sieve *sieves = arena_alloc(arena, patterns->list.count / SIEVE_WIDTH + 1, sizeof(*sieves));
	for (size_t i = 0; i < patterns->list.count; i++) {
		struct bytes head = patterns->list.items[i].head;
		struct bytes tail = patterns->list.items[i].tail;
		uint64_t bit = UINT64_C(1) << (i % SIEVE_WIDTH);
		sieves[i / SIEVE_WIDTH].exceptions |= patterns->list.items[i].except ? bit : 0;
		for (unsigned kind = 0; kind < BYTE_CLASSES; kind++) {
			if (head.size == 0 || class_of(head.data[0]) == kind)
				sieves[i / SIEVE_WIDTH].by_first[kind] |= bit;
			if (tail.size == 0 || class_of(tail.data[tail.size - 1]) == kind)
				sieves[i / SIEVE_WIDTH].by_last[kind] |= bit;
		}
	}
	patterns->sieves = sieves;
}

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
	make_sieves(arena, &patterns);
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
	make_sieves(arena, &patterns);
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

static bool matches(const struct pattern *pattern, const char *path, struct bytes name, bool any_case)
{
	if (!ends_fit(pattern, name.data, name.size))
		return false;
	bool by_name = pattern->parts.count == 2 && streq(pattern->parts.items[0], ANY_FOLDERS);
	return parts_match(pattern->parts, by_name ? name.data : path, any_case);
}

bool patterns_revise(const struct patterns *patterns, const char *path, bool is_folder, bool matched)
{
	struct bytes name = { path_name(path), 0 };
	name.size = strlen(name.data);
	for (size_t first = 0; first < patterns->list.count; first += SIEVE_WIDTH) {
		const struct pattern_sieve *sieve = &patterns->sieves[first / SIEVE_WIDTH];
		uint64_t left =
			sieve->by_first[class_of(name.data[0])] & sieve->by_last[class_of(name.data[name.size - 1])];
		/* Only what could change the answer is tried, so exceptions are free until something matches. */
		for (uint64_t open; (open = left & (matched ? sieve->exceptions : ~sieve->exceptions));) {
			unsigned index = (unsigned)__builtin_ctzll(open);
			left &= ~UINT64_C(1) << index;
			const struct pattern *pattern = &patterns->list.items[first + index];
			if ((is_folder || !pattern->folders_only) && matches(pattern, path, name, patterns->any_case))
				matched = !matched;
		}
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
