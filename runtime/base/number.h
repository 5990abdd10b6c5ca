/*
 * Strict parsers for numbers as requests and people write them, and their printed forms.
 * Each takes the whole string or fails with a message that says what it expected.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Decimal digits only; number_parse_i64 also takes a leading minus. */
MUST_CHECK int number_parse_u64(const char *text, uint64_t max, uint64_t *out, struct error *err);
MUST_CHECK int number_parse_i64(const char *text, int64_t min, int64_t max, int64_t *out, struct error *err);

/* The one parser for user and group ids. Refuses 4294967295, which the kernel reads as "leave it unchanged". */
MUST_CHECK int number_parse_id(const char *text, uint32_t *out, struct error *err);

/* "512M", "512MiB", "512 MB", "1.5g" or plain bytes. Every unit is a power of 1024. At most INT64_MAX. */
MUST_CHECK int number_parse_size(const char *text, uint64_t *bytes, struct error *err);
/* "250ms", "90s", "1.5h", "1h30m", "7d", or plain seconds. */
MUST_CHECK int number_parse_duration(const char *text, uint64_t *milliseconds, struct error *err);

/* In the largest unit that is exact; the parsers read these back. */
const char *number_format_size(struct arena *arena, uint64_t bytes);
const char *number_format_duration(struct arena *arena, uint64_t milliseconds);

/* A set of CPUs or memory nodes, laid out as the kernel takes it. */
#define BITMAP_BITS 8192
struct bitmap {
	unsigned long words[BITMAP_BITS / (8 * sizeof(unsigned long))];
};

/* "0-3,7". An empty string is the empty set. */
MUST_CHECK int number_parse_bitmap(const char *text, struct bitmap *out, struct error *err);
size_t bitmap_count(const struct bitmap *bitmap);
