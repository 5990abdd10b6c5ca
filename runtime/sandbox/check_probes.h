/* The probes behind check.h. Each runs in a process of its own, which it may change as it likes. */
#pragma once

#include "base/text.h"
#include "policy/host.h"

struct probe_context {
	struct arena *arena;
	const struct host *host;
	const char *directory; /* one that exists, on the file system where overlays go */
	struct text detail;    /* for a probe that succeeds to say what it found */
};

/* To hold the default profile. */
enum probe_need {
	NEEDED_ALWAYS,
	NEEDED_BY_ROOT, /* an ordinary user's container goes without, and says so */
	NEEDED_BY_USERS,
	NEEDED_ON_REQUEST,
};

struct probe {
	const char *name;
	enum probe_need need;
	int (*run)(struct probe_context *context, struct error *err);
	const char *remedy; /* unless the error has a hint of its own */
};

/* Ends with a zeroed row. */
extern const struct probe check_probes[];
