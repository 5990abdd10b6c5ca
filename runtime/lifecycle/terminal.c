#include "lifecycle/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fd.h"

/* Far more than a terminal holds. What comes after it is from a process that was left behind, and may never stop. */
#define DRAIN_MAX ((size_t)1024 * 1024)

enum {
	WATCH_INPUT,
	WATCH_OUTPUT,
	WATCH_MASTER,
};

/* A job in the background must leave the terminal to the one in front. */
static bool owns_input_terminal(void)
{
	if (!isatty(STDIN_FILENO))
		return false;
	pid_t front = tcgetpgrp(STDIN_FILENO);
	return front < 0 || front == getpgrp();
}

static void copy_size(int master_fd)
{
	struct winsize size;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (ioctl(fd, TIOCGWINSZ, &size) == 0 && ioctl(master_fd, TIOCSWINSZ, &size) == 0)
			return;
}

int terminal_prepare(int master_fd, struct error *err)
{
	struct winsize size;
	if (ioctl(master_fd, TIOCGWINSZ, &size) == 0 && size.ws_row == 0 && size.ws_col == 0)
		copy_size(master_fd);

	/* Only a raw terminal wants "\r\n". A pipe or a file wants "\n", and a cooked terminal adds its own "\r". */
	if (isatty(STDOUT_FILENO) && owns_input_terminal())
		return 0;
	struct termios modes;
	if (tcgetattr(master_fd, &modes) < 0)
		return error_from_errno(err, "read the modes of the container's terminal");
	modes.c_oflag &= ~(tcflag_t)ONLCR;
	if (tcsetattr(master_fd, TCSANOW, &modes) < 0)
		return error_from_errno(err, "set the modes of the container's terminal");
	return 0;
}

static int make_raw(struct terminal_relay *relay, struct error *err)
{
	if (tcgetattr(STDIN_FILENO, &relay->saved) < 0)
		return error_from_errno(err, "read the modes of the terminal");
	struct termios modes = relay->saved;
	cfmakeraw(&modes);
	/* The rest of a pipeline still prints to this terminal. */
	if (!isatty(STDOUT_FILENO))
		modes.c_oflag = relay->saved.c_oflag;
	if (tcsetattr(STDIN_FILENO, TCSANOW, &modes) < 0)
		return error_from_errno(err, "put the terminal in raw mode");
	relay->raw = true;
	return 0;
}

int terminal_relay_open(struct terminal_relay *relay, int master_fd, struct error *err)
{
	relay->master_fd = master_fd;
	if (fcntl(master_fd, F_SETFL, O_NONBLOCK) < 0)
		return error_from_errno(err, "set up the container's terminal");
	/*
	 * With its other side closed the master polls as hung up for ever, yet a process may open that side again. So
	 * we hold it open. The container can prevent that, and then loses only what it writes after such a reopening.
	 */
	relay->peer_fd = ioctl(master_fd, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	return owns_input_terminal() ? make_raw(relay, err) : 0;
}

void terminal_relay_close(struct terminal_relay *relay)
{
	if (relay->raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &relay->saved);
	relay->raw = false;
	fd_close(&relay->peer_fd);
	fd_close(&relay->master_fd);
}

void terminal_relay_resize(const struct terminal_relay *relay)
{
	if (relay->master_fd >= 0)
		copy_size(relay->master_fd);
}

static bool is_empty(const struct terminal_buffer *buffer)
{
	return buffer->start == buffer->end;
}

/* `buffer` is empty. Returns what read does, or a bare negative errno. */
static ssize_t fill(struct terminal_buffer *buffer, int fd)
{
	ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer->data, sizeof(buffer->data)));
	buffer->start = 0;
	buffer->end = size > 0 ? (size_t)size : 0;
	return size < 0 ? -errno : size;
}

/* Writes what `fd` takes. Returns a bare negative errno. */
static int flush(struct terminal_buffer *buffer, int fd)
{
	ssize_t size = TEMP_FAILURE_RETRY(write(fd, buffer->data + buffer->start, buffer->end - buffer->start));
	if (size < 0)
		return errno == EAGAIN ? 0 : -errno;
	buffer->start += (size_t)size;
	return 0;
}

/* A terminal cannot be half closed. It has a character for the end of input, which first completes an open line. */
static void queue_end_of_input(struct terminal_relay *relay)
{
	struct termios modes;
	if (tcgetattr(relay->master_fd, &modes) < 0 || modes.c_cc[VEOF] == _POSIX_VDISABLE)
		return;
	relay->input.end = relay->line_unfinished && (modes.c_lflag & ICANON) ? 2 : 1;
	memset(relay->input.data, modes.c_cc[VEOF], relay->input.end);
}

static void read_input(struct terminal_relay *relay)
{
	ssize_t size = fill(&relay->input, STDIN_FILENO);
	for (ssize_t i = 0; relay->raw && i < size; i++)
		relay->interrupts = (cc_t)relay->input.data[i] == relay->saved.c_cc[VINTR] ? relay->interrupts + 1 : 0;
	if (size > 0)
		relay->line_unfinished = relay->input.data[size - 1] != '\n';
	else if (size != -EAGAIN)
		relay->input_ended = true;
	if (size == 0)
		queue_end_of_input(relay);
}

static void stop_input(struct terminal_relay *relay)
{
	relay->input_ended = true;
	relay->input.start = relay->input.end;
}

static void read_output(struct terminal_relay *relay)
{
	ssize_t size = fill(&relay->output, relay->master_fd);
	if (relay->finishing) {
		/* A read first waits for all that was written to reach the master, so finding nothing is the end. */
		relay->drained += relay->output.end;
		if (size <= 0 || relay->drained > DRAIN_MAX)
			terminal_relay_close(relay);
	} else if (size <= 0 && size != -EAGAIN) {
		relay->hung_up = true;
		stop_input(relay);
	}
}

void terminal_relay_finish(struct terminal_relay *relay)
{
	relay->finishing = true;
	stop_input(relay);
	if (relay->input_only)
		terminal_relay_close(relay);
	if (relay->master_fd >= 0 && is_empty(&relay->output))
		read_output(relay);
}

static struct pollfd watch(int fd, int events)
{
	/* poll reports a hang-up even when it is asked for nothing. */
	return (struct pollfd){ .fd = events ? fd : -1, .events = (short)events };
}

void terminal_relay_watch(const struct terminal_relay *relay, struct pollfd *watches)
{
	bool open = relay->master_fd >= 0;
	bool has_input = !is_empty(&relay->input);
	bool has_output = !is_empty(&relay->output);
	bool wants_output = !has_output && !relay->hung_up && !relay->input_only;
	watches[WATCH_INPUT] = watch(STDIN_FILENO, open && !has_input && !relay->input_ended ? POLLIN : 0);
	watches[WATCH_OUTPUT] = watch(STDOUT_FILENO, open && has_output ? POLLOUT : 0);
	watches[WATCH_MASTER] = watch(relay->master_fd, (has_input ? POLLOUT : 0) | (wants_output ? POLLIN : 0));
}

int terminal_relay_move(struct terminal_relay *relay, const struct pollfd *watches, struct error *err)
{
	int master_events = watches[WATCH_MASTER].revents;
	if (watches[WATCH_INPUT].revents)
		read_input(relay);
	if ((master_events & POLLHUP) || ((master_events & POLLOUT) && flush(&relay->input, relay->master_fd) < 0))
		stop_input(relay);

	int result = watches[WATCH_OUTPUT].revents ? flush(&relay->output, STDOUT_FILENO) : 0;
	if (result < 0) {
		/* The process learns of it as it would on any terminal that went away. */
		terminal_relay_close(relay);
		return error_from_code(err, -result, "write the terminal's output");
	}
	if (relay->master_fd >= 0 && !relay->input_only && is_empty(&relay->output) &&
	    (relay->finishing || (master_events & ~POLLOUT)))
		read_output(relay);
	return 0;
}
