/* Carries one stream from a source to a sink without blocking: by splice between pipes, otherwise by copying. */
#pragma once

#include "shim/reactor.h"

struct pump {
	struct reactor *reactor;
	reactor_callback *changed; /* called when the pump has delivered all that it will; must not free it */
	void *context;

	/* The owner sets these before pump_start. The descriptors are non-blocking, and the pump's to close. */
	struct reactor_watch source;
	struct reactor_watch sink; /* -1 discards */
	int spare_reader_fd;       /* for a sink that is a FIFO, so that its real reader can come and go; or -1 */
	bool is_output;            /* if the sink fails, go on and discard, rather than break the writer's pipe */
	bool held;                 /* the sink stays open after the source's end, until pump_release */

	bool started;
	bool splices;
	bool blocked; /* waiting for the sink */
	uint64_t moved;
	char *pending;
	size_t pending_size;
	size_t pending_done;
	char *trailer;
	struct reactor_timer linger;
};

void pump_init(struct pump *pump, struct reactor *reactor, reactor_callback *changed, void *context);
void pump_start(struct pump *pump);
/* Moves what can be moved now. The event loop does this by itself. */
void pump_move(struct pump *pump);
/* Lets a held pump end, with `trailer` after all that its source gave. */
void pump_release(struct pump *pump, const char *trailer);
/* Enlarges a sink that is a pipe, so that what is still on its way fits even if nobody reads. */
void pump_make_room(struct pump *pump);
/* Closes the sink, and discards from now on. */
void pump_discard(struct pump *pump);
bool pump_has_delivered(const struct pump *pump);
/* Can be repeated. */
void pump_close(struct pump *pump);
