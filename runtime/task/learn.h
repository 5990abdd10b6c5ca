/* Runs trusted code as a task, and works out the tightest profile that lets it pass. */
#pragma once

#include "task/run.h"

/* As task_run. *profile is set only if the command passed. */
void learn_run(struct arena *arena, const struct runtime *runtime, const struct task_options *options,
               struct strings our_arguments, struct result *out, struct bytes *profile);
