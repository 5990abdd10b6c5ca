/*
 * Unpacked images on disk, shared by all of one user's processes.
 *
 *     lock              one byte of it is locked for each name, image and work folder that is being made
 *     names/HASH        which image a reference meant when it was last read
 *     unpacked/DIGEST/  root/, config.json and size; whoever uses it holds a shared lock on config.json
 *     work/NUMBER/      what is not finished, or is being removed; rubbish once its byte is not locked
 *
 * An image enters and leaves unpacked/ by one rename, so it is there whole or not at all.
 */
#pragma once

#include "task/image.h"

/* Changes with the layout above, and with what a given image unpacks to. */
#define CACHE_FORMAT "v1"

struct cache {
	struct arena *arena;
	const char *path;
	int fd;
};

void cache_close(struct cache *cache);
#define AUTO_CACHE __attribute__((cleanup(cache_close)))
/* Without `create`, a cache that is not there is -ENOENT. */
MUST_CHECK int cache_open(struct arena *arena, const struct host *host, bool create, struct cache *out,
                          struct error *err);

struct cache_name {
	const char *name;
	const char *digest;
	const char *stamp; /* of a local source, to tell when it has changed */
};

/* False if there is none. */
bool cache_find_name(const struct cache *cache, const char *name, struct cache_name *out);
MUST_CHECK int cache_set_name(const struct cache *cache, const struct cache_name *name, struct error *err);

/* Each waits its turn, and returns a descriptor that holds the lock. A name is locked before an image. */
MUST_CHECK int cache_lock_name(const struct cache *cache, const char *name, struct error *err);
MUST_CHECK int cache_lock_image(const struct cache *cache, const char *digest, struct error *err);

/* Returns the image's config.json, which keeps it from being pruned; -ENOENT if it is not in the cache. */
MUST_CHECK int cache_hold(const struct cache *cache, const char *digest, struct error *err);
const char *cache_root(const struct cache *cache, const char *digest);

struct cache_work {
	const char *path;
	int fd;
	int lock_fd;
};

#define CACHE_WORK_NONE ((struct cache_work){ .fd = -1, .lock_fd = -1 })
/* Removes the folder. */
void cache_end_work(struct cache_work *work);
#define AUTO_WORK __attribute__((cleanup(cache_end_work)))
/* Makes a folder to work in, after clearing those whose owners have died. */
MUST_CHECK int cache_begin_work(const struct cache *cache, struct cache_work *out, struct error *err);

/* Moves `folder`, which is in `work` and has the root in it, into the cache. Returns what cache_hold would. */
MUST_CHECK int cache_publish(const struct cache *cache, const struct cache_work *work, const char *folder,
                             const char *digest, struct bytes config, uint64_t size, struct error *err);

MUST_CHECK int cache_list(const struct cache *cache, struct image_summaries *out, struct error *err);
/* Returns 1 if the image was removed, and 0 if it is in use or gone. Needs no room on the disk. */
MUST_CHECK int cache_remove(const struct cache *cache, const char *digest, struct error *err);
/* Drops the names of images that are gone, and work folders whose owners have died. */
void cache_tidy(const struct cache *cache);
