/*
 * Unpacks a tar stream that somebody hostile made. The work is done by a child in namespaces of its own, which has the
 * task's ids and sees nothing of the host but the folder being filled.
 */
#pragma once

#include "task/ids.h"

/* The folder that is filled, alone in the folder that the child has as its root. */
#define LAYER_ROOT "root"

/* What is left for all the layers of one image. */
struct layer_budget {
	uint64_t bytes;
	uint64_t entries;
};

#define LAYER_GIB_MAX 64
#define LAYER_ENTRIES_MAX 2000000
#define LAYER_BUDGET ((struct layer_budget){ (uint64_t)LAYER_GIB_MAX << 30, LAYER_ENTRIES_MAX })

struct layer {
	int fd;               /* a regular file at its start: tar, plain or in gzip, zstd, xz or bzip2 */
	const char *diff_id;  /* the digest of the plain tar; NULL for an archive that is no layer */
	const char *activity; /* for the progress bar; NULL shows none */
};

/* Makes the folder `name` with an empty LAYER_ROOT in it, and returns a descriptor for `name`. */
MUST_CHECK int layer_make_folder(int dir_fd, const char *name, const struct task_ids *ids, struct error *err);

/* After a failure the folder holds a part of the layer, and must be dropped. */
MUST_CHECK int layer_unpack(int folder_fd, const struct layer *layer, const struct task_ids *ids,
                            struct layer_budget *budget, struct error *err);
