/* What a command is called with, and the few things that most commands do with it. */
#pragma once

#include "cli/arguments.h"
#include "cli/inherited.h"
#include "lifecycle/container.h"

struct invocation {
	struct arena *arena;
	const struct arguments *global;
	const struct arguments *arguments;
	struct strings words; /* the whole command line, in main's own memory */
	struct runtime runtime;
	struct inherited inherited; /* for a command that launches */
};

/* Fills in call->runtime from the global flags and the host. */
MUST_CHECK int invocation_prepare(struct invocation *call, const struct log *log, struct error *err);

/* Opens the container that the first operand names. */
MUST_CHECK int invocation_open(const struct invocation *call, struct container *out, struct error *err);
/* `path` made absolute and clean. NULL stays NULL. */
MUST_CHECK int invocation_path(const struct invocation *call, const char *path, const char **out, struct error *err);

/* To standard output. A document gets a newline after it. */
MUST_CHECK int print_text(const struct text *text, struct error *err);
MUST_CHECK int print_json(struct json_writer *writer, struct error *err);
