/* The lists in seccomp/, as a profile has edited them. */
#pragma once

#include <fcntl.h>

#include "policy/plan.h"

/* With any of these flags, an open counts as a write. */
#define SECCOMP_WRITE_FLAGS (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)

/* What the `watch` list answers for a denial that is reported although its errno is not EPERM, and for a write. */
#define SECCOMP_WATCH_DENIAL (SECCOMP_RET_TRACE | 1)
#define SECCOMP_WATCH_WRITE (SECCOMP_RET_TRACE | 2)

struct seccomp_lists {
	struct spec_seccomp *calls;     /* the allow-list */
	struct spec_seccomp *arguments; /* what it may not be used for; compared on 32 bits */
	struct spec_seccomp *watch;     /* no filter, but marks for the plan's notifications */
};

/* The name of each allow-list in turn, then NULL. */
const char *seccomp_list_name(size_t index);

MUST_CHECK int seccomp_lists_load(struct arena *arena, const struct seccomp_plan *plan, struct seccomp_lists *out,
                                  struct error *err);
