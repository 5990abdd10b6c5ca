/*
 * The kernel's time to load a filter grows with its length, and libseccomp tests calls one after another.
 * So libseccomp decides only what each list means. Its programs are read back as trees, one for each range of calls
 * that are treated alike, and the merged trees are written as one binary search.
 */
#include "sandbox/seccomp_compile.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "sandbox/seccomp_abi.h"
#include "sandbox/seccomp_layer.h"
#include "sandbox/seccomp_lists.h"

/* A list, and how its verdict joins that of the lists before it. */
struct stage {
	struct seccomp_layer layer;
	struct bpf_reader *reader;
	bpf_merger *merge;
};

struct stack {
	struct bpf_forest forest;
	LIST(struct stage) stages;
};

static uint32_t action_of(uint32_t verdict)
{
	return verdict & SECCOMP_RET_ACTION_FULL;
}

static bool passes(uint32_t verdict)
{
	return action_of(verdict) == SECCOMP_RET_ALLOW || action_of(verdict) == SECCOMP_RET_LOG;
}

/* As the kernel stacks filters. Of two errnos ours stands, since C libraries fall back only on the right one. */
static uint32_t merge_stacked(uint32_t ours, uint32_t next)
{
	return (int32_t)action_of(next) < (int32_t)action_of(ours) ? next : ours;
}

/* Our EPERM is the listener's to give. An errno in the bundle must not hide it, though the kernel would rank it so. */
static uint32_t merge_reported(uint32_t ours, uint32_t next)
{
	uint32_t verdict = merge_stacked(ours, next);
	return ours == (SECCOMP_RET_ERRNO | EPERM) && verdict == ours ? SECCOMP_RET_USER_NOTIF : verdict;
}

/* The listener lets a write continue, so only one that every list has passed may reach it. */
static uint32_t merge_watched(uint32_t verdict, uint32_t mark)
{
	if ((mark == SECCOMP_WATCH_WRITE && passes(verdict)) ||
	    (mark == SECCOMP_WATCH_DENIAL && verdict == (SECCOMP_RET_ERRNO | EAFNOSUPPORT)))
		return SECCOMP_RET_USER_NOTIF;
	return verdict;
}

static int push(struct stack *stack, const struct spec_seccomp *list, enum seccomp_origin origin, bpf_merger *merge,
                struct error *err)
{
	struct stage stage = { .merge = merge };
	TRY(seccomp_layer_compile(stack->forest.arena, list, origin, &stage.layer, err));
	/* Our lists look only at arguments of which the kernel reads 32 bits, so the rest must not sway them. */
	stage.reader = bpf_reader_new(&stack->forest, stage.layer.code, origin == SECCOMP_FROM_US);
	*LIST_PUSH(stack->forest.arena, stack->stages) = stage;
	return 0;
}

static int push_allow_list(struct stack *stack, const struct seccomp_plan *plan, struct seccomp_lists *lists,
                           struct error *err)
{
	TRY(seccomp_lists_load(stack->forest.arena, plan, lists, err));
	TRY(push(stack, lists->calls, SECCOMP_FROM_US, merge_stacked, err));
	return push(stack, lists->arguments, SECCOMP_FROM_US, merge_stacked, err);
}

static int push_lists(struct stack *stack, const struct seccomp_plan *plan, struct error *err)
{
	bool supervised = seccomp_listener_of(plan) == SECCOMP_LISTENER_SUPERVISOR;
	bpf_merger *merge = supervised && plan->notify ? merge_reported : merge_stacked;

	struct seccomp_lists lists = { 0 };
	if (plan->allow_list && push_allow_list(stack, plan, &lists, err) < 0)
		return error_wrap(err, "seccomp allow-list \"%s\"", plan->allow_list);
	if (plan->bundle && push(stack, plan->bundle, SECCOMP_FROM_BUNDLE, merge, err) < 0)
		return error_wrap(err, "linux.seccomp");
	if (!plan->bundle && plan->allow_list) {
		/* No bundle's list is as one that allows everything. */
		struct spec_seccomp everything = { .default_action = SECCOMP_RET_ALLOW };
		everything.architectures = lists.calls->architectures;
		TRY(push(stack, &everything, SECCOMP_FROM_US, merge, err));
	}
	return supervised ? push(stack, lists.watch, SECCOMP_FROM_US, merge_watched, err) : 0;
}

static int read_stage(struct stack *stack, const struct stage *stage, struct bpf_range *range, struct error *err)
{
	FOR_EACH(override, stage->layer.overrides) {
		if (override->arch != range->arch || override->last < range->first)
			continue;
		bool inside = override->first <= range->first;
		uint32_t last = inside ? override->last : override->first - 1;
		if (last < range->last)
			range->last = last;
		if (inside) {
			range->tree = bpf_leaf(&stack->forest, override->action);
			return 0;
		}
	}
	return bpf_read(stage->reader, range, err);
}

/* What all the lists together do with call `number`, and with those after it that none of them tells apart. */
static int read_stack(struct stack *stack, uint32_t arch, uint32_t number, struct bpf_range *out, struct error *err)
{
	struct bpf_range range = { arch, number, UINT32_MAX, bpf_leaf(&stack->forest, SECCOMP_RET_ALLOW) };
	FOR_EACH(stage, stack->stages) {
		const struct bpf_tree *before = range.tree;
		TRY(read_stage(stack, stage, &range, err));
		range.tree = bpf_merge(&stack->forest, stage->merge, before, range.tree);
	}
	*out = range;
	return 0;
}

static int read_arch(struct stack *stack, uint32_t arch, const struct bpf_tree **out, struct error *err)
{
	LIST(struct bpf_range) ranges = { 0 };
	struct bpf_range range;
	for (uint64_t number = 0; number <= UINT32_MAX; number = (uint64_t)range.last + 1) {
		TRY(read_stack(stack, arch, (uint32_t)number, &range, err));
		if (ranges.count > 0 && ranges.items[ranges.count - 1].tree == range.tree)
			ranges.items[ranges.count - 1].last = range.last;
		else
			*LIST_PUSH(stack->forest.arena, ranges) = range;
	}
	*out = bpf_search(&stack->forest, ranges.items, ranges.count);
	return 0;
}

static uint32_t merge_passes(uint32_t verdict, uint32_t unused)
{
	(void)unused;
	return passes(verdict);
}

static uint32_t merge_notifies(uint32_t verdict, uint32_t unused)
{
	(void)unused;
	return verdict == SECCOMP_RET_USER_NOTIF;
}

/* The filtered process itself sends the listener away. If that call notified, nobody could ever answer it. */
static int check_handover(struct stack *stack, struct error *err)
{
	struct bpf_range range;
	TRY(read_stack(stack, seccomp_abis[0].arch, SYS_sendmsg, &range, err));
	const struct bpf_tree *never = bpf_leaf(&stack->forest, false);
	if (bpf_merge(&stack->forest, merge_notifies, range.tree, never) != never ||
	    bpf_merge(&stack->forest, merge_passes, range.tree, never) == never)
		return error_set(err, EINVAL,
		                 "the seccomp filter stops sendmsg, which hands its listener over; "
		                 "allow sendmsg in linux.seccomp and in the profile");
	return 0;
}

enum seccomp_listener seccomp_listener_of(const struct seccomp_plan *plan)
{
	if (plan->bundle)
		FOR_EACH(rule, plan->bundle->rules)
			if (rule->action == SECCOMP_RET_USER_NOTIF && rule->names.count > 0)
				return SECCOMP_LISTENER_BUNDLE;
	if (plan->allow_list && (plan->notify || plan->notify_writes))
		return SECCOMP_LISTENER_SUPERVISOR;
	return SECCOMP_LISTENER_NONE;
}

int seccomp_compile(struct arena *arena, const struct seccomp_plan *plan, struct bpf_code *out, struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct stack stack = { .forest.arena = &scratch };
	TRY(push_lists(&stack, plan, err));
	if (seccomp_listener_of(plan) != SECCOMP_LISTENER_NONE)
		TRY(check_handover(&stack, err));

	const struct bpf_tree *tree = bpf_leaf(&stack.forest, SECCOMP_RET_KILL_PROCESS);
	for (size_t i = COUNT_OF(seccomp_abis); i-- > 0;) {
		if (seccomp_abis[i].first != 0)
			continue;
		const struct bpf_tree *calls;
		TRY(read_arch(&stack, seccomp_abis[i].arch, &calls, err));
		struct bpf_test test = { offsetof(struct seccomp_data, arch), UINT32_MAX, BPF_JEQ,
			                 seccomp_abis[i].arch };
		tree = bpf_branch(&stack.forest, test, calls, tree);
	}
	if (bpf_write(arena, &stack.forest, tree, out, err) < 0)
		return error_wrap(err, "linux.seccomp");
	return 0;
}
