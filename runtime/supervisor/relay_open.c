/* The descriptors of a relay. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "supervisor/relay.h"

void relay_init(struct relay *relay)
{
	*relay = (struct relay){ .sandbox_fds = { -1, -1 }, .peer_fd = -1 };
	FOR_EACH_IN_TABLE(stream, relay->streams)
		stream->source_fd = stream->sink_fd = -1;
}

static int copy_descriptor(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int open_sink(struct relay_stream *stream, int fd, const struct stat *file, bool guard, struct error *err)
{
	stream->guarded = guard && !S_ISREG(file->st_mode);
	stream->sink = S_ISSOCK(file->st_mode) ? RELAY_SINK_SOCKET : RELAY_SINK_PLAIN;
	bool terminal = S_ISCHR(file->st_mode) && isatty(fd);
	if (S_ISFIFO(file->st_mode) || terminal) {
		/* Opening a terminal's master again would make a new terminal. */
		unsigned number;
		if (!terminal || ioctl(fd, TIOCGPTN, &number) < 0)
			stream->sink_fd = open(fd_path(fd).text, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		if (stream->sink_fd < 0)
			stream->sink = RELAY_SINK_SHARED;
	}
	if (stream->sink_fd < 0)
		stream->sink_fd = copy_descriptor(fd);
	return stream->sink_fd < 0 ? error_from_errno(err, "take over the output") : 0;
}

int relay_open_pipes(struct relay *relay, const struct relay_options *options, struct error *err)
{
	struct stat files[RELAY_STREAMS];
	if (fstat(options->sinks[0], &files[0]) < 0 || fstat(options->sinks[1], &files[1]) < 0)
		return error_from_errno(err, "examine the output");
	relay->cap = options->cap;

	/* One pipe keeps the two in the order in which they were written. */
	relay->joined = files[0].st_dev == files[1].st_dev && files[0].st_ino == files[1].st_ino;
	for (size_t i = 0; i < (relay->joined ? 1 : RELAY_STREAMS); i++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_from_errno(err, "make a pipe for the output");
		relay->streams[i].source_fd = ends[0];
		relay->sandbox_fds[i] = ends[1];
		if (fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
			return error_from_errno(err, "set up the pipe for the output");
		TRY(open_sink(&relay->streams[i], options->sinks[i], &files[i], options->guard_workflow, err));
	}
	if (relay->joined && (relay->sandbox_fds[1] = copy_descriptor(relay->sandbox_fds[0])) < 0)
		return error_from_errno(err, "make a pipe for the output");
	return 0;
}

int relay_open_terminal(struct relay *relay, const struct relay_options *options, int master_fd, struct error *err)
{
	struct relay_stream *stream = &relay->streams[AUDIT_STDOUT];
	struct stat file;
	relay->cap = options->cap;
	relay->terminal = relay->joined = true;
	stream->source_fd = copy_descriptor(master_fd);
	/* With its other side closed the master polls as hung up for ever, yet a process may open that side again. */
	relay->peer_fd = ioctl(master_fd, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	if (stream->source_fd < 0 || fcntl(master_fd, F_SETFL, O_NONBLOCK) < 0 || fstat(options->sinks[0], &file) < 0)
		return error_from_errno(err, "take over the terminal's output");
	return open_sink(stream, options->sinks[0], &file, options->guard_workflow, err);
}

void relay_close(struct relay *relay)
{
	FOR_EACH_IN_TABLE(stream, relay->streams) {
		fd_close(&stream->source_fd);
		fd_close(&stream->sink_fd);
		free(stream->buffer);
		stream->buffer = NULL;
		stream->start = stream->end = 0;
	}
	FOR_EACH_IN_TABLE(fd, relay->sandbox_fds)
		fd_close(fd);
	fd_close(&relay->peer_fd);
}

void relay_take_over(struct relay *relay, int out[RELAY_DESCRIPTORS])
{
	FOR_EACH_IN_TABLE(fd, relay->sandbox_fds)
		fd_close(fd);
	FOR_EACH_IN_TABLE(stream, relay->streams) {
		*out++ = stream->source_fd;
		*out++ = stream->sink_fd;
	}
	*out = relay->peer_fd;
}
