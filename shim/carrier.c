#include "shim/carrier.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"

/* The least that aarch64 accepts. Only the pages that are touched cost memory. */
#define STACK_SIZE ((size_t)128 * 1024)
#define COPY_SIZE (32 * 1024)
/* The most that a pipe may hold without privilege. */
#define PIPE_SIZE_MAX (1 << 20)
/* Then it looks for orders. */
#define STEPS_IN_A_TURN 32
#define LINGER_MS 250

/* In a mapping of its own: the thread stays out of the heap, and an idle stream never touches its buffers. */
struct carrier {
	int socket_fd;
	struct carrier_route route;
	enum carrier_state state;
	bool started;
	bool pushed;
	bool splices;
	uint64_t moved;

	/*
	 * A splice locks both pipes. Going through this one, we never hold containerd's FIFO locked while we wait for
	 * the container's pipe.
	 */
	int relay[2];
	const char *pending; /* NULL if the pending bytes are in the relay */
	size_t pending_size;
	size_t trailer_size;
	char trailer[CARRIER_TRAILER_MAX];
	char buffer[COPY_SIZE];
};

static bool is_pipe(int fd)
{
	return fcntl(fd, F_GETPIPE_SZ) > 0;
}

static bool holds_data(int fd)
{
	int size = 0;
	return ioctl(fd, FIONREAD, &size) == 0 && size > 0;
}

/* Only the last close takes the lock, and that may fall to a worker that was just forked. So wait for the lock first.
 */
static void close_end(int *fd)
{
	if (*fd >= 0)
		(void)holds_data(*fd);
	fd_close(fd);
}

static void close_sink(struct carrier *carrier)
{
	close_end(&carrier->route.sink_fd);
	fd_close(&carrier->route.spare_reader_fd);
	fd_close(&carrier->relay[0]);
	fd_close(&carrier->relay[1]);
	carrier->pending_size = 0;
	carrier->splices = false;
}

static enum carrier_state give(struct carrier *carrier)
{
	int sink_fd = carrier->route.sink_fd;
	size_t left = carrier->pending_size;
	ssize_t size = (ssize_t)left;
	if (sink_fd >= 0)
		size = carrier->pending ? write(sink_fd, carrier->pending, left)
		                        : splice(carrier->relay[0], NULL, sink_fd, NULL, left, SPLICE_F_NONBLOCK);
	if (size < 0 && errno == EAGAIN)
		return CARRIER_BLOCKED;
	/* A disk that is full now may have room for the next piece. */
	if (size < 0 && errno != ENOSPC && errno != EDQUOT) {
		close_sink(carrier);
		if (!carrier->route.is_output)
			close_end(&carrier->route.source_fd);
		return CARRIER_MOVING;
	}
	size_t done = size < 0 ? left : (size_t)size;
	carrier->moved += done;
	carrier->pending_size -= done;
	if (carrier->pending)
		carrier->pending += done;
	return CARRIER_MOVING;
}

static enum carrier_state take(struct carrier *carrier)
{
	int source_fd = carrier->route.source_fd;
	ssize_t size = carrier->splices
	                       ? splice(source_fd, NULL, carrier->relay[1], NULL, PIPE_SIZE_MAX, SPLICE_F_NONBLOCK)
	                       : read(source_fd, carrier->buffer, sizeof(carrier->buffer));
	if (size < 0 && errno == EAGAIN)
		return CARRIER_DRY;
	/* A terminal ends with EIO. */
	if (size <= 0)
		close_end(&carrier->route.source_fd);
	carrier->pending = carrier->splices ? NULL : carrier->buffer;
	carrier->pending_size = size < 0 ? 0 : (size_t)size;
	return CARRIER_MOVING;
}

static enum carrier_state step(struct carrier *carrier)
{
	if (carrier->pending_size > 0)
		return give(carrier);
	if (carrier->route.source_fd >= 0)
		return take(carrier);
	if (carrier->trailer_size == 0)
		return CARRIER_ENDED;
	carrier->pending = carrier->trailer;
	carrier->pending_size = carrier->trailer_size;
	carrier->trailer_size = 0;
	return CARRIER_MOVING;
}

/* A FIFO forgets its content when the last end closes, so with nobody reading, ours stays. */
static void end(struct carrier *carrier)
{
	fd_close(&carrier->route.spare_reader_fd);
	struct pollfd sink = { .fd = carrier->route.sink_fd };
	if (!carrier->route.is_output || poll(&sink, 1, 0) <= 0 || !(sink.revents & POLLERR) || !holds_data(sink.fd))
		close_sink(carrier);
}

static void report(const struct carrier *carrier, bool is_answer)
{
	struct carrier_report report = { is_answer, carrier->state, carrier->moved };
	(void)send(carrier->socket_fd, &report, sizeof(report), MSG_NOSIGNAL);
}

static void move(struct carrier *carrier)
{
	if (!carrier->started)
		return;
	bool had_ended = carrier->state == CARRIER_ENDED;
	carrier->state = CARRIER_MOVING;
	for (int count = 0; carrier->state == CARRIER_MOVING && count < STEPS_IN_A_TURN; count++)
		carrier->state = step(carrier);
	if (carrier->state != CARRIER_ENDED || carrier->route.held)
		return;
	end(carrier);
	if (!had_ended)
		report(carrier, false);
}

static void push(struct carrier *carrier)
{
	if (!carrier->pushed)
		carrier->moved = 0;
	carrier->pushed = true;
	move(carrier);
	if (carrier->state == CARRIER_BLOCKED && fcntl(carrier->route.sink_fd, F_SETPIPE_SZ, PIPE_SIZE_MAX) > 0)
		move(carrier);
	report(carrier, true);
}

static void start(struct carrier *carrier, struct carrier_route route)
{
	carrier->route = route;
	carrier->started = true;
	carrier->splices = is_pipe(route.sink_fd) && is_pipe(route.source_fd) && pipe2(carrier->relay, O_CLOEXEC) == 0;
}

/* False when there will be no more orders. */
static bool obey(struct carrier *carrier)
{
	struct carrier_order order;
	struct iovec parts[] = { { &order, sizeof(order) }, { carrier->trailer, sizeof(carrier->trailer) } };
	ssize_t size = recvmsg(carrier->socket_fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0);
	/* A reset only says that a report was left unread. The last orders come after it. */
	if (size < (ssize_t)sizeof(order))
		return size < 0 && (errno == ECONNRESET || errno == EINTR);
	switch (order.verb) {
	case CARRIER_START:
		start(carrier, order.route);
		break;
	case CARRIER_CLOSE:
		close_end(&order.fd);
		break;
	case CARRIER_PUSH:
		push(carrier);
		break;
	case CARRIER_RELEASE:
		carrier->route.held = false;
		carrier->trailer_size = (size_t)size - sizeof(order);
		carrier->state = CARRIER_MOVING;
		break;
	case CARRIER_DISCARD:
		close_sink(carrier);
		break;
	}
	return true;
}

/* Waits until there is something to do, and returns whether that is an order. No event tells of a FIFO's new reader. */
static bool await(const struct carrier *carrier)
{
	const struct carrier_route *route = &carrier->route;
	struct pollfd watches[] = {
		{ .fd = carrier->socket_fd, .events = POLLIN },
		{ .fd = carrier->state == CARRIER_DRY ? route->source_fd : -1, .events = POLLIN },
		{ .fd = carrier->state == CARRIER_BLOCKED ? route->sink_fd : -1, .events = POLLOUT },
	};
	bool lingers = carrier->state == CARRIER_ENDED && !route->held && route->sink_fd >= 0;
	int timeout_ms = carrier->state == CARRIER_MOVING ? 0 : lingers ? LINGER_MS : -1;
	return poll(watches, COUNT_OF(watches), timeout_ms) > 0 && watches[0].revents;
}

static void *carry(void *context)
{
	struct carrier *carrier = context;
	while (!await(carrier) || obey(carrier))
		move(carrier);
	close_sink(carrier);
	close_end(&carrier->route.source_fd);
	fd_close(&carrier->socket_fd);
	munmap(carrier, sizeof(*carrier));
	return NULL;
}

/* Returns a positive errno. */
static int start_thread(struct carrier *carrier)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	int code = pthread_create(&thread, &attributes, carry, carrier);
	pthread_attr_destroy(&attributes);
	return code;
}

int carrier_spawn(struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(err, "make a socket for a stream's carrier");
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	struct carrier *carrier =
		mmap(NULL, sizeof(*carrier), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (carrier == MAP_FAILED)
		return error_from_errno(err, "allocate a stream's carrier");
	carrier->socket_fd = theirs;
	carrier->route = (struct carrier_route){ .source_fd = -1, .sink_fd = -1, .spare_reader_fd = -1 };
	carrier->relay[0] = carrier->relay[1] = -1;
	carrier->state = CARRIER_DRY;

	int code = start_thread(carrier);
	if (code != 0) {
		munmap(carrier, sizeof(*carrier));
		return error_from_code(err, code, "start a thread to carry a stream");
	}
	fd_take(&theirs);
	return fd_take(&ours);
}
