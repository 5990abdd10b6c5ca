/* A cgroup's statistics with the keys of runc's `events`, in its order, and without the zeros that it leaves out. */
#pragma once

#include "sandbox/cgroup_stats.h"

void stats_write_json(struct json_writer *writer, const char *key, const struct cgroup_stats *stats);
