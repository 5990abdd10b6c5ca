/* One task from its options to its result: prepared, run in the foreground, emptied of its outputs, and removed. */
#pragma once

#include "lifecycle/container.h"
#include "task/options.h"

#define TASK_STATUS_REFUSED 125

/*
 * Whatever happens, *out says what, and what a person should know has gone to runtime->log.
 * `our_arguments` are main's own; see sandbox/reaper.h. The caller must have gone through executable_seal.
 */
void task_run(struct arena *arena, const struct runtime *runtime, const struct task_options *options,
              struct strings our_arguments, struct result *out);

/* The result of a task that never ran. `id` and `profile` may be NULL. */
struct result task_refusal(struct arena *arena, const char *id, const char *profile, const struct error *why);
