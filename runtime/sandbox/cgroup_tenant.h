/*
 * The cgroup that a tenant's tasks share. For the cgroup_*.c files only.
 * It is never removed, so a task that ends cannot take it from under one that starts.
 */
#pragma once

#include "policy/tenant.h"
#include "sandbox/cgroup.h"

/*
 * If budgets are held in the hierarchy `own`, and the caller may make the tenant's folder there, gives `cgroup` its
 * place in that folder and returns true.
 */
bool cgroup_tenant_place(struct arena *arena, const struct cgroup_plan *plan, const struct cgroup_hierarchy *own,
                         bool unified, const struct host *host, struct cgroup *cgroup);

/* Makes the tenant's folders. Sets *lock_fd, if there are any: until it is closed, no other task changes the budget. */
MUST_CHECK int cgroup_tenant_open(struct arena *arena, const struct cgroup *cgroup, const struct tenant *tenant,
                                  int *lock_fd, struct error *err);
/* Once the task's own folders are there: makes the kernel's limits those of `tenant`, lifting any that it lacks. */
MUST_CHECK int cgroup_tenant_hold(struct arena *arena, const struct cgroup *cgroup, const struct tenant *tenant,
                                  struct error *err);

/* cgroup_tenant_io.c: the same for disks, given the tenant's folder in the hierarchy that limits them. */
MUST_CHECK int cgroup_tenant_hold_io(struct arena *arena, const char *folder, bool unified, const struct tenant *tenant,
                                     struct error *err);
/* Pure. The lines to write to a file of limits by device that holds `current`, for it to hold `wanted`. */
struct strings cgroup_tenant_io_changes(struct arena *arena, struct strings current, struct strings wanted,
                                        const char *unlimited);
