#include "spec/seccomp.h"

#include <linux/seccomp.h>
#include <seccomp.h>

#include "spec/readers.h"

/* libseccomp's limit; the kernel's is one more. */
#define ERRNO_MAX 4094
/* Conditions on one argument are alternatives, so a rule may hold more of them than a call has arguments. */
#define CONDITIONS_MAX 64

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

const struct choice spec_seccomp_actions[] = {
	{ "SCMP_ACT_ALLOW", SECCOMP_RET_ALLOW },
	{ "SCMP_ACT_ERRNO", SECCOMP_RET_ERRNO },
	{ "SCMP_ACT_KILL", SECCOMP_RET_KILL_THREAD },
	{ "SCMP_ACT_KILL_PROCESS", SECCOMP_RET_KILL_PROCESS },
	{ "SCMP_ACT_KILL_THREAD", SECCOMP_RET_KILL_THREAD },
	{ "SCMP_ACT_LOG", SECCOMP_RET_LOG },
	{ "SCMP_ACT_NOTIFY", SECCOMP_RET_USER_NOTIF },
	{ "SCMP_ACT_TRACE", SECCOMP_RET_TRACE },
	{ "SCMP_ACT_TRAP", SECCOMP_RET_TRAP },
	{ 0 },
};

const struct choice spec_seccomp_operators[] = {
	{ "SCMP_CMP_EQ", SCMP_CMP_EQ }, { "SCMP_CMP_GE", SCMP_CMP_GE },
	{ "SCMP_CMP_GT", SCMP_CMP_GT }, { "SCMP_CMP_LE", SCMP_CMP_LE },
	{ "SCMP_CMP_LT", SCMP_CMP_LT }, { "SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ },
	{ "SCMP_CMP_NE", SCMP_CMP_NE }, { 0 },
};

/* A token is the kernel's audit number, which serves for those that libseccomp 2.5 does not name. */
const struct choice spec_seccomp_architectures[] = {
	{ "SCMP_ARCH_AARCH64", SCMP_ARCH_AARCH64 },
	{ "SCMP_ARCH_ARM", SCMP_ARCH_ARM },
	{ "SCMP_ARCH_LOONGARCH64", AUDIT_ARCH_LOONGARCH64 },
	{ "SCMP_ARCH_M68K", AUDIT_ARCH_M68K },
	{ "SCMP_ARCH_MIPS", SCMP_ARCH_MIPS },
	{ "SCMP_ARCH_MIPS64", SCMP_ARCH_MIPS64 },
	{ "SCMP_ARCH_MIPS64N32", SCMP_ARCH_MIPS64N32 },
	{ "SCMP_ARCH_MIPSEL", SCMP_ARCH_MIPSEL },
	{ "SCMP_ARCH_MIPSEL64", SCMP_ARCH_MIPSEL64 },
	{ "SCMP_ARCH_MIPSEL64N32", SCMP_ARCH_MIPSEL64N32 },
	{ "SCMP_ARCH_PARISC", SCMP_ARCH_PARISC },
	{ "SCMP_ARCH_PARISC64", SCMP_ARCH_PARISC64 },
	{ "SCMP_ARCH_PPC", SCMP_ARCH_PPC },
	{ "SCMP_ARCH_PPC64", SCMP_ARCH_PPC64 },
	{ "SCMP_ARCH_PPC64LE", SCMP_ARCH_PPC64LE },
	{ "SCMP_ARCH_RISCV64", SCMP_ARCH_RISCV64 },
	{ "SCMP_ARCH_S390", SCMP_ARCH_S390 },
	{ "SCMP_ARCH_S390X", SCMP_ARCH_S390X },
	{ "SCMP_ARCH_SH", AUDIT_ARCH_SHEL },
	{ "SCMP_ARCH_SHEB", AUDIT_ARCH_SH },
	{ "SCMP_ARCH_X32", SCMP_ARCH_X32 },
	{ "SCMP_ARCH_X86", SCMP_ARCH_X86 },
	{ "SCMP_ARCH_X86_64", SCMP_ARCH_X86_64 },
	{ 0 },
};

const struct choice spec_seccomp_flags[] = {
	/* It holds without being asked for: the process that takes the filter has one thread. */
	{ "SECCOMP_FILTER_FLAG_TSYNC", 0 },
	{ "SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW },
	{ "SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG },
	{ "SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV", SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV },
	{ 0 },
};

/* The listener is handed over by these calls, so nobody could answer for them yet. */
static const char *const handover_calls[] = { "write", "sendmsg" };

static int read_action(const struct cursor *at, void *out)
{
	return decode_choice(at, spec_seccomp_actions, out);
}

/* A profile keeps its errno when someone edits the action, so one that has no use is no error. */
static int add_errno(const struct cursor *at, uint16_t code, uint32_t *action)
{
	if (*action == SECCOMP_RET_ERRNO && code > ERRNO_MAX)
		return decode_fail(at, "an errno is at most %d, got %u", ERRNO_MAX, code);
	if (*action == SECCOMP_RET_ERRNO || *action == SECCOMP_RET_TRACE)
		*action |= code;
	return 0;
}

static int read_operator(const struct cursor *at, void *out)
{
	return decode_choice(at, spec_seccomp_operators, out);
}

static int read_index(const struct cursor *at, void *out)
{
	uint64_t index;
	TRY(decode_unsigned(at, SECCOMP_ARGUMENTS_MAX - 1, &index));
	*(uint32_t *)out = (uint32_t)index;
	return 0;
}

static const struct field argument_fields[] = {
	{ FIELD_READ("index", struct spec_seccomp_argument, index, read_index) },
	{ FIELD("value", struct spec_seccomp_argument, value) },
	{ FIELD("valueTwo", struct spec_seccomp_argument, value_two) },
	{ FIELD_READ("op", struct spec_seccomp_argument, op, read_operator), .required = true },
	{ 0 },
};

struct rule_entry {
	struct spec_seccomp_rule rule;
	uint16_t code;
};

static int read_rule(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD("names", struct rule_entry, rule.names) },
		{ FIELD_READ("action", struct rule_entry, rule.action, read_action), .required = true },
		{ FIELD("errnoRet", struct rule_entry, code) },
		{ FIELD_LIST("args", struct rule_entry, rule.arguments), .fields = argument_fields },
		{ 0 },
	};
	struct rule_entry entry = { .code = EPERM };
	TRY(decode_object(at, fields, &entry));
	TRY(add_errno(at, entry.code, &entry.rule.action));
	if (entry.rule.arguments.count > CONDITIONS_MAX)
		return decode_fail(at, "args holds more than the limit of %d conditions", CONDITIONS_MAX);
	FOR_EACH_IN_TABLE(call, handover_calls)
		if (entry.rule.action == SECCOMP_RET_USER_NOTIF && strings_contain(entry.rule.names, *call))
			return decode_fail(
				at, "SCMP_ACT_NOTIFY cannot be used for the %s syscall, which hands over the listener",
				*call);
	*(struct spec_seccomp_rule *)out = entry.rule;
	return 0;
}

static int read_architecture(const struct cursor *at, void *out)
{
	return decode_choice(at, spec_seccomp_architectures, out);
}

static int read_filter_flags(const struct cursor *at, void *out)
{
	struct spec_seccomp *seccomp = out;
	seccomp->flags_given = true;
	return spec_read_flags(at, spec_seccomp_flags, &seccomp->flags);
}

/* Not a value of SECCOMP_RET_*. */
#define NO_ACTION UINT32_MAX

static int read_default_action(const struct cursor *at, void *out)
{
	const char *name;
	TRY(decode_string(at, &name));
	if (name && streq(name, "SCMP_ACT_NOTIFY"))
		return decode_fail(at, "SCMP_ACT_NOTIFY cannot be used as default action; list the calls in a rule");
	return name ? read_action(at, out) : 0;
}

struct filter_entry {
	struct spec_seccomp filter;
	uint16_t code;
};

static const struct field filter_fields[] = {
	{ FIELD_READ("defaultAction", struct filter_entry, filter.default_action, read_default_action) },
	{ FIELD("defaultErrnoRet", struct filter_entry, code) },
	{ FIELD_LIST("architectures", struct filter_entry, filter.architectures), .read = read_architecture },
	{ FIELD_READ("flags", struct filter_entry, filter, read_filter_flags) },
	{ FIELD_READ("listenerPath", struct filter_entry, filter.listener_path, spec_read_path) },
	{ FIELD("listenerMetadata", struct filter_entry, filter.listener_metadata) },
	{ FIELD_LIST("syscalls", struct filter_entry, filter.rules), .read = read_rule },
	{ 0 },
};

int spec_read_seccomp(const struct cursor *at, void *out)
{
	struct filter_entry *entry = ARENA_NEW(at->arena, struct filter_entry);
	*entry = (struct filter_entry){ .filter.default_action = NO_ACTION, .code = EPERM };
	struct spec_seccomp *filter = &entry->filter;
	TRY(decode_object(at, filter_fields, entry));

	if (filter->default_action == NO_ACTION && filter->rules.count > 0)
		return decode_fail(at, "has rules but no defaultAction");
	TRY(add_errno(at, entry->code, &filter->default_action));
	FOR_EACH(rule, filter->rules)
		if (rule->action == SECCOMP_RET_USER_NOTIF && !filter->listener_path)
			return decode_fail(at, "SCMP_ACT_NOTIFY needs a listenerPath");
	/* An empty section is how Go writes an unconfined one. */
	*(struct spec_seccomp **)out = filter->default_action == NO_ACTION ? NULL : filter;
	return 0;
}

int spec_decode_seccomp(struct arena *arena, const struct json *value, struct spec_seccomp **out, struct error *err)
{
	struct cursor top = { .json = value, .arena = arena, .err = err, .mode = DECODE_LIKE_GO };
	struct spec_seccomp *filter;
	TRY(spec_read_seccomp(&top, &filter));
	if (!filter)
		return error_set(err, EINVAL, "defaultAction: is required");
	*out = filter;
	return 0;
}
