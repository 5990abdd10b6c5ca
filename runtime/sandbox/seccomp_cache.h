/*
 * Compiled programs, kept by content in a folder that only we can enter.
 * A folder or a file that is not as it should be is a miss, never an error.
 */
#pragma once

#include "policy/plan.h"
#include "sandbox/bpf_tree.h"

#define SECCOMP_CACHE_ENTRIES_MAX 64

/* All that the program depends on. */
struct bytes seccomp_cache_key(struct arena *arena, const struct seccomp_plan *plan);

bool seccomp_cache_find(struct arena *arena, const char *cache, struct bytes key, struct bpf_code *out);
void seccomp_cache_store(const char *cache, struct bytes key, struct bpf_code code);

/* An entry's file. It must be aligned to 8 bytes to be decoded, and `out` points into it. */
struct bytes seccomp_cache_encode(struct arena *arena, struct bytes key, struct bpf_code code);
bool seccomp_cache_decode(struct bytes file, struct bytes key, struct bpf_code *out);
