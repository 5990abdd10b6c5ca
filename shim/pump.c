#include "shim/pump.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "shim/heap.h"

#define COPY_SIZE (16 * 1024)
/* The most that a pipe may hold without privilege. */
#define PIPE_SIZE_MAX (1 << 20)
/* Then the loop serves the others. */
#define STEPS_IN_A_TURN 16
#define LINGER_MS 250

enum step {
	STEP_MOVED,
	STEP_NEEDS_SOURCE,
	STEP_NEEDS_SINK,
	STEP_ENDED,
};

static void on_ready(void *pump)
{
	pump_move(pump);
}

void pump_init(struct pump *pump, struct reactor *reactor, reactor_callback *changed, void *context)
{
	*pump = (struct pump){
		.reactor = reactor,
		.changed = changed,
		.context = context,
		.source = { .fd = -1, .ready = on_ready, .context = pump },
		.sink = { .fd = -1, .ready = on_ready, .context = pump },
		.spare_reader_fd = -1,
		.linger = { .expired = on_ready, .context = pump },
	};
}

static bool is_pipe(int fd)
{
	return fcntl(fd, F_GETPIPE_SZ) > 0;
}

static bool holds_data(int fd)
{
	int size = 0;
	return ioctl(fd, FIONREAD, &size) == 0 && size > 0;
}

static void set_pending(struct pump *pump, char *data, size_t size)
{
	free(pump->pending);
	pump->pending = data;
	pump->pending_size = size;
	pump->pending_done = 0;
}

static void close_sink(struct pump *pump)
{
	reactor_watch_close(pump->reactor, &pump->sink);
	fd_close(&pump->spare_reader_fd);
	set_pending(pump, NULL, 0);
	pump->splices = false;
}

static enum step lose_sink(struct pump *pump)
{
	close_sink(pump);
	if (!pump->is_output)
		reactor_watch_close(pump->reactor, &pump->source);
	return STEP_MOVED;
}

static enum step write_pending(struct pump *pump)
{
	size_t left = pump->pending_size - pump->pending_done;
	ssize_t size =
		pump->sink.fd < 0 ? (ssize_t)left : write(pump->sink.fd, pump->pending + pump->pending_done, left);
	if (size < 0 && errno == EAGAIN)
		return STEP_NEEDS_SINK;
	/* A disk that is full now may have room for the next piece. */
	if (size < 0 && errno != ENOSPC && errno != EDQUOT)
		return lose_sink(pump);
	pump->pending_done += size < 0 ? left : (size_t)size;
	if (pump->pending_done == pump->pending_size)
		set_pending(pump, NULL, 0);
	return STEP_MOVED;
}

static enum step copy_some(struct pump *pump)
{
	char data[COPY_SIZE];
	ssize_t size = read(pump->source.fd, data, sizeof(data));
	if (size < 0 && errno == EAGAIN)
		return STEP_NEEDS_SOURCE;
	/* A terminal ends with EIO. */
	if (size <= 0) {
		reactor_watch_close(pump->reactor, &pump->source);
		return STEP_MOVED;
	}
	pump->moved += (size_t)size;
	if (pump->sink.fd >= 0)
		set_pending(pump, heap_copy(data, (size_t)size), (size_t)size);
	return STEP_MOVED;
}

static enum step splice_some(struct pump *pump)
{
	ssize_t size = splice(pump->source.fd, NULL, pump->sink.fd, NULL, PIPE_SIZE_MAX, SPLICE_F_NONBLOCK);
	if (size < 0 && errno != EAGAIN)
		return lose_sink(pump);
	if (size < 0) {
		struct pollfd source = { .fd = pump->source.fd, .events = POLLIN };
		if (poll(&source, 1, 0) <= 0)
			return STEP_NEEDS_SOURCE;
		if (source.revents & POLLIN)
			return STEP_NEEDS_SINK;
	}
	if (size <= 0)
		reactor_watch_close(pump->reactor, &pump->source);
	else
		pump->moved += (size_t)size;
	return STEP_MOVED;
}

static enum step step(struct pump *pump)
{
	if (pump->pending)
		return write_pending(pump);
	if (pump->source.fd >= 0)
		return pump->splices ? splice_some(pump) : copy_some(pump);
	if (!pump->trailer)
		return STEP_ENDED;
	set_pending(pump, pump->trailer, strlen(pump->trailer));
	pump->trailer = NULL;
	return STEP_MOVED;
}

/* A FIFO forgets its content when the last end closes, so with nobody reading, ours stays. No event tells of a reader.
 */
static void end(struct pump *pump)
{
	fd_close(&pump->spare_reader_fd);
	struct pollfd sink = { .fd = pump->sink.fd };
	if (pump->is_output && poll(&sink, 1, 0) > 0 && (sink.revents & POLLERR) && holds_data(sink.fd))
		reactor_timer_start(pump->reactor, &pump->linger, LINGER_MS);
	else
		close_sink(pump);
}

void pump_move(struct pump *pump)
{
	if (!pump->started)
		return;
	enum step last = STEP_MOVED;
	for (int count = 0; last == STEP_MOVED && (count < STEPS_IN_A_TURN || pump->pending || pump->source.fd < 0);
	     count++)
		last = step(pump);

	pump->blocked = last == STEP_NEEDS_SINK;
	if (!reactor_watch_for(pump->reactor, &pump->source, pump->blocked ? 0 : EPOLLIN) ||
	    !reactor_watch_for(pump->reactor, &pump->sink, pump->blocked ? EPOLLOUT : 0))
		reactor_timer_start(pump->reactor, &pump->linger, LINGER_MS);
	if (last != STEP_ENDED)
		return;
	if (!pump->held)
		end(pump);
	pump->changed(pump->context);
}

void pump_start(struct pump *pump)
{
	pump->started = true;
	pump->splices = is_pipe(pump->source.fd) && is_pipe(pump->sink.fd);
	pump_move(pump);
}

void pump_release(struct pump *pump, const char *trailer)
{
	if (!pump->held)
		return;
	pump->held = false;
	pump->trailer = *trailer ? heap_strdup(trailer) : NULL;
	pump_move(pump);
}

void pump_make_room(struct pump *pump)
{
	if (pump->blocked && fcntl(pump->sink.fd, F_SETPIPE_SZ, PIPE_SIZE_MAX) > 0)
		pump_move(pump);
}

void pump_discard(struct pump *pump)
{
	close_sink(pump);
	pump_move(pump);
}

bool pump_has_delivered(const struct pump *pump)
{
	return !pump->started || (pump->source.fd < 0 && !pump->pending && !pump->trailer);
}

void pump_close(struct pump *pump)
{
	reactor_timer_stop(pump->reactor, &pump->linger);
	reactor_watch_close(pump->reactor, &pump->source);
	close_sink(pump);
	free(pump->trailer);
	pump->trailer = NULL;
	pump->started = pump->blocked = false;
}
