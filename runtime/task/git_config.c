#include "task/git_config.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"

#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Matched in any letter case against "section.name", without the subsection. */
static const char *const secret_settings[] = {
	"credential.*", "*.extraheader", "*.*proxy",  "*.*token*",  "*.*secret*",
	"*.*pass",      "*.*passw*",     "*.*apikey", "*.*api-key",
};

struct cleaner {
	struct arena *arena;
	const char *at;
	const char *section; /* NULL before the first, and after a broken one */
	struct text out;
};

static bool is_secret(const char *setting)
{
	FOR_EACH_IN_TABLE(pattern, secret_settings)
		if (fnmatch(*pattern, setting, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

/* A user name alone is often a token, except for SSH, where it is needed and is no secret. */
static const char *without_logins(struct arena *arena, const char *value)
{
	struct text text = { .arena = arena };
	for (const char *mark; (mark = strstr(value, "://"));) {
		bool ssh = mark - value >= 3 && starts_with(mark - 3, "ssh");
		const char *host = mark + 3;
		text_add_bytes(&text, value, (size_t)(host - value));
		const char *at = memrchr(host, '@', strcspn(host, "/ \t\n"));
		if (at && (!ssh || memchr(host, ':', (size_t)(at - host))))
			host = at + 1;

		/* Stops at a colon, so that a URL inside this one is cleaned in its turn. */
		value = host;
		while (*value && !strchr("? \t\n", *value) && !starts_with(value, "://"))
			value++;
		text_add_bytes(&text, host, (size_t)(value - host));
		if (*value == '?')
			value += strcspn(value, " \t\n");
	}
	text_add(&text, value);
	return text_string(&text);
}

static void add_quoted(struct text *out, const char *value)
{
	text_add(out, "\"");
	for (; *value; value++) {
		if (strchr("\"\\\n", *value))
			text_add(out, "\\");
		text_add_bytes(out, *value == '\n' ? "n" : value, 1);
	}
	text_add(out, "\"");
}

static size_t name_length(const char *text, const char *others)
{
	size_t size = 0;
	while (text[size] && (isalnum((unsigned char)text[size]) || strchr(others, text[size])))
		size++;
	return size;
}

static void skip_line(struct cleaner *cleaner)
{
	cleaner->at = strchrnul(cleaner->at, '\n');
}

/* Reads what follows the opening quote, up to and with the closing one. */
static const char *read_subsection(struct cleaner *cleaner)
{
	struct text name = { .arena = cleaner->arena };
	for (; *cleaner->at != '"'; cleaner->at++) {
		cleaner->at += *cleaner->at == '\\';
		if (*cleaner->at == '\0' || *cleaner->at == '\n')
			return NULL;
		text_add_bytes(&name, cleaner->at, 1);
	}
	cleaner->at++;
	return text_string(&name);
}

static void clean_section(struct cleaner *cleaner, const char *start)
{
	const char *name = ++cleaner->at;
	int size = (int)name_length(name, "-.");
	cleaner->at += size;
	cleaner->at += strspn(cleaner->at, BLANKS);
	const char *subsection = "";
	if (*cleaner->at == '"') {
		cleaner->at++;
		subsection = read_subsection(cleaner);
	}
	cleaner->section = NULL;
	if (!subsection || *cleaner->at != ']') {
		skip_line(cleaner);
		return;
	}
	cleaner->at++;
	cleaner->section = arena_copy(cleaner->arena, name, name_length(name, "-"));

	const char *clean = without_logins(cleaner->arena, subsection);
	if (streq(clean, subsection)) {
		text_add_bytes(&cleaner->out, start, (size_t)(cleaner->at - start));
		return;
	}
	text_printf(&cleaner->out, "[%.*s ", size, name);
	add_quoted(&cleaner->out, clean);
	text_add(&cleaner->out, "]");
}

/* Reads up to a comment or the end of the line. Quotes, escapes and continued lines can split a URL anywhere. */
static const char *read_value(struct cleaner *cleaner)
{
	struct text value = { .arena = cleaner->arena };
	size_t size = 0; /* without trailing blanks */
	bool quoted = false;
	const char *at = cleaner->at + strspn(cleaner->at, BLANKS);
	for (; *at && *at != '\n' && (quoted || (*at != '#' && *at != ';')); at++) {
		if (*at == '"') {
			quoted = !quoted;
		} else if (starts_with(at, "\\\n") || starts_with(at, "\\\r\n")) {
			at = strchr(at, '\n');
		} else if (*at == '\\' && at[1]) {
			at++;
			text_add_bytes(&value, *at == 'n' ? "\n" : *at == 't' ? "\t" : *at == 'b' ? "\b" : at, 1);
			size = value.size;
		} else {
			text_add_bytes(&value, at, 1);
			size = quoted || !strchr(BLANKS, *at) ? value.size : size;
		}
	}
	cleaner->at = at;
	return arena_copy(cleaner->arena, value.data, size);
}

static void clean_setting(struct cleaner *cleaner, const char *start)
{
	const char *name = arena_copy(cleaner->arena, cleaner->at, name_length(cleaner->at, "-"));
	cleaner->at += strlen(name);
	cleaner->at += strspn(cleaner->at, BLANKS);
	const char *value = "";
	if (*cleaner->at == '=') {
		cleaner->at++;
		value = read_value(cleaner);
	} else if (!strchr("\n#;", *cleaner->at)) {
		skip_line(cleaner);
		return;
	}
	if (!cleaner->section || is_secret(arena_printf(cleaner->arena, "%.32s.%s", cleaner->section, name)))
		return;

	const char *clean = without_logins(cleaner->arena, value);
	if (streq(clean, value)) {
		text_add_bytes(&cleaner->out, start, (size_t)(cleaner->at - start));
		return;
	}
	text_printf(&cleaner->out, "\t%s = ", name);
	add_quoted(&cleaner->out, clean);
}

struct bytes git_config_clean(struct arena *arena, struct bytes config)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct cleaner cleaner = {
		.arena = &scratch,
		.at = arena_copy(&scratch, config.data, config.size),
		.out = { .arena = arena },
	};
	if (starts_with(cleaner.at, BYTE_ORDER_MARK))
		cleaner.at += strlen(BYTE_ORDER_MARK);
	while (*cleaner.at) {
		const char *start = cleaner.at;
		cleaner.at += strspn(start, BLANKS);
		if (*cleaner.at == '\n')
			text_add_bytes(&cleaner.out, start, (size_t)(++cleaner.at - start));
		else if (*cleaner.at == '[')
			clean_section(&cleaner, start);
		else if (isalpha((unsigned char)*cleaner.at))
			clean_setting(&cleaner, start);
		else
			skip_line(&cleaner);
	}
	return (struct bytes){ text_string(&cleaner.out), cleaner.out.size };
}
