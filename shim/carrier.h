/*
 * A thread that carries one stream. Any call on a container's pipe, even close, waits for the pipe's lock, which the
 * container can hold for as long as it likes; so the event loop leaves them all to a carrier. A carrier only makes
 * system calls, on memory and descriptors of its own, so it is safe to fork beside it.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define CARRIER_TRAILER_MAX ((size_t)16 * 1024)

/* The descriptors are non-blocking. */
struct carrier_route {
	int source_fd;
	int sink_fd;         /* -1 discards */
	int spare_reader_fd; /* for a sink that is a FIFO, so that its real reader can come and go; or -1 */
	bool is_output;      /* if the sink fails, go on and discard, rather than break the writer's pipe */
	bool held;           /* the sink stays open after the source's end, until CARRIER_RELEASE */
};

enum carrier_verb {
	CARRIER_START,   /* takes over `route` */
	CARRIER_CLOSE,   /* takes over `fd`, and closes it */
	CARRIER_PUSH,    /* moves what it can, enlarging a sink that is full, and answers */
	CARRIER_RELEASE, /* the rest of the message is to follow all that the source gives */
	CARRIER_DISCARD, /* closes the sink, and discards from now on */
};

struct carrier_order {
	enum carrier_verb verb;
	int fd;
	struct carrier_route route;
};

enum carrier_state {
	CARRIER_MOVING,
	CARRIER_DRY,     /* all that the source gave so far is delivered */
	CARRIER_BLOCKED, /* the sink is full */
	CARRIER_ENDED,   /* the source has ended, and all is delivered */
};

/* Sent for each CARRIER_PUSH, and on reaching CARRIER_ENDED. */
struct carrier_report {
	bool is_answer;
	enum carrier_state state;
	uint64_t moved; /* since the first CARRIER_PUSH */
};

/* Returns a socket for orders and reports. When that is shut down, the carrier closes what it has, and ends. */
MUST_CHECK int carrier_spawn(struct error *err);
