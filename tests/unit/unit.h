/* What every unit test needs: cmocka, a seeded generator for property tests, and a scratch folder. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"

/* The same seed gives the same numbers on every machine. */
uint64_t random_next(uint64_t *seed);
size_t random_below(uint64_t *seed, size_t bound);

void assert_contains(const char *text, const char *part);

/* A file of the project, found from the test's executable, so that the tree can be moved or mounted elsewhere. */
const char *source_path(struct arena *arena, const char *name);

/* A new empty folder; scratch_remove deletes it with all that it holds. */
const char *scratch_make(struct arena *arena);
void scratch_remove(const char *path);
