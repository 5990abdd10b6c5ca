/* A throwaway file system of a fixed size on disk, for an overlay too large for memory. */
#pragma once

#include "policy/plan.h"

/*
 * Returns a detached mount of an empty file system of plan->size bytes. It lives in a nameless file in
 * plan->directory, so the kernel frees it with its last user, however that ends. Needs root on the host.
 */
MUST_CHECK int scratch_disk_open(const struct overlay_plan *plan, struct error *err);
