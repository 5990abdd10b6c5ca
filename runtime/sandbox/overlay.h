/* The overlay that takes a container's writes, so that its image gets none. */
#pragma once

#include "sandbox/sandbox.h"

/*
 * Returns a detached overlay of the folder `lower_fd`. What backs it is mounted over that folder for as long as the
 * host's mounts are in view, because older kernels take no layer from a detached mount. Changes the working directory.
 */
MUST_CHECK int overlay_open(const struct sandbox *sandbox, int lower_fd, struct error *err);
