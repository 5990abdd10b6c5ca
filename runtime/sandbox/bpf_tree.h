/*
 * Seccomp filters as decision trees over struct seccomp_data: read from a program, merged, and written as a program.
 * Equal trees of one forest are the same pointer.
 */
#pragma once

#include <linux/filter.h>

#include "base/arena.h"
#include "base/error.h"

struct bpf_code {
	const struct sock_filter *items;
	size_t count;
};

/* (the 32 bits at `offset` & mask) `op` value, where `op` is BPF_JEQ, BPF_JGT, BPF_JGE or BPF_JSET. */
struct bpf_test {
	uint32_t offset;
	uint32_t mask;
	uint32_t op;
	uint32_t value;
};

struct bpf_tree {
	uint32_t id;      /* below its forest's `count` */
	uint32_t verdict; /* of a leaf, which has no children */
	struct bpf_test test;
	const struct bpf_tree *yes;
	const struct bpf_tree *no;
};

/* Starts as { .arena = arena }. */
struct bpf_forest {
	struct arena *arena;
	struct bpf_slot *slots;
	size_t capacity;
	uint32_t count;
};

bool bpf_test_holds(struct bpf_test test, uint32_t word);

const struct bpf_tree *bpf_leaf(struct bpf_forest *forest, uint32_t verdict);
const struct bpf_tree *bpf_branch(struct bpf_forest *forest, struct bpf_test test, const struct bpf_tree *yes,
                                  const struct bpf_tree *no);

/* The tree that answers merge(what `a` answers, what `b` answers). */
typedef uint32_t bpf_merger(uint32_t a, uint32_t b);
const struct bpf_tree *bpf_merge(struct bpf_forest *forest, bpf_merger *merge, const struct bpf_tree *a,
                                 const struct bpf_tree *b);

/* The calls numbered from `first` to `last` of one AUDIT_ARCH, and what becomes of them. */
struct bpf_range {
	uint32_t arch;
	uint32_t first;
	uint32_t last;
	const struct bpf_tree *tree;
};

/* A binary search on the call's number. The ranges are in order and leave no gap; there is at least one. */
const struct bpf_tree *bpf_search(struct bpf_forest *forest, const struct bpf_range *ranges, size_t count);

/* `narrow` takes the upper half of every argument for zero. */
struct bpf_reader *bpf_reader_new(struct bpf_forest *forest, struct bpf_code code, bool narrow);
/* Sets range->tree to what the program does with call range->first, and lowers range->last to where that holds. */
MUST_CHECK int bpf_read(struct bpf_reader *reader, struct bpf_range *range, struct error *err);

/* Uses only instructions that the kernel can emulate, so calls that are always allowed skip the filter. */
MUST_CHECK int bpf_write(struct arena *arena, const struct bpf_forest *forest, const struct bpf_tree *tree,
                         struct bpf_code *out, struct error *err);
