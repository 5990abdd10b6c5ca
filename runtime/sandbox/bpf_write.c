/* Writes a tree from its leaves up. Jumps only go forward, so every target is in place before the jump to it. */
#include "sandbox/bpf_tree.h"

/* A conditional jump skips at most 255 instructions; one is spare for a bridge to its other target. */
#define REACH 254

/* A label is the number of instructions from there to the end of the program, so 0 is none. */
struct labels {
	size_t load; /* where the node's word is loaded */
	size_t test; /* where it is already in the accumulator, or a leaf's return */
};

struct writer {
	struct arena *arena;
	LIST(struct sock_filter) reversed;
	struct labels *labels;
};

static size_t put(struct writer *writer, uint32_t code, uint32_t value, size_t skip_yes, size_t skip_no)
{
	*LIST_PUSH(writer->arena, writer->reversed) =
		(struct sock_filter){ (uint16_t)code, (uint8_t)skip_yes, (uint8_t)skip_no, value };
	return writer->reversed.count;
}

static size_t distance(const struct writer *writer, size_t label)
{
	return writer->reversed.count - label;
}

static size_t put_jump(struct writer *writer, size_t label)
{
	return put(writer, BPF_JMP | BPF_JA, (uint32_t)distance(writer, label), 0, 0);
}

/* Moves a label that is too far for a conditional jump to a copy of its return, or to a long jump. */
static void bring_near(struct writer *writer, size_t *label, const struct bpf_tree *tree)
{
	if (distance(writer, *label) >= REACH)
		*label = tree->yes ? put_jump(writer, *label) : put(writer, BPF_RET | BPF_K, tree->verdict, 0, 0);
}

static size_t *place(struct writer *writer, const struct bpf_tree *tree, const struct bpf_test *previous);

static size_t put_test(struct writer *writer, const struct bpf_tree *tree)
{
	if (!tree->yes)
		return put(writer, BPF_RET | BPF_K, tree->verdict, 0, 0);
	size_t *yes = place(writer, tree->yes, &tree->test);
	size_t *no = place(writer, tree->no, &tree->test);
	bring_near(writer, yes, tree->yes);
	bring_near(writer, no, tree->no);
	return put(writer, BPF_JMP | tree->test.op, tree->test.value, distance(writer, *yes), distance(writer, *no));
}

/* The label at which to enter `tree` after the test `previous`. */
static size_t *place(struct writer *writer, const struct bpf_tree *tree, const struct bpf_test *previous)
{
	struct labels *labels = &writer->labels[tree->id];
	if (!labels->test)
		labels->test = put_test(writer, tree);
	if (!tree->yes || (previous && previous->offset == tree->test.offset && previous->mask == tree->test.mask))
		return &labels->test;

	if (!labels->load) {
		if (distance(writer, labels->test) > 0)
			put_jump(writer, labels->test);
		if (tree->test.mask != UINT32_MAX)
			put(writer, BPF_ALU | BPF_AND | BPF_K, tree->test.mask, 0, 0);
		labels->load = put(writer, BPF_LD | BPF_W | BPF_ABS, tree->test.offset, 0, 0);
	}
	return &labels->load;
}

int bpf_write(struct arena *arena, const struct bpf_forest *forest, const struct bpf_tree *tree, struct bpf_code *out,
              struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct writer writer = { &scratch, .labels = arena_alloc(&scratch, forest->count, sizeof(struct labels)) };
	place(&writer, tree, NULL);
	size_t count = writer.reversed.count;
	if (count > BPF_MAXINSNS)
		return error_set(err, E2BIG,
		                 "the filter needs %zu instructions and the kernel takes %d; "
		                 "use fewer rules with arguments",
		                 count, BPF_MAXINSNS);

	struct sock_filter *items = arena_alloc(arena, count, sizeof(*items));
	for (size_t i = 0; i < count; i++)
		items[i] = writer.reversed.items[count - 1 - i];
	*out = (struct bpf_code){ items, count };
	return 0;
}
