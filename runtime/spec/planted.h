/* Files that runberm itself puts in a container, in memory that goes with it. No config can ask for them. */
#pragma once

#include <time.h>

#include "base/macros.h"

struct planted_file {
	const char *path; /* relative, and after the folder that holds it */
	/* S_IFDIR, S_IFREG or S_IFLNK with permission bits; or S_IFCHR, which hides that name in the folder beneath. */
	uint32_t mode;
	struct bytes content;     /* of a file, or a link's target followed by a NUL */
	struct timespec modified; /* zero: now */
};

struct planted_files {
	struct planted_file *items;
	size_t count;
};
