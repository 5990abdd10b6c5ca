#include "sandbox/cgroup_devices.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/cgroup_files.h"

#define ANY (-1)

static bool covers_everything(const struct device_rule *rule)
{
	return rule->type == 'a' && rule->major == ANY && rule->minor == ANY && rule->access == DEVICE_ANY_ACCESS;
}

/* "c 1:* rw", as v1 takes it. */
static const char *describe(struct arena *arena, const struct device_rule *rule)
{
	return arena_printf(arena, "%c %s:%s %s%s%s", rule->type,
	                    rule->major == ANY ? "*" : arena_printf(arena, "%" PRId64, rule->major),
	                    rule->minor == ANY ? "*" : arena_printf(arena, "%" PRId64, rule->minor),
	                    rule->access & DEVICE_READ ? "r" : "", rule->access & DEVICE_WRITE ? "w" : "",
	                    rule->access & DEVICE_MKNOD ? "m" : "");
}

/* Takes out the rules that only settle or repeat the default, and returns that default. */
static int settle_default(struct arena *arena, struct device_rules *rules, struct error *err)
{
	bool allow = false;
	size_t first = 0;
	for (size_t i = 0; i < rules->count; i++) {
		const struct device_rule *rule = &rules->items[i];
		/* v1 would read 4294967295 as a wildcard. */
		if (rule->major < ANY || rule->major > INT32_MAX || rule->minor < ANY || rule->minor > INT32_MAX)
			return error_set(err, EINVAL, "\"%s\": no device has such a number", describe(arena, rule));
		if (covers_everything(rule) || (i == first && rule->allow == allow)) {
			allow = rule->allow;
			first = i + 1;
		}
	}
	if (rules->count - first > DEVICE_RULES_MAX)
		return error_set(err, E2BIG, "more than the limit of %d rules; use wildcards", DEVICE_RULES_MAX);
	if (first > 0)
		*rules = (struct device_rules){ rules->items + first, rules->count - first };
	return allow;
}

static bool number_covers(int64_t outer, int64_t inner)
{
	return outer == ANY || outer == inner;
}

static bool numbers_meet(int64_t a, int64_t b)
{
	return a == ANY || b == ANY || a == b;
}

static void add_exception(struct arena *arena, struct device_list *list, const struct device_rule *rule)
{
	FOR_EACH(exception, list->exceptions) {
		if (exception->type == rule->type && exception->major == rule->major &&
		    exception->minor == rule->minor) {
			exception->access |= rule->access;
			return;
		}
	}
	*LIST_PUSH(arena, list->exceptions) = *rule;
}

static int remove_exceptions(struct arena *arena, struct device_list *list, const struct device_rule *rule,
                             struct error *err)
{
	FOR_EACH(exception, list->exceptions) {
		if (exception->type != rule->type || !(exception->access & rule->access) ||
		    !numbers_meet(exception->major, rule->major) || !numbers_meet(exception->minor, rule->minor))
			continue;
		/* The kernel would ignore such a rule in silence. */
		if (!number_covers(rule->major, exception->major) || !number_covers(rule->minor, exception->minor))
			return error_set(err, ENOTSUP,
			                 "cgroup v1 cannot take \"%s\" out of the wider \"%s\"; "
			                 "list the devices instead of the wildcard",
			                 describe(arena, rule), describe(arena, exception));
		exception->access &= ~rule->access;
	}
	return 0;
}

int cgroup_device_list(struct arena *arena, struct device_rules rules, struct device_list *out, struct error *err)
{
	int allow = settle_default(arena, &rules, err);
	TRY(allow);
	struct device_list list = { .allow_by_default = allow };
	FOR_EACH(rule, rules) {
		/* To v1, "a" means every access to every device, whatever follows it. */
		for (const char *type = "bc"; *type; type++) {
			if (rule->type != 'a' && rule->type != *type)
				continue;
			struct device_rule typed = *rule;
			typed.type = *type;
			if (rule->allow == list.allow_by_default)
				TRY(remove_exceptions(arena, &list, &typed, err));
			else
				add_exception(arena, &list, &typed);
		}
	}

	*out = (struct device_list){ .allow_by_default = allow };
	FOR_EACH(exception, list.exceptions)
		if (exception->access != 0)
			*LIST_PUSH(arena, out->exceptions) = *exception;
	return 0;
}

enum {
	ALLOWED = BPF_REG_0, /* the kinds of access that the rules so far allow; at the end, the verdict */
	CONTEXT = BPF_REG_1,
	REQUESTED = BPF_REG_2,
	DEVICE = BPF_REG_3, /* major, minor and type in one number, so that one step compares them all */
	MATCH = BPF_REG_4,
	SCRATCH = BPF_REG_5,
};

#define TYPE_MASK (BPF_DEVCG_DEV_BLOCK | BPF_DEVCG_DEV_CHAR)
#define MINOR_MAX 0xfffff /* the kernel's */
#define MINOR_SHIFT 2
#define MAJOR_SHIFT 22

struct assembler {
	struct arena *arena;
	struct device_program program;
};

static void emit(struct assembler *a, uint8_t code, unsigned to, unsigned from, int16_t offset, int32_t constant)
{
	*LIST_PUSH(a->arena, a->program) = (struct bpf_insn){
		.code = code, .dst_reg = to & 0xf, .src_reg = from & 0xf, .off = offset, .imm = constant
	};
}

static void with_constant(struct assembler *a, uint8_t operation, unsigned to, int32_t constant)
{
	emit(a, BPF_ALU64 | BPF_K | operation, to, 0, 0, constant);
}

static void with_register(struct assembler *a, uint8_t operation, unsigned to, unsigned from)
{
	emit(a, BPF_ALU64 | BPF_X | operation, to, from, 0, 0);
}

static void load(struct assembler *a, unsigned to, int16_t offset)
{
	emit(a, BPF_LDX | BPF_MEM | BPF_W, to, CONTEXT, offset, 0);
}

static void set(struct assembler *a, unsigned to, uint64_t value)
{
	if (value <= INT32_MAX) {
		with_constant(a, BPF_MOV, to, (int32_t)value);
		return;
	}
	emit(a, BPF_LD | BPF_DW, to, 0, 0, (int32_t)(uint32_t)value);
	emit(a, 0, 0, 0, 0, (int32_t)(value >> 32));
}

/* Sets the top bit of `to` if the rule matches the device, and otherwise clears it. */
static void emit_match(struct assembler *a, unsigned to, const struct device_rule *rule)
{
	if (rule->minor > MINOR_MAX) {
		set(a, to, 0);
		return;
	}
	uint64_t wanted = rule->type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR;
	int32_t compared = rule->type == 'a' ? ~TYPE_MASK : ~0; /* its sign fills the upper half */
	if (rule->minor == ANY)
		compared &= ~(MINOR_MAX << MINOR_SHIFT);
	else
		wanted |= (uint64_t)rule->minor << MINOR_SHIFT;
	if (rule->major == ANY)
		compared &= (1 << MAJOR_SHIFT) - 1;
	else
		wanted |= (uint64_t)rule->major << MAJOR_SHIFT;

	set(a, to, wanted);
	with_register(a, BPF_XOR, to, DEVICE);
	if (compared != ~0)
		with_constant(a, BPF_AND, to, compared);
	/* Only 0, for no difference, wraps round. */
	with_constant(a, BPF_SUB, to, 1);
}

static int32_t kernel_access(unsigned access)
{
	return (access & DEVICE_READ ? BPF_DEVCG_ACC_READ : 0) | (access & DEVICE_WRITE ? BPF_DEVCG_ACC_WRITE : 0) |
	       (access & DEVICE_MKNOD ? BPF_DEVCG_ACC_MKNOD : 0);
}

/* Takes together the rules from `first` on that have the same effect, and returns how many those are. */
static size_t emit_run(struct assembler *a, const struct device_rule *first, size_t left)
{
	emit_match(a, MATCH, first);
	size_t count = 1;
	for (; count < left && first[count].allow == first->allow && first[count].access == first->access; count++) {
		emit_match(a, SCRATCH, &first[count]);
		with_register(a, BPF_OR, MATCH, SCRATCH);
	}
	with_constant(a, BPF_RSH, MATCH, 63);
	with_constant(a, BPF_MUL, MATCH, kernel_access(first->access));
	with_register(a, BPF_OR, ALLOWED, MATCH);
	if (!first->allow)
		with_register(a, BPF_XOR, ALLOWED, MATCH);
	return count;
}

static void emit_field(struct assembler *a, int16_t offset, int32_t shift)
{
	load(a, SCRATCH, offset);
	with_constant(a, BPF_LSH, SCRATCH, shift);
	with_register(a, BPF_OR, DEVICE, SCRATCH);
}

/*
 * The program has no branch, so the kernel verifies it in one pass, however many rules there are.
 * It is kept short because that pass costs each start microseconds for every instruction.
 */
int cgroup_device_program(struct arena *arena, struct device_rules rules, struct device_program *out, struct error *err)
{
	int allow = settle_default(arena, &rules, err);
	TRY(allow);

	struct assembler a = { .arena = arena };
	load(&a, REQUESTED, offsetof(struct bpf_cgroup_dev_ctx, access_type));
	with_register(&a, BPF_MOV, DEVICE, REQUESTED);
	with_constant(&a, BPF_AND, DEVICE, TYPE_MASK);
	with_constant(&a, BPF_RSH, REQUESTED, 16);
	emit_field(&a, offsetof(struct bpf_cgroup_dev_ctx, major), MAJOR_SHIFT);
	emit_field(&a, offsetof(struct bpf_cgroup_dev_ctx, minor), MINOR_SHIFT);
	with_constant(&a, BPF_MOV, ALLOWED, allow ? kernel_access(DEVICE_ANY_ACCESS) : 0);

	for (size_t done = 0; done < rules.count;)
		done += emit_run(&a, &rules.items[done], rules.count - done);

	/* 1 if nothing is requested beyond what is allowed. */
	with_register(&a, BPF_AND, ALLOWED, REQUESTED);
	with_register(&a, BPF_XOR, ALLOWED, REQUESTED);
	with_constant(&a, BPF_SUB, ALLOWED, 1);
	with_constant(&a, BPF_RSH, ALLOWED, 63);
	emit(&a, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	*out = a.program;
	return 0;
}

static int attach_program(struct arena *arena, const char *folder, struct device_rules rules, struct error *err)
{
	struct device_program program;
	TRY(cgroup_device_program(arena, rules, &program, err));
	AUTO_CLOSE int folder_fd = cgroup_open(folder, NULL, O_RDONLY | O_DIRECTORY, err);
	TRY(folder_fd);

	/* The kernel wants every byte that a command does not use to be zero, which an initialiser does not promise. */
	union bpf_attr attributes;
	memset(&attributes, 0, sizeof(attributes));
	attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
	attributes.insns = (uintptr_t)program.items;
	attributes.insn_cnt = (uint32_t)program.count;
	attributes.license = (uintptr_t) "Apache-2.0";
	memcpy(attributes.prog_name, "runberm_devices", sizeof("runberm_devices"));
	AUTO_CLOSE int program_fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attributes, sizeof(attributes));
	if (program_fd < 0) {
		(void)error_from_errno(err, "load the device filter");
		return error_hint(err, "it takes CAP_SYS_ADMIN, and a kernel with CONFIG_CGROUP_BPF");
	}

	/* With this flag, a program attached beneath ours can only deny more. */
	memset(&attributes, 0, sizeof(attributes));
	attributes.attach_flags = BPF_F_ALLOW_MULTI;
	attributes.attach_type = BPF_CGROUP_DEVICE;
	attributes.attach_bpf_fd = (uint32_t)program_fd;
	attributes.target_fd = (uint32_t)folder_fd;
	if (syscall(SYS_bpf, BPF_PROG_ATTACH, &attributes, sizeof(attributes)) < 0)
		return error_from_errno(err, "attach the device filter to %s", folder);
	return 0;
}

static int write_list(struct arena *arena, const char *folder, struct device_rules rules, struct error *err)
{
	struct device_list list;
	TRY(cgroup_device_list(arena, rules, &list, err));
	int result = cgroup_set(folder, list.allow_by_default ? "devices.allow" : "devices.deny", "a", err);
	/* Beneath a parent that allows only some devices, "all" is those, and the folder has inherited them. */
	if (result < 0 && !(result == -EPERM && list.allow_by_default))
		return result;
	if (list.exceptions.count == 0)
		return 0;

	const char *file = list.allow_by_default ? "devices.deny" : "devices.allow";
	AUTO_CLOSE int fd = cgroup_open(folder, file, O_WRONLY, err);
	TRY(fd);
	FOR_EACH(exception, list.exceptions) {
		const char *line = describe(arena, exception);
		result = fd_write_all(fd, line, strlen(line));
		if (result < 0) {
			result = error_from_code(err, -result, "write \"%s\" to %s/%s", line, folder, file);
			return result == -EPERM ? error_hint(err, "the parent cgroup must allow it too") : result;
		}
	}
	return 0;
}

int cgroup_set_devices(const struct cgroup *cgroup, struct device_rules rules, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *v1 = cgroup_folder(cgroup, "devices");
	const char *v2 = cgroup_folder(cgroup, CGROUP_V2);
	int result;
	if (v1)
		result = write_list(&arena, v1, rules, err);
	else if (v2)
		result = attach_program(&arena, v2, rules, err);
	else
		result =
			error_set(err, ENOENT, "nothing can enforce them; mount cgroup v2, or v1's devices controller");
	return result < 0 ? error_wrap(err, "linux.resources.devices") : 0;
}
