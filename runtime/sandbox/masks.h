/* Paths that the container may not write, or not see. */
#pragma once

#include "sandbox/sandbox.h"

/* A path that does not exist needs neither, and is skipped. */
MUST_CHECK int masks_apply(const struct sandbox *sandbox, struct error *err);
