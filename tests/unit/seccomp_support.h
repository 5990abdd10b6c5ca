/* For the seccomp tests: a classic BPF interpreter, and lists from JSON. */
#pragma once

#include <linux/seccomp.h>

#include "sandbox/bpf_tree.h"
#include "sandbox/seccomp.h"

#define ALLOWED SECCOMP_RET_ALLOW
#define NOTIFIED SECCOMP_RET_USER_NOTIF
#define FAILS(code) (SECCOMP_RET_ERRNO | (code))

/* Fails the test on any instruction that the kernel's cache of allowed calls cannot emulate. */
uint32_t run_bpf(struct bpf_code code, const struct seccomp_data *call);
uint32_t run_program(const struct seccomp_program *program, const struct seccomp_data *call);

/* `json` has ' for ". */
struct spec_seccomp *list_from(struct arena *arena, const char *json);
/* Shaped like a container engine's: three ABIs, most calls allowed by name, and a few rules with arguments. */
struct spec_seccomp *engine_list(struct arena *arena);

struct seccomp_program prepared(struct arena *arena, struct seccomp_plan plan);
