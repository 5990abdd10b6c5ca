/* What went into a task, for its audit log. */
#pragma once

#include "record/facts.h"
#include "task/workspace.h"

/* A file's SHA-256; for a folder, one over its names, kinds and contents in sorted order. Follows no link inside it. */
MUST_CHECK int provenance_digest(struct arena *arena, const char *path, const char **out, struct error *err);

/* The scripts in the workspace that `command` names, with their text. None that the task cannot see. */
struct pairs provenance_scripts(struct arena *arena, const struct workspace *workspace, struct strings command,
                                size_t size_max);
