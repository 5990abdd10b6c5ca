/* Id maps of user namespaces, written from outside. */
#pragma once

#include <sys/types.h>

#include "spec/mount.h"

/* Maps the new user namespace of `pid`. An ordinary user gets more than its own ids through newuidmap and newgidmap. */
MUST_CHECK int idmap_write(int proc_fd, pid_t pid, struct id_maps uids, struct id_maps gids, struct error *err);

/* The user namespace of our child `pid`. */
MUST_CHECK int idmap_open_namespace(int proc_fd, pid_t pid, struct error *err);
/* A user namespace that exists only to carry a mapping, for an idmapped mount. */
MUST_CHECK int idmap_make_namespace(int proc_fd, struct id_maps uids, struct id_maps gids, struct error *err);

/* The host's id for one in the container. With no maps it is the same; false if it is not mapped. */
bool idmap_to_host(struct id_maps maps, uint32_t id, uint32_t *host_id);
