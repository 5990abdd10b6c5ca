/* One list, compiled by libseccomp as runc would compile it. The only code that calls libseccomp. */
#pragma once

#include "sandbox/bpf_tree.h"
#include "spec/seccomp.h"

/* The most calls that a list may name, counting a name once for each rule that libseccomp is given for it. */
#define SECCOMP_RULES_MAX 4096
#define SECCOMP_RULES_WITH_ARGUMENTS_MAX 1024

struct seccomp_override {
	uint32_t arch;
	uint32_t first;
	uint32_t last;
	uint32_t action;
};

struct seccomp_layer {
	struct bpf_code code;
	/* What libseccomp cannot express. The first that matches a call answers instead of `code`. */
	LIST(struct seccomp_override) overrides;
};

enum seccomp_origin {
	SECCOMP_FROM_BUNDLE,
	/* A foreign ABI ends the whole process, and a rule for a socket call says nothing about socketcall. */
	SECCOMP_FROM_US,
};

MUST_CHECK int seccomp_layer_compile(struct arena *arena, const struct spec_seccomp *list, enum seccomp_origin origin,
                                     struct seccomp_layer *out, struct error *err);

/* Refuses a name that is no system call on any architecture. */
MUST_CHECK int seccomp_check_names(struct strings names, struct error *err);
