/* The one short program answers every call as libseccomp's own programs do when the kernel stacks them. */
#include <sys/ioctl.h>

#include "sandbox/seccomp_generated.h"
#include "sandbox/seccomp_layer.h"
#include "sandbox/seccomp_lists.h"
#include "sandbox/seccomp_notice.h"
#include "seccomp_support.h"
#include "unit.h"

#define NUMBERS 560
#define RANDOM_LISTS 12

static const uint64_t boundaries[] = { 0,          1,          2,           3,           8,
	                               9,          10,         16,          17,          0x80,
	                               0x200,      TIOCSTI,    TIOCLINUX,   0x20000,     0x10000000,
	                               0x80000000, UINT32_MAX, 0x100000000, 0x100000010, 0x8000000000000000,
	                               UINT64_MAX };

struct originals {
	struct seccomp_layer bundle;
	struct seccomp_layer calls;
	struct seccomp_layer arguments;
};

static uint64_t random_value(uint64_t *seed)
{
	uint64_t value = boundaries[random_below(seed, COUNT_OF(boundaries))];
	const uint64_t near[] = { value, value, value, value - 1, value + 1, value ^ ((uint64_t)1 << 32) };
	return near[random_below(seed, COUNT_OF(near))];
}

static uint32_t run_layer(const struct seccomp_layer *layer, const struct seccomp_data *call)
{
	uint32_t number = (uint32_t)call->nr;
	FOR_EACH(override, layer->overrides)
		if (override->arch == call->arch && override->first <= number && number <= override->last)
			return override->action;
	return layer->code.count ? run_bpf(layer->code, call) : ALLOWED;
}

/* The kernel's rule: the graver action, and of equal ones that of the filter installed later. */
static uint32_t stacked(uint32_t earlier, uint32_t later)
{
	return (int32_t)(earlier & SECCOMP_RET_ACTION_FULL) < (int32_t)(later & SECCOMP_RET_ACTION_FULL) ? earlier
	                                                                                                 : later;
}

static uint32_t expected(const struct seccomp_plan *plan, const struct originals *originals, bool supervised,
                         const struct seccomp_data *call)
{
	struct seccomp_data narrow = *call;
	FOR_EACH_IN_TABLE(argument, narrow.args)
		*argument &= UINT32_MAX;
	uint32_t ours = stacked(run_layer(&originals->arguments, &narrow), run_layer(&originals->calls, &narrow));
	uint32_t verdict = stacked(run_layer(&originals->bundle, call), ours);
	if (!supervised)
		return verdict;

	/* The supervisor's reading of a call must agree with the filter's, so it is the judge here. */
	struct seccomp_notice notice = seccomp_notice_of(plan, call);
	if (notice.class == SECCOMP_CLASS_WRITE)
		return verdict == ALLOWED || verdict == SECCOMP_RET_LOG ? NOTIFIED : verdict;
	return plan->notify && verdict == ours && ours == FAILS((uint32_t)notice.error) ? NOTIFIED : verdict;
}

static struct originals compile_originals(struct arena *arena, const struct seccomp_plan *plan)
{
	struct originals originals = { 0 };
	struct seccomp_lists lists;
	struct error err;
	if (plan->bundle)
		assert_int_equal(
			seccomp_layer_compile(arena, plan->bundle, SECCOMP_FROM_BUNDLE, &originals.bundle, &err), 0);
	if (plan->allow_list) {
		assert_int_equal(seccomp_lists_load(arena, plan, &lists, &err), 0);
		assert_int_equal(seccomp_layer_compile(arena, lists.calls, SECCOMP_FROM_US, &originals.calls, &err), 0);
		assert_int_equal(
			seccomp_layer_compile(arena, lists.arguments, SECCOMP_FROM_US, &originals.arguments, &err), 0);
	}
	return originals;
}

static bool has_argument_rules(const struct seccomp_plan *plan, const char *name)
{
	if (!name)
		return false;
	if (plan->bundle)
		FOR_EACH(rule, plan->bundle->rules)
			if (rule->arguments.count > 0 && strings_contain(rule->names, name))
				return true;
	return strstr("clone unshare ioctl socketpair socketcall ipc openat", name);
}

static void assert_equivalent(const struct seccomp_plan *plan, const struct seccomp_program *program, uint64_t *seed)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct originals originals = compile_originals(&arena, plan);
	FOR_EACH_IN_TABLE(abi, seccomp_abis) {
		const uint32_t far[] = { 0xf0002, 0xf0005, 0xf0007, 0x7fffffff, 0x80000000, abi->last - 1, abi->last };
		for (uint32_t i = 0; i < NUMBERS + COUNT_OF(far); i++) {
			uint32_t number = i < NUMBERS ? abi->first + i : far[i - NUMBERS];
			size_t rounds = has_argument_rules(plan, seccomp_call_name(abi->arch, number)) ? 1500 : 3;
			while (rounds-- > 0) {
				struct seccomp_data call = { .nr = (int)number, .arch = abi->arch };
				FOR_EACH_IN_TABLE(argument, call.args)
					*argument = random_value(seed);
				uint32_t wanted = expected(plan, &originals,
				                           program->listener == SECCOMP_LISTENER_SUPERVISOR, &call);
				if (run_program(program, &call) != wanted)
					fail_msg("call %#x of %#x (%#llx, %#llx, %#llx): %#x, not %#x", number,
					         call.arch, call.args[0], call.args[1], call.args[2],
					         run_program(program, &call), wanted);
			}
		}
	}
}

static void shipped_lists_alone_and_on_an_engines_list(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	uint64_t seed = 1;
	const char *const names[] = { NULL, "default", "strict" };
	const struct spec_seccomp *engine = engine_list(&arena);
	FOR_EACH_IN_TABLE(name, names) {
		for (unsigned options = 0; options < 8; options++) {
			struct seccomp_plan plan = { options & 4 ? engine : NULL, *name, .notify = options & 1,
				                     .notify_writes = options & 2 };
			if (!*name && options != 4)
				continue;
			struct seccomp_program program = prepared(&arena, plan);
			assert_in_range(program.count, 1, 400);
			assert_equivalent(&plan, &program, &seed);
		}
	}
}

static uint32_t random_action(uint64_t *seed)
{
	static const uint32_t actions[] = { ALLOWED,
		                            ALLOWED,
		                            ALLOWED,
		                            FAILS(EPERM),
		                            FAILS(ENOSYS),
		                            FAILS(EAFNOSUPPORT),
		                            SECCOMP_RET_LOG,
		                            SECCOMP_RET_TRACE | 1,
		                            SECCOMP_RET_TRAP,
		                            SECCOMP_RET_KILL_THREAD,
		                            SECCOMP_RET_KILL_PROCESS };
	return actions[random_below(seed, COUNT_OF(actions))];
}

static const char *random_name(uint64_t *seed)
{
	static const char *const busy[] = { "socket", "ioctl", "clone", "openat", "shmget", "mount" };
	if (random_below(seed, 8) == 0)
		return busy[random_below(seed, COUNT_OF(busy))];
	return seccomp_calls[random_below(seed, seccomp_calls_count)].name;
}

static struct spec_seccomp *random_list(struct arena *arena, uint64_t *seed)
{
	struct spec_seccomp *list = ARENA_NEW(arena, struct spec_seccomp);
	list->default_action = random_action(seed);
	FOR_EACH_IN_TABLE(abi, seccomp_abis)
		if (random_below(seed, 3) > 0)
			*LIST_PUSH(arena, list->architectures) = abi->token;
	/* One rule for each call: given overlapping ones, libseccomp may refuse them. */
	struct strings used = { 0 };
	for (size_t rules = random_below(seed, 60); rules > 0; rules--) {
		struct spec_seccomp_rule *rule = LIST_PUSH(arena, list->rules);
		rule->action = random_action(seed);
		size_t arguments = random_below(seed, 2) * random_below(seed, 4);
		for (size_t names = 1 + random_below(seed, arguments ? 2 : 12); names > 0; names--) {
			const char *name = random_name(seed);
			if (!strings_contain(used, name))
				*LIST_PUSH(arena, rule->names) = *LIST_PUSH(arena, used) = name;
		}
		while (arguments-- > 0) {
			struct spec_seccomp_argument *argument = LIST_PUSH(arena, rule->arguments);
			argument->index = (uint32_t)random_below(seed, SECCOMP_ARGUMENTS_MAX);
			argument->op = SCMP_CMP_NE + (uint32_t)random_below(seed, SCMP_CMP_MASKED_EQ);
			argument->value = random_value(seed);
			argument->value_two = random_value(seed) & argument->value;
		}
	}
	return list;
}

static void random_lists(void **state)
{
	(void)state;
	uint64_t seed = 2;
	size_t compared = 0;
	size_t longest = 0;
	for (size_t round = 0; round < RANDOM_LISTS; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *const names[] = { NULL, "default", "strict" };
		struct seccomp_plan plan = { .bundle = random_list(&arena, &seed), .allow_list = names[round % 3] };
		plan.notify = random_below(&seed, 2);
		plan.notify_writes = random_below(&seed, 2);
		for (size_t edits = plan.allow_list ? random_below(&seed, 3) : 0; edits > 0; edits--) {
			*LIST_PUSH(&arena, plan.allow) = random_name(&seed);
			*LIST_PUSH(&arena, plan.deny) = random_name(&seed);
		}
		struct seccomp_program program;
		struct error err;
		int result = seccomp_prepare(&arena, &plan, NULL, &program, &err);
		if (result < 0 && strstr(err.message, "stops sendmsg")) {
			plan.notify = plan.notify_writes = false;
			result = seccomp_prepare(&arena, &plan, NULL, &program, &err);
		}
		if (result < 0) {
			assert_contains(err.message, "different actions");
			continue;
		}
		assert_equivalent(&plan, &program, &seed);
		compared++;
		longest = program.count > longest ? program.count : longest;
	}
	assert_true(compared > RANDOM_LISTS * 3 / 4);
	/* Long enough that some jumps had to be bridged. */
	assert_true(longest > 600);
}

/*
 * libseccomp 2.5.4 keeps a few nodes of a released filter when rules on 64-bit arguments overlap, as random ones do.
 * The other seccomp tests still check that we release ours.
 */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libseccomp.so";
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shipped_lists_alone_and_on_an_engines_list),
		cmocka_unit_test(random_lists),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
