/* Shared libraries that most starts do not need, loaded on first use. */
#pragma once

#include "base/error.h"

struct library_symbol {
	const char *name;
	size_t offset; /* of its pointer in the caller's struct */
};

/* A struct member that points to the library's `function`, and its row in the table of symbols. */
#define LIBRARY_FUNCTION(function) __typeof__(function) *function /* NOLINT(bugprone-macro-parentheses): a name */
#define LIBRARY_SYMBOL(type, function) \
	{ \
#function, offsetof(type, function) \
	}

/*
 * Loads `soname` for the life of the process and fills in `functions`.
 * Call it only while the host's root is still our root: inside a container, the image would supply the library.
 */
MUST_CHECK int library_load(const char *soname, const struct library_symbol *symbols, size_t count, void *functions,
                            struct error *err);
