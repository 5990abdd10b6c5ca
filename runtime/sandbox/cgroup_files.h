/* Finding, reading and walking a cgroup's folders. For the cgroup_*.c files only. */
#pragma once

#include "sandbox/cgroup_stats.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* The name under which the v2 hierarchy is looked up. */
#define CGROUP_V2 ""

/* Whether `name` is in a list such as "cpu,cpuacct". The empty list has only CGROUP_V2. */
bool cgroup_has_controller(const char *controllers, const char *name);
/* The container's folder in the v1 hierarchy of that controller, or in CGROUP_V2. NULL if it has none. */
const char *cgroup_folder(const struct cgroup *cgroup, const char *controller);
/* Whether limits and counters are those of v2. On a hybrid host they are v1's. */
bool cgroup_is_unified(const struct cgroup *cgroup);
/* Where the files of `controller` are, on either version. NULL if nowhere. */
const char *cgroup_controller_folder(const struct cgroup *cgroup, const char *controller);

/* Without its last newline. ENOENT for a NULL folder. */
MUST_CHECK int cgroup_get(struct arena *arena, const char *folder, const char *file, const char **out,
                          struct error *err);
/* For files that a kernel or a cgroup may lack: "" if it cannot be read. */
const char *cgroup_peek(struct arena *arena, const char *folder, const char *file);
/* The same for a descriptor that is polled, which reading rearms. NULL once the cgroup is gone. */
const char *cgroup_peek_again(struct arena *arena, int fd);
MUST_CHECK int cgroup_set(const char *folder, const char *file, const char *value, struct error *err);
/* Returns a descriptor. */
MUST_CHECK int cgroup_open(const char *folder, const char *file, int flags, struct error *err);

/* "max" is CGROUP_UNLIMITED, and what is no number is 0. */
uint64_t cgroup_parse_number(const char *text);
/* Lines of "name number". */
struct cgroup_counters cgroup_parse_counters(struct arena *arena, const char *text);
uint64_t cgroup_peek_number(struct arena *arena, const char *folder, const char *file);
uint64_t cgroup_peek_counter(struct arena *arena, const char *folder, const char *file, const char *name);

struct cgroup_visitor {
	int (*enter)(int folder_fd, void *context, struct error *err); /* before the folders beneath it */
	void (*leave)(int parent_fd, const char *name);                /* after them; not called for the top */
	void *context;
};

/* Visits `folder` and every cgroup beneath it. Either function may be NULL. What vanishes meanwhile is skipped. */
MUST_CHECK int cgroup_walk(const char *folder, const struct cgroup_visitor *visitor, struct error *err);

/* Adds the processes in and beneath `folder`. One that our pid namespace cannot see is left out, or listed as 0. */
MUST_CHECK int cgroup_collect_processes(struct arena *arena, const char *folder, struct pid_list *list,
                                        struct error *err);
