/*
 * Carries bytes between our standard streams and a container's terminal, from somebody else's poll loop.
 * Each direction has its own buffer, so one that is full holds up neither the other nor the loop.
 */
#pragma once

#include <limits.h>
#include <poll.h>
#include <termios.h>

#include "base/error.h"

/* Fits a new terminal to our streams: its size, unless it has one, and its line ends. Call it before anything runs. */
MUST_CHECK int terminal_prepare(int master_fd, struct error *err);

struct terminal_buffer {
	/* Our streams are shared, so they stay blocking. A pipe that polls as writable takes this much at once. */
	char data[PIPE_BUF];
	size_t start;
	size_t end;
};

/* Starts as TERMINAL_RELAY_NONE, on which every function but open does nothing. */
struct terminal_relay {
	int master_fd; /* -1 once the relay is closed */
	int peer_fd;
	struct terminal_buffer input;
	struct terminal_buffer output;
	bool input_only; /* somebody else reads the output; set it before the relay is opened */
	bool input_ended;
	bool line_unfinished; /* the last input was not a newline */
	unsigned interrupts;  /* how many times in a row Ctrl-C was typed */
	bool hung_up;         /* nobody has the container's side open */
	bool finishing;
	size_t drained; /* since finishing began */
	bool raw;
	struct termios saved; /* of our standard input, while it is raw */
};

#define TERMINAL_RELAY_NONE ((struct terminal_relay){ .master_fd = -1, .peer_fd = -1 })
#define TERMINAL_WATCH_COUNT 3

/* Owns `master_fd`, also on failure. A terminal on our standard input is raw until the relay closes. */
MUST_CHECK int terminal_relay_open(struct terminal_relay *relay, int master_fd, struct error *err);
/* Restores our terminal and hangs up the container's. Can be repeated. */
void terminal_relay_close(struct terminal_relay *relay);

/* Fill in TERMINAL_WATCH_COUNT entries for poll, and act on them after it. If output fails, the relay closes. */
void terminal_relay_watch(const struct terminal_relay *relay, struct pollfd *watches);
MUST_CHECK int terminal_relay_move(struct terminal_relay *relay, const struct pollfd *watches, struct error *err);

/* For SIGWINCH. */
void terminal_relay_resize(const struct terminal_relay *relay);
/* The process has ended: input stops, and the relay closes itself once the output is delivered. */
void terminal_relay_finish(struct terminal_relay *relay);
