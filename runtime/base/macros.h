/* Attributes, and loops over tables and lists. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

#define COUNT_OF(table) (sizeof(table) / sizeof((table)[0]))

/* A counted array. Every LIST has the same layout, whatever it holds. */
#define LIST(type) \
	struct { \
		type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
		size_t count; \
	}

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declared name */
#define FOR_EACH(item, list) for (__auto_type item = (list).items; item && item < (list).items + (list).count; item++)
#define FOR_EACH_IN_TABLE(item, table) for (__auto_type item = &(table)[0]; item < (table) + COUNT_OF(table); item++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct strings {
	const char **items;
	size_t count;
};

struct bytes {
	const char *data;
	size_t size;
};

/* A number that a request may leave out. */
struct optional_i64 {
	bool set;
	int64_t value;
};

struct optional_u64 {
	bool set;
	uint64_t value;
};

struct optional_bool {
	bool set;
	bool value;
};

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool strings_contain(struct strings list, const char *text)
{
	FOR_EACH(item, list)
		if (streq(*item, text))
			return true;
	return false;
}

static inline bool strings_have_prefix(struct strings list, const char *prefix)
{
	FOR_EACH(item, list)
		if (starts_with(*item, prefix))
			return true;
	return false;
}

/* Of two limits, where one that is not set is unlimited. */
static inline struct optional_u64 lower_limit(struct optional_u64 a, struct optional_u64 b)
{
	return !b.set || (a.set && a.value < b.value) ? a : b;
}
