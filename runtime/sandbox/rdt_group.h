/* What rdt.h does, beneath a given root of resctrl. */
#pragma once

#include <sys/types.h>

#include "spec/spec.h"

struct rdt_group {
	int root_fd;
	const struct spec_intel_rdt *rdt;
	const char *id;
};

MUST_CHECK int rdt_group_check(const struct rdt_group *group, struct error *err);
MUST_CHECK int rdt_group_create(const struct rdt_group *group, struct error *err);
MUST_CHECK int rdt_group_add_process(const struct rdt_group *group, pid_t pid, struct error *err);
MUST_CHECK int rdt_group_update(const struct rdt_group *group, struct error *err);
MUST_CHECK int rdt_group_destroy(const struct rdt_group *group, struct error *err);

/* Whether the text of a schemata file already says all that writing the lines of `wanted` would. */
bool rdt_schemata_match(const char *present, const char *wanted);
