/* Profiles, configs and plans from short pieces of text, in which ' stands for ". */
#pragma once

#include "unit.h"

#include "policy/plan.h"
#include "policy/profile.h"

struct fixture {
	struct arena arena;
	struct error err;
	struct host host; /* root, on a recent kernel */
	const char *folder;
};

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define POLICY_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

struct bytes quoted(struct fixture *f, const char *text);
/* Writes a file beneath f->folder, and returns its path. */
const char *put_file(struct fixture *f, const char *name, const char *text);

/* A shipped profile's name, or the members of a profile that extends "default". */
const struct profile *profile_of(struct fixture *f, const char *text);
/* A config with the five usual namespaces, over which `members` are laid. */
const struct spec *spec_of(struct fixture *f, const char *members);
const struct plan *plan_of(struct fixture *f, const char *profile, const char *members);
/* The message with which planning fails. */
const char *refusal_of(struct fixture *f, const char *profile, const char *members);
const char *joined(struct fixture *f, struct strings list);
