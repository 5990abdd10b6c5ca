/* The way from our clone to the container's command. The order of its steps is in steps.c and nowhere else. */
#pragma once

#include "sandbox/sandbox.h"

/* In the new process. A failure goes to the parent, or after `create`, to whoever starts the container. */
_Noreturn void steps_run(struct sandbox *sandbox);
