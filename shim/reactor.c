#include "shim/reactor.h"

#include "base/clock.h"
#include "base/fd.h"

int reactor_open(struct reactor *reactor, struct error *err)
{
	int fd = epoll_create1(EPOLL_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "make the event loop");
	*reactor = (struct reactor){ .epoll_fd = fd };
	return 0;
}

bool reactor_watch_for(struct reactor *reactor, struct reactor_watch *watch, uint32_t events)
{
	if (watch->fd < 0 || events == watch->events)
		return true;
	int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
	struct epoll_event event = { .events = events, .data.ptr = watch };
	if (epoll_ctl(reactor->epoll_fd, operation, watch->fd, &event) < 0)
		return false;
	watch->events = events;
	return true;
}

void reactor_watch_close(struct reactor *reactor, struct reactor_watch *watch)
{
	/* Closing alone would not end the watch while a worker has a copy of the descriptor. */
	reactor_watch_for(reactor, watch, 0);
	fd_close(&watch->fd);
}

void reactor_timer_stop(struct reactor *reactor, struct reactor_timer *timer)
{
	if (!timer->running)
		return;
	struct reactor_timer **link = &reactor->timers;
	while (*link != timer)
		link = &(*link)->next;
	*link = timer->next;
	timer->running = false;
}

void reactor_timer_start(struct reactor *reactor, struct reactor_timer *timer, unsigned delay_ms)
{
	reactor_timer_stop(reactor, timer);
	timer->deadline_ms = clock_monotonic_ms() + delay_ms;
	struct reactor_timer **link = &reactor->timers;
	while (*link && (*link)->deadline_ms <= timer->deadline_ms)
		link = &(*link)->next;
	timer->next = *link;
	timer->running = true;
	*link = timer;
}

int reactor_run(struct reactor *reactor, struct error *err)
{
	while (!reactor->done) {
		struct reactor_timer *timer = reactor->timers;
		int timeout = timer ? clock_timeout_until(timer->deadline_ms) : -1;
		if (timer && timeout == 0) {
			reactor_timer_stop(reactor, timer);
			timer->expired(timer->context);
			continue;
		}
		/* One at a time, so that no event outlives its watch. The kernel takes ready descriptors in turn. */
		struct epoll_event event;
		int count = epoll_wait(reactor->epoll_fd, &event, 1, timeout);
		if (count < 0 && errno != EINTR)
			return error_from_errno(err, "wait for events");
		if (count > 0) {
			const struct reactor_watch *watch = event.data.ptr;
			watch->ready(watch->context);
		}
	}
	return 0;
}
