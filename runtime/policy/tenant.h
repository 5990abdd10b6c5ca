/* A tenant: a budget, from the operator's config, that all of its tasks share. docs/tenants.md has each key. */
#pragma once

#include "base/decode.h"
#include "spec/resources.h"

struct profile;

struct tenant_disk {
	const char *path;               /* a block device, or any file on one */
	uint64_t rates[THROTTLE_KINDS]; /* per second; 0 is no limit */
};

/* A budget that is not set is unlimited. */
struct tenant {
	const char *name;
	struct optional_u64 memory;
	struct optional_u64 cpus; /* in thousandths */
	struct optional_u64 pids;
	LIST(struct tenant_disk) io;
};

struct tenants {
	struct tenant *items;
	size_t count;
};

/* The task's init and its command. */
#define TENANT_PIDS_PER_TASK 2

/* Reads the config's "tenants" into a struct tenants. */
decode_reader tenants_read;

/* `config_path` is for the message. */
MUST_CHECK int tenants_find(struct arena *arena, struct tenants tenants, const char *name, const char *config_path,
                            const struct tenant **out, struct error *err);

/* Lowers the profile's default limits to the budget, so that a task sizes itself by what it can really have. */
void tenant_lower_defaults(const struct tenant *tenant, struct profile *profile);
/* Refuses limits that a task asks for and the budget could never give. */
MUST_CHECK int tenant_check_request(struct arena *arena, const struct tenant *tenant, struct optional_u64 memory,
                                    struct optional_u64 cpus, struct optional_u64 pids, struct error *err);
