/* Both translations of device rules, against a model that reads the rules one by one. */
#include "sandbox/cgroup_devices.h"
#include "unit.h"

#define ROUNDS 3000
#define NUMBERS 3
#define EVERYTHING(verdict) ((struct device_rule){ verdict, 'a', -1, -1, DEVICE_ANY_ACCESS })

static const uint32_t majors[NUMBERS] = { 0, 1, 0xfff };
static const uint32_t minors[NUMBERS] = { 0, 1, 0xfffff };

struct request {
	char type;
	uint32_t major, minor;
	unsigned access;
};

static bool matches(const struct device_rule *rule, struct request request)
{
	return (rule->type == 'a' || rule->type == request.type) &&
	       (rule->major == -1 || rule->major == request.major) &&
	       (rule->minor == -1 || rule->minor == request.minor);
}

static bool model_allows(struct device_rules rules, struct request request)
{
	for (unsigned kind = 1; kind <= DEVICE_MKNOD; kind <<= 1) {
		bool allowed = false;
		FOR_EACH(rule, rules)
			if ((rule->access & kind) && matches(rule, request))
				allowed = rule->allow;
		if ((request.access & kind) && !allowed)
			return false;
	}
	return true;
}

/* As the kernel reads a v1 list: one exception must grant the whole request, and any may deny a part. */
static bool list_allows(const struct device_list *list, struct request request)
{
	FOR_EACH(exception, list->exceptions) {
		unsigned shared = exception->access & request.access;
		if (matches(exception, request) && (list->allow_by_default ? shared != 0 : shared == request.access))
			return !list->allow_by_default;
	}
	return list->allow_by_default;
}

static uint64_t compute(unsigned operation, uint64_t a, uint64_t b)
{
	switch (operation) {
	case BPF_MOV:
		return b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_LSH:
		return a << b;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	default:
		assert_int_equal(operation, BPF_RSH);
		return a >> b;
	}
}

static bool program_allows(struct device_program program, struct request request)
{
	uint32_t access = (request.access & DEVICE_READ ? BPF_DEVCG_ACC_READ : 0) |
	                  (request.access & DEVICE_WRITE ? BPF_DEVCG_ACC_WRITE : 0) |
	                  (request.access & DEVICE_MKNOD ? BPF_DEVCG_ACC_MKNOD : 0);
	uint32_t type = request.type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR;
	const uint32_t context[] = { access << 16 | type, request.major, request.minor };
	uint64_t registers[16] = { 0 };
	FOR_EACH(op, program) {
		if (op->code == (BPF_JMP | BPF_EXIT))
			break;
		if (op->code == (BPF_LDX | BPF_MEM | BPF_W)) {
			registers[op->dst_reg] = context[op->off / 4];
			continue;
		}
		if (op->code == (BPF_LD | BPF_DW)) {
			registers[op->dst_reg] = (uint32_t)op[0].imm | (uint64_t)op[1].imm << 32;
			op++;
			continue;
		}
		assert_int_equal(BPF_CLASS(op->code), BPF_ALU64);
		uint64_t operand = BPF_SRC(op->code) == BPF_X ? registers[op->src_reg] : (uint64_t)(int64_t)op->imm;
		registers[op->dst_reg] = compute(BPF_OP(op->code), registers[op->dst_reg], operand);
	}
	assert_in_range(registers[0], 0, 1);
	return registers[0];
}

/* A wildcard, a number that is asked for, or now and then the first one that no device can have. */
static int64_t random_number(uint64_t *seed, const uint32_t *numbers, int64_t impossible)
{
	if (random_below(seed, 3) == 0)
		return -1;
	return random_below(seed, 8) == 0 ? impossible : numbers[random_below(seed, NUMBERS)];
}

static struct device_rules random_rules(struct arena *arena, uint64_t *seed)
{
	struct device_rules rules = { 0 };
	for (size_t left = random_below(seed, 9); left > 0; left--) {
		struct device_rule *rule = LIST_PUSH(arena, rules);
		*rule = EVERYTHING(random_below(seed, 2));
		if (random_below(seed, 8) == 0)
			continue;
		rule->type = "abc"[random_below(seed, 3)];
		rule->major = random_number(seed, majors, 0x1000);
		rule->minor = random_number(seed, minors, 0x100000);
		rule->access = 1 + (unsigned)random_below(seed, DEVICE_ANY_ACCESS);
		/* Neighbours with the same effect are compiled together. */
		if (rules.count > 1 && random_below(seed, 2))
			rule->access = rule[-1].access;
	}
	return rules;
}

#define REQUESTS (2 * NUMBERS * NUMBERS * DEVICE_ANY_ACCESS)

static struct request nth_request(unsigned n)
{
	return (struct request){ "bc"[n % 2], majors[n / 2 % NUMBERS], minors[n / (2 * NUMBERS) % NUMBERS],
		                 1 + n / (2 * NUMBERS * NUMBERS) };
}

static void the_program_decides_as_the_rules_do(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (unsigned round = 0; round < ROUNDS; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct device_rules rules = random_rules(&arena, &seed);
		struct device_program program;
		struct error err;
		assert_int_equal(cgroup_device_program(&arena, rules, &program, &err), 0);
		for (unsigned n = 0; n < REQUESTS; n++)
			assert_int_equal(program_allows(program, nth_request(n)), model_allows(rules, nth_request(n)));
	}
}

static void the_v1_list_decides_as_the_rules_do_or_is_refused(void **state)
{
	(void)state;
	uint64_t seed = 2;
	unsigned refused = 0;
	for (unsigned round = 0; round < ROUNDS; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct device_rules rules = random_rules(&arena, &seed);
		struct device_list list;
		struct error err;
		if (cgroup_device_list(&arena, rules, &list, &err) < 0) {
			assert_contains(err.message, "cgroup v1 cannot take");
			refused++;
			continue;
		}
		for (unsigned n = 0; n < REQUESTS; n++) {
			/* v1 does not add up two exceptions for one request, so for several kinds it may deny more. */
			struct request request = nth_request(n);
			if (__builtin_popcount(request.access) == 1 || list_allows(&list, request))
				assert_int_equal(list_allows(&list, request), model_allows(rules, request));
		}
	}
	assert_in_range(refused, 1, ROUNDS / 2);
}

static void numbers_and_the_count_of_rules_are_bounded(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct device_list list;
	struct device_rule wraps = { true, 'c', UINT32_MAX, 3, DEVICE_READ };
	assert_int_equal(cgroup_device_list(&arena, (struct device_rules){ &wraps, 1 }, &list, &err), -EINVAL);

	struct device_rules rules = { 0 };
	for (int64_t minor = 0; minor <= DEVICE_RULES_MAX; minor++)
		*LIST_PUSH(&arena, rules) = (struct device_rule){ true, 'c', 1, minor, DEVICE_READ };
	assert_int_equal(cgroup_device_list(&arena, rules, &list, &err), -E2BIG);

	/* A privileged container's rules, however many, add nothing to its first. */
	rules.items[0] = EVERYTHING(true);
	*LIST_PUSH(&arena, rules) = (struct device_rule){ true, 'b', 1, 1, DEVICE_READ };
	assert_int_equal(cgroup_device_list(&arena, rules, &list, &err), 0);
	assert_true(list.allow_by_default);
	assert_int_equal(list.exceptions.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_program_decides_as_the_rules_do),
		cmocka_unit_test(the_v1_list_decides_as_the_rules_do_or_is_refused),
		cmocka_unit_test(numbers_and_the_count_of_rules_are_bounded),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
