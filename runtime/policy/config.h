/* The operator's config: which profile containers get, and which others they may ask for. */
#pragma once

#include "base/decode.h"
#include "policy/host.h"

struct config {
	const char *path;           /* where it was read from, or where an operator would put one */
	struct strings folders;     /* where named profiles are looked for, in order */
	const char *profile;        /* a name, or a file that can be opened from here */
	struct strings requestable; /* names */
};

/* The keys of the file. */
extern const struct field config_fields[];

/* Reads `path`. If that is NULL: an unprivileged caller's own config, or else the system's, or else the defaults. */
MUST_CHECK int config_load(struct arena *arena, const char *path, const struct host *host, struct config *out,
                           struct error *err);
/* Pure. Lays the text's keys over `config`. */
MUST_CHECK int config_parse(struct arena *arena, struct bytes text, struct config *config, struct error *err);

/* Where this caller's overlays go unless a profile says otherwise. NULL for a user who has no home. */
const char *config_overlay_directory(struct arena *arena, const struct host *host);
