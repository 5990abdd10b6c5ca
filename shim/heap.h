/* Memory that outlives a call and is freed by itself. As with an arena, sizes are bounded, so running out aborts. */
#pragma once

#include <stdlib.h>

#include "base/macros.h"

static inline void *heap_checked(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

#define HEAP_NEW(type) ((type *)heap_checked(calloc(1, sizeof(type))))

/* Copies exactly `size` bytes and adds a NUL. */
static inline char *heap_copy(const void *data, size_t size)
{
	char *copy = heap_checked(calloc(1, size + 1));
	return size > 0 ? memcpy(copy, data, size) : copy;
}

static inline char *heap_strdup(const char *text)
{
	return heap_copy(text, strlen(text));
}
