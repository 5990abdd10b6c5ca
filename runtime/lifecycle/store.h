/*
 * The state store: a folder for each container beneath the runtime's root.
 *   state.json   what has been or is about to be made, always written before the thing itself
 *   config.json  the bundle's config as it was at create
 *   exec.fifo    there from `create` until `start`
 *   restored     in its place, for a restored container: its processes wait in their frozen cgroup
 *   supervisor.sock  see supervisor/client.h
 *   complaint    what a supervisor could tell nobody else, such as that a record was lost
 * Whoever changes a container holds the lock on its folder.
 */
#pragma once

#include "lifecycle/container.h"

#define STORE_CONFIG "config.json"
#define STORE_COMPLAINT "complaint"
#define STORE_RESTORED "restored"
#define STORE_START_FIFO "exec.fifo"

MUST_CHECK int store_check_id(const char *id, struct error *err);

/* Makes the folder for container->id, and locks it. */
MUST_CHECK int store_claim(struct container *container, struct error *err);
/* Opens the folder for container->id. -EPERM if another user could have written in it. */
MUST_CHECK int store_find(struct container *container, struct error *err);
/* The same, whoever owns it. What it holds may be shown, but not acted on. */
MUST_CHECK int store_peek(struct container *container, struct error *err);

MUST_CHECK int store_save(const struct container *container, struct error *err);
/* -ENOENT if the first save has not happened. */
MUST_CHECK int store_load(struct container *container, struct error *err);

/* -ENOENT if the container was deleted while we waited. Closing the container unlocks it too. */
MUST_CHECK int store_lock(const struct container *container, struct error *err);
void store_unlock(const struct container *container);
bool store_is_locked(const struct container *container);

/* The caller holds the lock. */
MUST_CHECK int store_remove(const struct container *container, struct error *err);

/* A folder for compiled filters, under a name that no container can have. */
const char *store_seccomp_cache(struct arena *arena, const struct runtime *runtime);
