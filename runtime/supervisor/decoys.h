/*
 * Made-up credential files, which honest code has no reason to open. Each is bound from the state folder, and under a
 * lease: the kernel holds whoever opens it and signals the supervisor. inotify would tell only afterwards, has few
 * instances for each user, and sleeps when it is closed.
 */
#pragma once

#include <sys/types.h>

#include "policy/plan.h"

#define DECOYS_MAX 3

struct decoy {
	const char *path; /* in the sandbox */
	const char *name; /* in the state folder */
	int fd;           /* holds the lease; closing it lets the opener go on */
};

/* Starts zeroed. */
struct decoys {
	size_t count;
	struct decoy items[DECOYS_MAX];
};

/*
 * Makes the files in the state folder, `dir_fd` at `folder`, and adds their mounts to `spec`. There is none where the
 * image or a mount has something of its own.
 */
MUST_CHECK int decoys_plant(struct arena *arena, const struct plan *plan, int dir_fd, const char *folder,
                            struct spec *spec, struct decoys *decoys, struct error *err);
/* Once they are mounted: takes the leases, and the names, so that nothing on the host opens one by accident. */
MUST_CHECK int decoys_arm(struct decoys *decoys, int dir_fd, struct error *err);
/* From now on SIGIO goes to that process, which must have it blocked. */
void decoys_hand_over(const struct decoys *decoys, pid_t supervisor);
/* NULL if there is none. */
struct decoy *decoys_find_opened(struct decoys *decoys);
void decoys_close(struct decoys *decoys);
