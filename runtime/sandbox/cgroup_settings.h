/* From resources to the values of control files, for v1 and v2. Pure: nothing here looks at the host. */
#pragma once

#include "spec/resources.h"

enum cgroup_version {
	CGROUP_VERSION_1,
	CGROUP_VERSION_2,
};

enum {
	/* A kernel that lacks the file has nothing to limit, or limits it by another. */
	SETTING_OPTIONAL = 1,
	/* The file may be missing if the host has no swap. */
	SETTING_SWAP = 2,
	/* The kernel checks it against a neighbour, so it may be refused until the neighbour has been written. */
	SETTING_DEPENDENT = 4,
};

struct cgroup_setting {
	const char *field; /* beneath linux.resources */
	const char *limit; /* its name in a plan's `defaulted`, or NULL */
	const char *controller;
	const char *file;
	const char *value;
	const char *fallback_file; /* for a kernel or a disk without `file`; or NULL */
	const char *fallback_value;
	unsigned flags;
};

struct cgroup_settings {
	struct cgroup_setting *items;
	size_t count;
};

/* In the order of writing. Device rules are not among them. A field that the version has no place for is an error. */
MUST_CHECK int cgroup_translate(struct arena *arena, const struct spec_resources *resources,
                                enum cgroup_version version, struct cgroup_settings *out, struct error *err);

/* The curve through both scales' least, default and greatest values: 2, 1024 and 262144 to 1, 100 and 10000. */
uint64_t cgroup_weight_from_shares(uint64_t shares);
