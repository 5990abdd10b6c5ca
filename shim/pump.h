/* The event loop's side of one stream: it gives orders to a carrier and keeps its reports, and never blocks. */
#pragma once

#include "shim/carrier.h"
#include "shim/reactor.h"

struct pump {
	struct reactor *reactor;
	reactor_callback *changed; /* called when the pump has delivered all that it will; must not free it */
	void *context;

	struct carrier_route route; /* the owner fills it in before pump_start, which takes the descriptors away */
	struct reactor_watch carrier;
	bool started;
	unsigned unanswered;
	struct carrier_report last;
};

void pump_init(struct pump *pump, struct reactor *reactor, reactor_callback *changed, void *context);
/* Before a container can reach any of its descriptors. */
MUST_CHECK int pump_open(struct pump *pump, struct error *err);
void pump_start(struct pump *pump);
/* Closes a descriptor whose closing could block. */
void pump_dispose(struct pump *pump, int *fd);
/* Asks how far it is, and enlarges a full sink, so that what is still on its way fits even if nobody reads. */
void pump_push(struct pump *pump);
/* Lets a held pump end, with `trailer` after all that its source gave. */
void pump_release(struct pump *pump, const char *trailer);
/* Closes the sink, and discards from now on. */
void pump_discard(struct pump *pump);
/* Whether all that was written before the last pump_push is delivered. */
bool pump_has_caught_up(const struct pump *pump);
bool pump_has_delivered(const struct pump *pump);
/* Can be repeated. */
void pump_close(struct pump *pump);
