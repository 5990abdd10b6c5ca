/* A config's "linux.seccomp", which is also the format of the allow-lists in seccomp/. */
#pragma once

#include "base/json.h"

#define SECCOMP_ARGUMENTS_MAX 6

struct spec_seccomp_argument {
	uint32_t index;
	uint32_t op; /* libseccomp's enum scmp_compare */
	uint64_t value;
	uint64_t value_two;
};

struct spec_seccomp_rule {
	struct strings names;
	uint32_t action; /* SECCOMP_RET_*, with its errno */
	LIST(struct spec_seccomp_argument) arguments;
};

struct spec_seccomp {
	uint32_t default_action;
	LIST(uint32_t) architectures; /* libseccomp's tokens */
	bool flags_given;
	uint32_t flags; /* SECCOMP_FILTER_FLAG_* */
	const char *listener_path;
	const char *listener_metadata;
	LIST(struct spec_seccomp_rule) rules;
};

MUST_CHECK int spec_decode_seccomp(struct arena *arena, const struct json *value, struct spec_seccomp **out,
                                   struct error *err);
