/* Where a shim keeps things: its socket, each namespace's state store, and notes in a bundle for a later `delete`. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define ADDRESS_SCHEME "unix://"

/* The same for every container of a `group` in one namespace of one containerd. */
const char *places_socket(struct arena *arena, const char *containerd, const char *namespace, const char *group);
/* Returns a listening socket, or -EADDRINUSE if a shim serves there already. */
MUST_CHECK int places_listen(const char *socket_path, struct error *err);
MUST_CHECK int places_note_socket(const char *bundle, const char *socket_path, struct error *err);
/* Removes the socket that is noted in `bundle`, unless a shim still serves there. */
void places_remove_dead_socket(const char *bundle);

/* `root` is from the runtime options, or NULL. */
const char *places_store(struct arena *arena, const char *root, const char *namespace);
MUST_CHECK int places_note_store(const char *bundle, const char *store, struct error *err);
/* The one that is noted, or else the usual one. */
const char *places_noted_store(struct arena *arena, const char *bundle, const char *namespace);
