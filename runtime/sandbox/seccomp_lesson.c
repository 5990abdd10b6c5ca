#include "sandbox/seccomp_lesson.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "sandbox/seccomp_generated.h"
#include "sandbox/seccomp_notice.h"

/* Both architectures are little-endian. */
#define PROTECTION_OFFSET offsetof(struct seccomp_data, args[2])

static size_t findings_size(void)
{
	return sizeof(struct seccomp_findings) + seccomp_calls_count * sizeof(bool);
}

int seccomp_lesson_open(struct seccomp_lesson *lesson, struct error *err)
{
	void *shared = mmap(NULL, findings_size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return error_from_errno(err, "make room for what is learned");
	lesson->findings = shared;
	return 0;
}

void seccomp_lesson_close(struct seccomp_lesson *lesson)
{
	if (lesson->findings)
		munmap(lesson->findings, findings_size());
	lesson->findings = NULL;
}

struct builder {
	struct arena *arena;
	LIST(struct sock_filter) code;
};

static void emit(struct builder *builder, uint16_t code, uint32_t k, uint8_t if_true, uint8_t if_false)
{
	*LIST_PUSH(builder->arena, builder->code) = (struct sock_filter){ code, if_true, if_false, k };
}

/* Until they are aimed, a jump says only which of the two copies it is for. */
enum {
	TO_NOTIFYING,
	TO_PLAIN
};

static void emit_choice(struct builder *builder, struct strings known)
{
	emit(builder, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
	emit(builder, BPF_JMP | BPF_JEQ, seccomp_abis[0].arch, 1, 0);
	emit(builder, BPF_JMP | BPF_JA, TO_NOTIFYING, 0, 0);
	emit(builder, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	emit(builder, BPF_JMP | BPF_JEQ, SYS_mmap, 0, 4);
	emit(builder, BPF_LD | BPF_W | BPF_ABS, PROTECTION_OFFSET, 0, 0);
	emit(builder, BPF_JMP | BPF_JSET, PROT_EXEC, 0, 1);
	emit(builder, BPF_JMP | BPF_JA, TO_NOTIFYING, 0, 0);
	emit(builder, BPF_JMP | BPF_JA, TO_PLAIN, 0, 0);
	for (const struct seccomp_call *call = seccomp_calls; call < seccomp_calls + seccomp_calls_count; call++) {
		if (call->arch != seccomp_abis[0].arch || call->number > seccomp_abis[0].last ||
		    !strings_contain(known, call->name))
			continue;
		emit(builder, BPF_JMP | BPF_JEQ, call->number, 0, 1);
		emit(builder, BPF_JMP | BPF_JA, TO_PLAIN, 0, 0);
	}
}

int seccomp_lesson_filter(struct arena *arena, const struct seccomp_lesson *lesson, struct bpf_code *out,
                          struct error *err)
{
	struct builder builder = { .arena = arena };
	emit_choice(&builder, lesson->known);
	size_t choice_size = builder.code.count;
	for (size_t i = 0; i < choice_size; i++) {
		struct sock_filter *jump = &builder.code.items[i];
		if (jump->code == (BPF_JMP | BPF_JA))
			jump->k = (uint32_t)(choice_size - i - 1 + (jump->k == TO_PLAIN ? lesson->plain.count : 0));
	}
	FOR_EACH(step, lesson->plain) {
		bool allows = step->code == (BPF_RET | BPF_K) && step->k == SECCOMP_RET_ALLOW;
		emit(&builder, step->code, allows ? SECCOMP_RET_USER_NOTIF : step->k, step->jt, step->jf);
	}
	FOR_EACH(step, lesson->plain)
		emit(&builder, step->code, step->k, step->jt, step->jf);
	if (builder.code.count > BPF_MAXINSNS)
		return error_set(err, E2BIG,
		                 "the profile's seccomp filter is too long to learn under; use \"default\"");
	*out = (struct bpf_code){ builder.code.items, builder.code.count };
	return 0;
}

uint32_t seccomp_lesson_verdict(struct bpf_code code, const struct seccomp_data *call)
{
	uint32_t value = 0;
	for (size_t at = 0; at < code.count; at++) {
		const struct sock_filter *step = &code.items[at];
		switch (step->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			if (step->k > sizeof(*call) - sizeof(value))
				return SECCOMP_RET_KILL_PROCESS;
			memcpy(&value, (const char *)call + step->k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND:
			value &= step->k;
			break;
		case BPF_JMP | BPF_JA:
			at += step->k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += value == step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JGT:
			at += value > step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += value >= step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JSET:
			at += value & step->k ? step->jt : step->jf;
			break;
		case BPF_RET | BPF_K:
			return step->k;
		default:
			return SECCOMP_RET_KILL_PROCESS;
		}
	}
	return SECCOMP_RET_KILL_PROCESS;
}

void seccomp_lesson_note(const struct seccomp_lesson *lesson, const struct seccomp_data *call)
{
	const struct seccomp_call *named = seccomp_call_find(call->arch, (uint32_t)call->nr);
	if (named)
		lesson->findings->made[named - seccomp_calls] = true;
}

struct strings seccomp_lesson_calls(struct arena *arena, const struct seccomp_lesson *lesson)
{
	struct strings names = { 0 };
	for (size_t i = 0; i < seccomp_calls_count; i++)
		if (lesson->findings->made[i])
			*LIST_PUSH(arena, names) = seccomp_calls[i].name;
	return names;
}
