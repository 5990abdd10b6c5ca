/* Clears what a task leaves when its caller is killed before it has a supervisor, or both are killed at once. */
#pragma once

#include "lifecycle/container.h"

/*
 * Deletes each container that `is_ours` and that nobody has attended for a minute. It looks at most once a minute, and
 * otherwise costs one system call. `container` has no more than its id if its create was killed very early.
 */
void abandoned_sweep(const struct runtime *runtime, bool (*is_ours)(const struct container *container));
