/*
 * Work that can block, done in a short-lived child that reports over a socket. What a worker launches becomes the
 * shim's own child when the worker ends.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

enum report_fd {
	REPORT_TERMINAL,
	REPORT_SUPERVISOR,
	REPORT_LOGGER,
	REPORT_FD_COUNT,
};

struct worker_report {
	int result;
	struct error err;
	int fds[REPORT_FD_COUNT]; /* -1 unless the work sets them; `done` may take them */
	pid_t pid;
	bool output_taken;
	bool shares_pids; /* the container's processes can outlive its init */
	char text[4096];
};

struct work {
	/* In the worker. `input` need only last until worker_start returns. */
	int (*run)(struct arena *arena, const void *input, struct worker_report *report, struct error *err);
	const void *input;
	const int *keep_fds; /* every other descriptor above 2 is closed */
	size_t keep_count;

	/* In the shim, exactly once, whatever becomes of the worker. */
	void (*done)(void *context, struct worker_report *report);
	void *context;
};

struct workers {
	struct worker *first;
	size_t count;
	struct rlimit open_files; /* as the shim was given it */
};

/* Lets the shim open as many descriptors as its hard limit allows. Workers, and what they launch, get the old limit. */
MUST_CHECK int workers_init(struct workers *workers, struct error *err);

MUST_CHECK int worker_start(struct workers *workers, const struct work *work, struct error *err);

/*
 * Reaps every child that has ended, and passes each that is no worker to `ended`. However early a launched process
 * ends, its worker's `done` comes first.
 */
void workers_reap(struct workers *workers, void (*ended)(void *context, pid_t pid, int status), void *context);
