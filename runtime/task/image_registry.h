/* Registries, through skopeo, so that logins, mirrors, proxies and signature policy are those of the host. */
#pragma once

#include "task/image_manifest.h"

/* Fetches this machine's image into a new folder in `work`, and returns a descriptor for that folder. */
MUST_CHECK int registry_fetch(struct arena *arena, const char *name, const char *work, struct image_manifest *out,
                              struct error *err);

/* The digest of the config that `name` has now, without fetching a layer. */
MUST_CHECK int registry_peek(struct arena *arena, const char *name, const char **digest, struct error *err);
