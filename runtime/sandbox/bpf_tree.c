#include "sandbox/bpf_tree.h"

#include <linux/seccomp.h>

/* How many single calls may be tested one by one, where a search would take two tests for each. */
#define SINGLES_MAX 4

/* Names a leaf, a branch, or the result of a merge. */
struct key {
	enum {
		KEY_LEAF,
		KEY_BRANCH,
		KEY_MERGE,
	} kind;
	uint32_t left;
	uint32_t right;
	struct bpf_test test;
	bpf_merger *merge;
};

struct bpf_slot {
	struct key key;
	const struct bpf_tree *tree;
};

static bool same_key(const struct key *a, const struct key *b)
{
	return a->kind == b->kind && a->left == b->left && a->right == b->right && a->merge == b->merge &&
	       memcmp(&a->test, &b->test, sizeof(a->test)) == 0;
}

static struct bpf_slot *find_slot(const struct bpf_forest *forest, const struct key *key)
{
	const uint32_t words[] = { key->left, key->right, key->test.offset, key->test.mask, key->test.value };
	uint64_t hash = key->kind;
	FOR_EACH_IN_TABLE(word, words)
		hash = (hash ^ (hash >> 32) ^ *word) * 0x9e3779b97f4a7c15;
	for (size_t i = hash >> 32;; i++) {
		struct bpf_slot *slot = &forest->slots[i % forest->capacity];
		if (!slot->tree || same_key(&slot->key, key))
			return slot;
	}
}

static const struct bpf_tree *recall(const struct bpf_forest *forest, const struct key *key)
{
	return forest->capacity ? find_slot(forest, key)->tree : NULL;
}

static const struct bpf_tree *remember(struct bpf_forest *forest, const struct key *key, const struct bpf_tree *tree)
{
	if (forest->count >= forest->capacity / 2) {
		struct bpf_forest old = *forest;
		forest->capacity = old.capacity ? 2 * old.capacity : 512;
		forest->slots = arena_alloc(forest->arena, forest->capacity, sizeof(*forest->slots));
		for (size_t i = 0; i < old.capacity; i++)
			if (old.slots[i].tree)
				*find_slot(forest, &old.slots[i].key) = old.slots[i];
	}
	*find_slot(forest, key) = (struct bpf_slot){ *key, tree };
	forest->count++;
	return tree;
}

static const struct bpf_tree *intern(struct bpf_forest *forest, struct key key, struct bpf_tree wanted)
{
	const struct bpf_tree *known = recall(forest, &key);
	if (known)
		return known;
	struct bpf_tree *tree = ARENA_NEW(forest->arena, struct bpf_tree);
	*tree = wanted;
	tree->id = forest->count;
	return remember(forest, &key, tree);
}

bool bpf_test_holds(struct bpf_test test, uint32_t word)
{
	word &= test.mask;
	switch (test.op) {
	case BPF_JEQ:
		return word == test.value;
	case BPF_JGT:
		return word > test.value;
	case BPF_JGE:
		return word >= test.value;
	default:
		return word & test.value;
	}
}

const struct bpf_tree *bpf_leaf(struct bpf_forest *forest, uint32_t verdict)
{
	return intern(forest, (struct key){ .kind = KEY_LEAF, .left = verdict },
	              (struct bpf_tree){ .verdict = verdict });
}

static struct bpf_test any_bit_of(uint32_t offset, uint32_t bits)
{
	return (struct bpf_test){ offset, UINT32_MAX, BPF_JSET, bits };
}

const struct bpf_tree *bpf_branch(struct bpf_forest *forest, struct bpf_test test, const struct bpf_tree *yes,
                                  const struct bpf_tree *no)
{
	if (yes == no)
		return yes;
	if (test.mask == 0)
		return bpf_test_holds(test, 0) ? yes : no;

	/* libseccomp tests flags by masking and comparing. Bit tests are shorter, and a chain of them folds into one.
	 */
	if (test.op == BPF_JEQ && test.mask != UINT32_MAX && test.value == 0)
		return bpf_branch(forest, any_bit_of(test.offset, test.mask), no, yes);
	if (test.op == BPF_JEQ && test.value == test.mask && __builtin_popcount(test.mask) == 1)
		test = any_bit_of(test.offset, test.mask);
	if (test.op == BPF_JSET && no->yes == yes && no->test.op == BPF_JSET && no->test.offset == test.offset) {
		test = any_bit_of(test.offset, (test.value & test.mask) | (no->test.value & no->test.mask));
		no = no->no;
	}
	return intern(forest, (struct key){ .kind = KEY_BRANCH, .left = yes->id, .right = no->id, .test = test },
	              (struct bpf_tree){ .test = test, .yes = yes, .no = no });
}

const struct bpf_tree *bpf_merge(struct bpf_forest *forest, bpf_merger *merge, const struct bpf_tree *a,
                                 const struct bpf_tree *b)
{
	if (!a->yes && !b->yes)
		return bpf_leaf(forest, merge(a->verdict, b->verdict));
	const struct key key = { .kind = KEY_MERGE, .left = a->id, .right = b->id, .merge = merge };
	const struct bpf_tree *known = recall(forest, &key);
	if (known)
		return known;

	const struct bpf_tree *yes = a->yes ? bpf_merge(forest, merge, a->yes, b) : bpf_merge(forest, merge, a, b->yes);
	const struct bpf_tree *no = a->yes ? bpf_merge(forest, merge, a->no, b) : bpf_merge(forest, merge, a, b->no);
	return remember(forest, &key, bpf_branch(forest, a->yes ? a->test : b->test, yes, no));
}

static struct bpf_test number_is(uint32_t op, uint32_t value)
{
	return (struct bpf_test){ offsetof(struct seccomp_data, nr), UINT32_MAX, op, value };
}

static bool few_singles_differ(const struct bpf_range *ranges, size_t count, const struct bpf_tree *usual)
{
	size_t singles = 0;
	for (size_t i = 0; i < count; i++)
		if (ranges[i].tree != usual && (ranges[i].first != ranges[i].last || ++singles > SINGLES_MAX))
			return false;
	return true;
}

const struct bpf_tree *bpf_search(struct bpf_forest *forest, const struct bpf_range *ranges, size_t count)
{
	for (size_t i = 0; i < count && i <= SINGLES_MAX; i++) {
		const struct bpf_tree *tree = ranges[i].tree;
		if (!few_singles_differ(ranges, count, tree))
			continue;
		for (size_t j = count; j-- > 0;)
			if (ranges[j].tree != ranges[i].tree)
				tree = bpf_branch(forest, number_is(BPF_JEQ, ranges[j].first), ranges[j].tree, tree);
		return tree;
	}
	size_t half = count / 2;
	const struct bpf_tree *above = bpf_search(forest, ranges + half, count - half);
	const struct bpf_tree *below = bpf_search(forest, ranges, half);
	return bpf_branch(forest, number_is(BPF_JGE, ranges[half].first), above, below);
}
