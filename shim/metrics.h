/* A cgroup's statistics as containerd's clients read them: one message for v1, and another for v2. */
#pragma once

#include "sandbox/cgroup_stats.h"
#include "shim/message.h"

Pb__Any *metrics_encode(struct arena *arena, const struct cgroup_stats *stats);
