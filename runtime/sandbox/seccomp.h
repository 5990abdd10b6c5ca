/* A plan's seccomp lists as one kernel program. */
#pragma once

#include <linux/filter.h>

#include "policy/plan.h"

/* A process can have one listener only. This is who must be handed it. */
enum seccomp_listener {
	SECCOMP_LISTENER_NONE,
	SECCOMP_LISTENER_BUNDLE,     /* the agent at listenerPath; the allow-list then answers in the kernel, unseen */
	SECCOMP_LISTENER_SUPERVISOR, /* see seccomp_notice.h */
};

struct seccomp_program {
	const struct sock_filter *instructions;
	size_t count;   /* 0: no filter */
	uint32_t flags; /* SECCOMP_FILTER_FLAG_*; with NEW_LISTENER if any call notifies */
	enum seccomp_listener listener;
};

/*
 * Compiles the plan, or finds it compiled: in the executable, or in the folder `cache`, which is made if needed.
 * With a NULL or unusable cache it is only slower. May load libseccomp, so call it on the host's side.
 */
MUST_CHECK int seccomp_prepare(struct arena *arena, const struct seccomp_plan *plan, const char *cache,
                               struct seccomp_program *out, struct error *err);

/* Binds the calling thread, in one system call. *listener_fd is the listener, or -1. */
MUST_CHECK int seccomp_install(const struct seccomp_program *program, int *listener_fd, struct error *err);
