/*
 * Carries a sandbox's output to where its caller wanted it, from the supervisor's poll loop, which it never blocks.
 * A stream is read only once its last chunk was written, so a slow reader slows the sandbox as it would without us.
 */
#pragma once

#include <poll.h>

#include "record/audit.h"
#include "supervisor/workflow_guard.h"

#define RELAY_STREAMS 2
#define RELAY_DESCRIPTORS (2 * RELAY_STREAMS + 1)

/* How to write without blocking. The caller's descriptor is shared with others, so it cannot be made non-blocking. */
enum relay_sink {
	RELAY_SINK_PLAIN, /* a file, or a pipe or terminal that we opened again for ourselves */
	RELAY_SINK_SOCKET,
	RELAY_SINK_SHARED, /* one that we may not open again: a timer cuts the write short */
};

struct relay_stream {
	int source_fd; /* -1 once it has ended */
	int sink_fd;
	enum relay_sink sink;
	bool guarded;
	struct workflow_guard guard;
	bool line_unfinished;
	size_t drained; /* since the sandbox ended */
	char *buffer;
	size_t start;
	size_t end;
};

struct relay {
	struct relay_stream streams[RELAY_STREAMS]; /* by enum audit_stream */
	int sandbox_fds[RELAY_STREAMS];             /* what the sandbox gets as its standard output and error */
	int peer_fd;                                /* the sandbox's side of a terminal */
	bool terminal;
	bool joined; /* the first stream carries both */
	struct optional_u64 cap;
	uint64_t passed;
	bool truncated;
	bool finishing;
};

struct relay_options {
	int sinks[RELAY_STREAMS]; /* borrowed */
	struct optional_u64 cap;
	bool guard_workflow; /* for each sink that is not a regular file; see workflow_guard.h */
};

/* A relay that carries nothing. It can be opened once, and must be closed even if that fails. */
void relay_init(struct relay *relay);
MUST_CHECK int relay_open_pipes(struct relay *relay, const struct relay_options *options, struct error *err);
/* Takes the output side of a terminal, whose master is borrowed, to the first sink. */
MUST_CHECK int relay_open_terminal(struct relay *relay, const struct relay_options *options, int master_fd,
                                   struct error *err);
void relay_close(struct relay *relay);
/* For the process that relays: closes the sandbox's ends, and gives what must stay open; -1 where there is none. */
void relay_take_over(struct relay *relay, int out[RELAY_DESCRIPTORS]);

/* When poll reports on this, or relay_is_due: call relay_read, relay_accept with what that gave, and relay_write. */
struct pollfd relay_watch(const struct relay *relay, enum audit_stream which);
bool relay_is_due(const struct relay *relay, enum audit_stream which);
/* What the sandbox wrote, before any cap; perhaps nothing. */
struct bytes relay_read(struct relay *relay, enum audit_stream which);
void relay_accept(struct relay *relay, enum audit_stream which, struct bytes chunk);
/* After a failure the sandbox's own writes to a pipe fail with EPIPE, and those to a terminal are discarded. */
MUST_CHECK int relay_write(struct relay *relay, enum audit_stream which, struct error *err);

/* Adds a short line of our own. */
void relay_say(struct relay *relay, enum audit_stream which, const char *line);
/* The sandbox has ended: each stream ends once it is empty. */
void relay_finish(struct relay *relay);
bool relay_is_done(const struct relay *relay);
