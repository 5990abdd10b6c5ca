/* A workspace is as hostile as the code in it, so a link there must not steer a path that the caller names. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/*
 * Fails if the way to `path` takes a link that lies in the workspace, or in the current folder if that could be one.
 * Both are clean and absolute, or NULL. `flag` names the path in the message.
 */
MUST_CHECK int planted_links_refuse(struct arena *arena, const char *workspace, const char *flag, const char *path,
                                    struct error *err);
