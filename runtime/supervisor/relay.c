#include "supervisor/relay.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/fd.h"

/* All that a pipe holds by default. */
#define CHUNK_SIZE ((size_t)64 * 1024)
/* After a chunk, room for the few lines of our own. */
#define OWN_LINES_SIZE 1024
/* More than a pipe can be made to hold. What comes after it is from a process that was left behind. */
#define DRAIN_MAX ((size_t)2 * 1024 * 1024)
#define SHARED_WRITE_US 20000

static bool is_empty(const struct relay_stream *stream)
{
	return stream->start == stream->end;
}

/* Only when needed, and never cleared: an idle supervisor touches none of it. */
static char *buffer_of(struct relay_stream *stream)
{
	if (!stream->buffer && !(stream->buffer = malloc(CHUNK_SIZE + OWN_LINES_SIZE)))
		abort();
	return stream->buffer;
}

/* `data` may be where relay_read put it. */
static void append(struct relay_stream *stream, const char *data, size_t size)
{
	if (size == 0)
		return;
	char *end = buffer_of(stream) + stream->end;
	stream->line_unfinished = data[size - 1] != '\n';
	if (stream->guarded)
		size = workflow_guard_filter(&stream->guard, data, size, end);
	else if (data != end)
		memcpy(end, data, size);
	stream->end += size;
}

void relay_say(struct relay *relay, enum audit_stream which, const char *line)
{

	struct relay_stream *stream = &relay->streams[relay->joined ? AUDIT_STDOUT : which];
	const char *line_end = relay->terminal ? "\r\n" : "\n";
	if (stream->sink_fd < 0 || stream->end + 2 * (strlen(line) + 4) > CHUNK_SIZE + OWN_LINES_SIZE)
		return;
	if (stream->line_unfinished)
		append(stream, line_end, strlen(line_end));
	append(stream, line, strlen(line));
	append(stream, line_end, strlen(line_end));
}

struct pollfd relay_watch(const struct relay *relay, enum audit_stream which)
{
	const struct relay_stream *stream = &relay->streams[which];
	if (is_empty(stream))
		return (struct pollfd){ .fd = stream->source_fd, .events = POLLIN };
	return (struct pollfd){ .fd = stream->sink_fd, .events = POLLOUT };
}

bool relay_is_due(const struct relay *relay, enum audit_stream which)
{
	return relay->finishing && relay->streams[which].source_fd >= 0 && is_empty(&relay->streams[which]);
}

/* Not by splice, which would hold the lock of the caller's pipe while it waits for that of ours; see backstop.c. */
struct bytes relay_read(struct relay *relay, enum audit_stream which)
{
	struct relay_stream *stream = &relay->streams[which];
	if (stream->source_fd < 0 || !is_empty(stream))
		return (struct bytes){ 0 };
	/* The guard can double a chunk, from the upper half of the buffer into all of it. */
	size_t offset = stream->guarded ? CHUNK_SIZE / 2 : 0;
	char *data = buffer_of(stream) + offset;
	stream->start = stream->end = 0;
	ssize_t size = TEMP_FAILURE_RETRY(read(stream->source_fd, data, CHUNK_SIZE - offset));
	if (size > 0 && (!relay->finishing || (stream->drained += (size_t)size) <= DRAIN_MAX))
		return (struct bytes){ data, (size_t)size };

	if (size >= 0 || errno != EAGAIN || relay->finishing) {
		fd_close(&stream->source_fd);
		if (stream->guarded && stream->sink_fd >= 0 && workflow_guard_is_midway(&stream->guard))
			append(stream, "\n", 1);
	}
	return (struct bytes){ 0 };
}

void relay_accept(struct relay *relay, enum audit_stream which, struct bytes chunk)
{
	struct relay_stream *stream = &relay->streams[which];
	if (relay->truncated || stream->sink_fd < 0)
		return;
	relay->truncated = relay->cap.set && chunk.size > relay->cap.value - relay->passed;
	size_t size = relay->truncated ? relay->cap.value - relay->passed : chunk.size;
	relay->passed += size;
	append(stream, chunk.data, size);
	if (relay->truncated) {
		AUTO_ARENA struct arena arena = { 0 };
		relay_say(relay, which,
		          arena_printf(&arena, "[runberm: output truncated at %s]",
		                       number_format_size(&arena, relay->cap.value)));
	}
}

static void interrupt(int signal)
{
	(void)signal;
}

static ssize_t write_briefly(int fd, const char *data, size_t size)
{
	sigset_t alarm;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	sigprocmask(SIG_UNBLOCK, &alarm, NULL);
	/* Repeating, in case the first signal comes before the write. */
	const struct timeval wait = { .tv_usec = SHARED_WRITE_US };
	setitimer(ITIMER_REAL, &(struct itimerval){ wait, wait }, NULL);
	ssize_t written = write(fd, data, size);
	int code = errno;
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	errno = code;
	return written;
}

static ssize_t write_some(const struct relay_stream *stream)
{
	const char *data = stream->buffer + stream->start;
	size_t size = stream->end - stream->start;
	if (stream->sink == RELAY_SINK_SOCKET)
		return send(stream->sink_fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (stream->sink == RELAY_SINK_SHARED)
		return write_briefly(stream->sink_fd, data, size);
	return write(stream->sink_fd, data, size);
}

int relay_write(struct relay *relay, enum audit_stream which, struct error *err)
{
	struct relay_stream *stream = &relay->streams[which];
	ssize_t written = is_empty(stream) ? 0 : write_some(stream);
	if (written >= 0 || errno == EAGAIN || errno == EINTR) {
		stream->start += written > 0 ? (size_t)written : 0;
		if (is_empty(stream))
			stream->start = stream->end = 0;
		return 0;
	}
	int result = error_from_errno(err, "write the sandbox's output");
	stream->start = stream->end = 0;
	fd_close(&stream->sink_fd);
	if (!relay->terminal)
		fd_close(&stream->source_fd);
	return result;
}

void relay_finish(struct relay *relay)
{
	relay->finishing = true;
}

bool relay_is_done(const struct relay *relay)
{
	FOR_EACH_IN_TABLE(stream, relay->streams)
		if (stream->source_fd >= 0 || !is_empty(stream))
			return false;
	return true;
}
