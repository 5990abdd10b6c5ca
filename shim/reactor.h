/* The shim's one event loop: descriptors and timers. A callback may free any watch or timer, once it is stopped. */
#pragma once

#include <sys/epoll.h>

#include "base/error.h"

struct reactor {
	int epoll_fd;
	struct reactor_timer *timers;
	bool done;
};

typedef void reactor_callback(void *context);

/* Owns `fd`, which may be -1. */
struct reactor_watch {
	int fd;
	reactor_callback *ready;
	void *context;
	uint32_t events;
};

struct reactor_timer {
	reactor_callback *expired;
	void *context;
	bool running;
	uint64_t deadline_ms;
	struct reactor_timer *next;
};

MUST_CHECK int reactor_open(struct reactor *reactor, struct error *err);
/* Returns once a callback has set `done`. */
MUST_CHECK int reactor_run(struct reactor *reactor, struct error *err);

/* Level-triggered. With no `events` not even a hang-up is reported. False if the kernel refuses. */
bool reactor_watch_for(struct reactor *reactor, struct reactor_watch *watch, uint32_t events);
void reactor_watch_close(struct reactor *reactor, struct reactor_watch *watch);

/* Fires once. Starting a running timer moves it. */
void reactor_timer_start(struct reactor *reactor, struct reactor_timer *timer, unsigned delay_ms);
void reactor_timer_stop(struct reactor *reactor, struct reactor_timer *timer);
