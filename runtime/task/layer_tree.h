/*
 * Applies one layer's entries to the tree that the layers below it left. Every path is resolved as if the tree were
 * "/", and the last component of none is followed. Nobody else may be changing the tree.
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "task/layer.h"

struct tree_attribute {
	const char *name;
	const void *value;
	size_t size;
};

struct tree_entry {
	const char *path;
	const char *hard_link;     /* if given, all that follows is ignored */
	const char *symbolic_link; /* for S_IFLNK */
	mode_t mode;               /* with the type */
	uint64_t uid;
	uint64_t gid;
	struct timespec modified;
	LIST(struct tree_attribute) attributes;

	/* For S_IFREG. */
	uint64_t size;
	int (*copy_content)(void *context, int fd, uint64_t size, struct error *err);
	void *context;
};

struct dated_folder {
	const char *path;
	struct timespec modified;
};

/* Starts zeroed but for the first three. */
struct tree {
	int root_fd;
	bool keep_owners;
	struct layer_budget left;

	struct arena arena;
	void *own; /* the names that this layer made, which its whiteouts leave alone */
	LIST(struct dated_folder) folders;
};

MUST_CHECK int tree_apply(struct tree *tree, const struct tree_entry *entry, struct error *err);
/* After the last entry, since filling a folder changes its time. */
void tree_date_folders(const struct tree *tree);
void tree_free(struct tree *tree);

MUST_CHECK int tree_spend_bytes(uint64_t *left, uint64_t bytes, struct error *err);
