/* Intel RDT: a container's group in the resctrl file system. Each function does nothing when `rdt` is NULL. */
#pragma once

#include <sys/types.h>

#include "spec/spec.h"

/*
 * Changes nothing, and fails if resctrl is missing or has a group that rdt_destroy would take for this container's.
 * Call it before the container is recorded, so that undoing a failed create removes nothing of anyone else's.
 */
MUST_CHECK int rdt_check(const struct spec_intel_rdt *rdt, const char *id, struct error *err);
MUST_CHECK int rdt_create(const struct spec_intel_rdt *rdt, const char *id, struct error *err);
MUST_CHECK int rdt_add_process(const struct spec_intel_rdt *rdt, const char *id, pid_t pid, struct error *err);
/* Writes the schemata of `rdt` to a group that exists. */
MUST_CHECK int rdt_update(const struct spec_intel_rdt *rdt, const char *id, struct error *err);
/* Removes what belongs to this container alone. Can be repeated. */
MUST_CHECK int rdt_destroy(const struct spec_intel_rdt *rdt, const char *id, struct error *err);
