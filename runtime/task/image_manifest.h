/* Finds an image's config and layers in a folder that somebody hostile made, and checks them against their digests. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* skopeo's `dir:` format: a manifest.json with its blobs beside it. */
#define IMAGE_FETCHED_MANIFEST "manifest.json"

struct image_blob {
	const char *path;   /* in the folder */
	const char *digest; /* NULL where `docker save` gives none; a layer's diff_id still holds it */
	struct optional_u64 size;
};

struct image_manifest {
	struct image_blob config;
	LIST(struct image_blob) layers;
};

/* From an OCI layout or the content of a `docker save` archive. `tag` may be NULL if it holds one image. */
MUST_CHECK int image_manifest_find(struct arena *arena, int folder_fd, const char *tag, struct image_manifest *out,
                                   struct error *err);
/* From what skopeo fetched, whose manifest must have `digest`. */
MUST_CHECK int image_manifest_fetched(struct arena *arena, int folder_fd, const char *digest,
                                      struct image_manifest *out, struct error *err);

MUST_CHECK int image_blob_read(struct arena *arena, int folder_fd, const struct image_blob *blob, struct bytes *out,
                               struct error *err);
/* Returns a descriptor at the start of the blob. `activity` is for the progress bar; NULL shows none. */
MUST_CHECK int image_blob_open(int folder_fd, const struct image_blob *blob, const char *activity, struct error *err);
