/* A JSON object of strings. Keys are unique, and an empty value is "". */
#pragma once

#include "base/macros.h"

struct pair {
	const char *key;
	const char *value;
};

struct pairs {
	struct pair *items;
	size_t count;
};

/* NULL if there is none. */
static inline const char *pairs_find(struct pairs pairs, const char *key)
{
	FOR_EACH(pair, pairs)
		if (streq(pair->key, key))
			return pair->value;
	return NULL;
}
