/* Finds what a task must not see in its workspace, and makes the layer that covers it. */
#pragma once

#include "task/pattern.h"
#include "task/workspace.h"

/* Fills workspace->hidden and workspace->mount.planted. EXDEV if it meets a mount. */
MUST_CHECK int workspace_hide(struct arena *arena, int root_fd, const struct patterns *hide,
                              struct workspace *workspace, struct error *err);
