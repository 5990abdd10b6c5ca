#include "seccomp_support.h"

#include "sandbox/seccomp_generated.h"
#include "unit.h"

uint32_t run_bpf(struct bpf_code code, const struct seccomp_data *call)
{
	uint32_t a = 0;
	for (size_t at = 0; at < code.count; at++) {
		struct sock_filter step = code.items[at];
		switch (step.code) {
		case BPF_RET | BPF_K:
			return step.k;
		case BPF_LD | BPF_W | BPF_ABS:
			assert_true(step.k % 4 == 0 && step.k < sizeof(*call));
			memcpy(&a, (const char *)call + step.k, sizeof(a));
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			a &= step.k;
			break;
		case BPF_JMP | BPF_JA:
			at += step.k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += a == step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGT:
			at += a > step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += a >= step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JSET:
			at += a & step.k ? step.jt : step.jf;
			break;
		default:
			fail_msg("instruction %zu has code %#x", at, step.code);
		}
	}
	fail_msg("the program ran off its end");
	return 0;
}

uint32_t run_program(const struct seccomp_program *program, const struct seccomp_data *call)
{
	return run_bpf((struct bpf_code){ program->instructions, program->count }, call);
}

struct spec_seccomp *list_from(struct arena *arena, const char *json)
{
	char *text = arena_strdup(arena, json);
	for (char *quote; (quote = strchr(text, '\''));)
		*quote = '"';
	const struct json *document;
	struct spec_seccomp *list = NULL;
	struct error err;
	if (json_parse(arena, (struct bytes){ text, strlen(text) }, JSON_STRICT, &document, &err) < 0 ||
	    spec_decode_seccomp(arena, document, &list, &err) < 0)
		fail_msg("%s", err.message);
	return list;
}

struct spec_seccomp *engine_list(struct arena *arena)
{
	struct spec_seccomp *list = list_from(
		arena,
		"{'defaultAction': 'SCMP_ACT_ERRNO', 'defaultErrnoRet': 38, 'architectures': ['SCMP_ARCH_X86_64',"
		" 'SCMP_ARCH_X86', 'SCMP_ARCH_X32', 'SCMP_ARCH_AARCH64', 'SCMP_ARCH_ARM'], 'syscalls': ["
		"{'names': ['bpf', 'vmsplice', 'swapon', 'kcmp', 'setns', 'acct', 'nice'], 'action': 'SCMP_ACT_ERRNO'},"
		"{'names': ['personality'], 'action': 'SCMP_ACT_ALLOW', 'args': [{'index': 0, 'op': 'SCMP_CMP_EQ',"
		" 'value': 8}, {'index': 0, 'op': 'SCMP_CMP_EQ', 'value': 4294967295}]},"
		"{'names': ['socket'], 'action': 'SCMP_ACT_ERRNO', 'errnoRet': 22, 'args': [{'index': 0,"
		" 'op': 'SCMP_CMP_EQ', 'value': 16}, {'index': 2, 'op': 'SCMP_CMP_EQ', 'value': 9}]},"
		"{'names': ['socket'], 'action': 'SCMP_ACT_ALLOW', 'args': [{'index': 2, 'op': 'SCMP_CMP_NE', 'value': 9}]},"
		"{'names': ['socket'], 'action': 'SCMP_ACT_ALLOW', 'args': [{'index': 0, 'op': 'SCMP_CMP_NE', 'value': 16}]}"
		"]}");
	struct spec_seccomp_rule rest = { .action = ALLOWED };
	for (size_t i = 0; i < seccomp_calls_count; i++) {
		const char *name = seccomp_calls[i].name;
		bool taken = starts_with(name, "io_uring") || strings_contain(rest.names, name) ||
		             seccomp_calls[i].number % 1024 >= SECCOMP_RECENT_FIRST;
		FOR_EACH(rule, list->rules)
			taken |= strings_contain(rule->names, name);
		if (!taken)
			*LIST_PUSH(arena, rest.names) = name;
	}
	LIST_CLONE(arena, list->rules);
	/* socketcall must be allowed before the rules for socket, which libseccomp would find at odds on i386. */
	struct spec_seccomp_rule first = list->rules.items[0];
	*LIST_PUSH(arena, list->rules) = first;
	list->rules.items[0] = rest;
	return list;
}

struct seccomp_program prepared(struct arena *arena, struct seccomp_plan plan)
{
	struct seccomp_program program;
	struct error err;
	if (seccomp_prepare(arena, &plan, NULL, &program, &err) < 0)
		fail_msg("%s", err.message);
	return program;
}
