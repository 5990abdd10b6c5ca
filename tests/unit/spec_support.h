/* For tests that read JSON. Their texts use ' for ", to stay legible in C. */
#pragma once

#include "spec/spec.h"
#include "unit.h"

struct bytes requoted(struct arena *arena, const char *text);

/* A config in the bundle /bundle, with `members` after its version and root. The test fails if it is refused. */
struct spec *config_with(struct arena *arena, const char *members);

struct refusal {
	const char *input;
	const char *message; /* a part of it */
};

/* Each input is put between `before` and `after` to make the members of a config, which must be refused. */
void assert_refusals(const char *before, const char *after, const struct refusal *cases, size_t count);
