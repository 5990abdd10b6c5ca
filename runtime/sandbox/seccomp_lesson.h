/*
 * For `learn`: a filter under which allowed calls notify too, and what its listener has found out.
 * The listener lets a call continue only if the plan's own filter would have, so learning loosens nothing.
 */
#pragma once

#include <linux/seccomp.h>

#include "sandbox/bpf_tree.h"

/* In memory that the supervisor shares with its creator. */
struct seccomp_findings {
	uint64_t first_id; /* of the notifications, which the kernel numbers in order */
	uint64_t last_id;
	uint64_t received;
	uint64_t execs;
	bool ran_from_tmp;
	bool took_other_uid;
	bool took_other_gid;
	bool made[]; /* for each of seccomp_calls */
};

struct seccomp_lesson {
	struct strings known;  /* calls that need not notify, of the native ABI. sendmsg must be one. */
	struct bpf_code plain; /* the plan's own filter; seccomp_prepare sets it */
	struct seccomp_findings *findings;
};

MUST_CHECK int seccomp_lesson_open(struct seccomp_lesson *lesson, struct error *err);
void seccomp_lesson_close(struct seccomp_lesson *lesson);

/* lesson->plain, with each call that it allows sent to the listener, but for known ones and an mmap of no code. */
MUST_CHECK int seccomp_lesson_filter(struct arena *arena, const struct seccomp_lesson *lesson, struct bpf_code *out,
                                     struct error *err);
/* What the kernel would answer under `code`, which bpf_write made. */
uint32_t seccomp_lesson_verdict(struct bpf_code code, const struct seccomp_data *call);

void seccomp_lesson_note(const struct seccomp_lesson *lesson, const struct seccomp_data *call);
/* A name is there once for each ABI in which the call was made. */
struct strings seccomp_lesson_calls(struct arena *arena, const struct seccomp_lesson *lesson);
