/*
 * Memory that is freed all at once. A zeroed struct is an empty arena.
 * Allocation never returns NULL: every input is bounded before it gets here, so running out aborts.
 */
#pragma once

#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

void arena_free(struct arena *arena);
#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* Zeroed memory for `count` items. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
/* Copies exactly `size` bytes and adds a NUL. */
char *arena_copy(struct arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));

/*
 * Appends a zeroed item to a LIST and returns a pointer to it; earlier pointers into the list may go stale.
 * The list must be empty, or have been grown only by this macro or by LIST_CLONE, and no other copy of it may grow.
 */
#define LIST_PUSH(arena, list) \
	((list).items = arena_make_room(arena, (list).items, (list).count, sizeof(*(list).items)), \
	 &(list).items[(list).count++])
/* Makes `list` a private copy of itself, which can be edited and pushed to. */
#define LIST_CLONE(arena, list) \
	((list).items = arena_clone_items(arena, (list).items, (list).count, sizeof(*(list).items)))

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_clone_items(struct arena *arena, const void *items, size_t count, size_t size);

/* The list as execve takes it, with NULL at the end. */
char **arena_vector(struct arena *arena, struct strings list) __attribute__((returns_nonnull));
