#include "shim/pump.h"

#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"

static void on_report(void *context)
{
	struct pump *pump = context;
	struct carrier_report report;
	if (recv(pump->carrier.fd, &report, sizeof(report), MSG_DONTWAIT) != sizeof(report))
		return;
	pump->last = report;
	pump->unanswered -= report.is_answer;
	if (pump_has_delivered(pump))
		pump->changed(pump->context);
}

/* Only a few orders are ever outstanding, so the socket has room even if the carrier is stuck. */
static bool send_order(const struct pump *pump, struct carrier_order order, const char *text)
{
	struct iovec parts[] = { { &order, sizeof(order) }, { (char *)text, strnlen(text, CARRIER_TRAILER_MAX) } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
	return pump->carrier.fd >= 0 && sendmsg(pump->carrier.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void pump_init(struct pump *pump, struct reactor *reactor, reactor_callback *changed, void *context)
{
	*pump = (struct pump){
		.reactor = reactor,
		.changed = changed,
		.context = context,
		.route = { .source_fd = -1, .sink_fd = -1, .spare_reader_fd = -1 },
		.carrier = { .fd = -1, .ready = on_report, .context = pump },
	};
}

int pump_open(struct pump *pump, struct error *err)
{
	TRY(pump->carrier.fd = carrier_spawn(err));
	if (!reactor_watch_for(pump->reactor, &pump->carrier, EPOLLIN))
		return error_from_errno(err, "watch a stream's carrier");
	return 0;
}

void pump_start(struct pump *pump)
{
	pump->started = true;
	if (send_order(pump, (struct carrier_order){ .verb = CARRIER_START, .route = pump->route }, ""))
		pump->route.source_fd = pump->route.sink_fd = pump->route.spare_reader_fd = -1;
}

void pump_dispose(struct pump *pump, int *fd)
{
	if (*fd >= 0 && send_order(pump, (struct carrier_order){ .verb = CARRIER_CLOSE, .fd = *fd }, ""))
		*fd = -1;
	fd_close(fd);
}

void pump_push(struct pump *pump)
{
	if (!pump->started || pump_has_delivered(pump))
		return;
	pump->unanswered += send_order(pump, (struct carrier_order){ .verb = CARRIER_PUSH }, "");
}

void pump_release(struct pump *pump, const char *trailer)
{
	if (!pump->route.held)
		return;
	pump->route.held = false;
	/* An end that was reported before now, or is on its way, did not include the trailer. */
	pump->last.state = CARRIER_MOVING;
	send_order(pump, (struct carrier_order){ .verb = CARRIER_RELEASE }, trailer);
	pump_push(pump);
}

void pump_discard(struct pump *pump)
{
	send_order(pump, (struct carrier_order){ .verb = CARRIER_DISCARD }, "");
}

bool pump_has_caught_up(const struct pump *pump)
{
	return pump_has_delivered(pump) || (pump->unanswered == 0 && pump->last.state == CARRIER_DRY);
}

bool pump_has_delivered(const struct pump *pump)
{
	return !pump->started || (pump->unanswered == 0 && pump->last.state == CARRIER_ENDED);
}

void pump_close(struct pump *pump)
{
	pump_dispose(pump, &pump->route.spare_reader_fd);
	pump_dispose(pump, &pump->route.sink_fd);
	pump_dispose(pump, &pump->route.source_fd);
	if (pump->carrier.fd >= 0)
		shutdown(pump->carrier.fd, SHUT_RDWR);
	reactor_watch_close(pump->reactor, &pump->carrier);
	pump->started = false;
}
