#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK_SIZE ((size_t)32 * 1024)
#define ALIGNMENT _Alignof(max_align_t)
#define LIST_MIN_CAPACITY 4

struct arena_block {
	struct arena_block *next;
	max_align_t data[];
};

_Noreturn static void out_of_memory(void)
{
	fputs("runberm: out of memory\n", stderr);
	abort();
}

static char *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = malloc(sizeof(*block) + size);
	if (!block)
		out_of_memory();
	block->next = arena->blocks;
	arena->blocks = block;
	ASAN_POISON_MEMORY_REGION(block->data, size);
	return (char *)block->data;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t wanted;
	if (__builtin_mul_overflow(count, size, &wanted) || wanted > PTRDIFF_MAX / 2)
		out_of_memory();

	/* At least one spare byte follows, which a sanitizer build keeps poisoned. */
	size_t padded = (wanted + ALIGNMENT) & ~(ALIGNMENT - 1);
	char *memory;
	if (padded > BLOCK_SIZE / 4) {
		memory = add_block(arena, padded);
	} else {
		if (padded > arena->left) {
			arena->next = add_block(arena, BLOCK_SIZE);
			arena->left = BLOCK_SIZE;
		}
		memory = arena->next;
		arena->next += padded;
		arena->left -= padded;
	}
	ASAN_UNPOISON_MEMORY_REGION(memory, wanted);
	return memset(memory, 0, wanted);
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){ 0 };
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
	char *copy = arena_alloc(arena, size + 1, 1);
	if (size > 0)
		memcpy(copy, data, size);
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int size = vsnprintf(NULL, 0, format, args);
	va_end(args);
	if (size < 0)
		out_of_memory();

	char *text = arena_alloc(arena, (size_t)size + 1, 1);
	va_start(args, format);
	vsnprintf(text, (size_t)size + 1, format, args);
	va_end(args);
	return text;
}

/* A list does not store its capacity: it is always the count, rounded up to a power of two. */
static size_t capacity_for(size_t count)
{
	size_t capacity = LIST_MIN_CAPACITY;
	while (capacity < count)
		capacity *= 2;
	return capacity;
}

static void *copy_items(struct arena *arena, const void *items, size_t count, size_t capacity, size_t size)
{
	void *copy = arena_alloc(arena, capacity, size);
	if (count > 0)
		memcpy(copy, items, count * size);
	return copy;
}

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t size)
{
	if (count == 0 || count == capacity_for(count))
		return copy_items(arena, items, count, capacity_for(count + 1), size);
	memset((char *)items + count * size, 0, size);
	return items;
}

void *arena_clone_items(struct arena *arena, const void *items, size_t count, size_t size)
{
	return copy_items(arena, items, count, capacity_for(count), size);
}

char **arena_vector(struct arena *arena, struct strings list)
{
	return copy_items(arena, list.items, list.count, list.count + 1, sizeof(*list.items));
}
