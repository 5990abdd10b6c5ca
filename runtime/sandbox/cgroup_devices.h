/*
 * Device rules, as v1's list and as v2's eBPF program. Everything starts denied, and for each kind of access the last
 * rule that matches decides. The two translations are pure.
 */
#pragma once

#include <linux/bpf.h>

#include "sandbox/cgroup.h"

/* The most rules that may follow the last one which covers every device. */
#define DEVICE_RULES_MAX 4096

/* All that v1 can hold: one verdict, and the devices that get the opposite one. */
struct device_list {
	bool allow_by_default;
	struct device_rules exceptions; /* each of type 'b' or 'c' */
};

/* ENOTSUP for a rule that would cut a hole in an earlier one with a wildcard. */
MUST_CHECK int cgroup_device_list(struct arena *arena, struct device_rules rules, struct device_list *out,
                                  struct error *err);

struct device_program {
	struct bpf_insn *items;
	size_t count;
};

MUST_CHECK int cgroup_device_program(struct arena *arena, struct device_rules rules, struct device_program *out,
                                     struct error *err);

/* By the v1 controller where there is one, and otherwise by a program on the v2 folder. */
MUST_CHECK int cgroup_set_devices(const struct cgroup *cgroup, struct device_rules rules, struct error *err);
