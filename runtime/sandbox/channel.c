#include "sandbox/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"

/* Small enough that a FIFO carries it in one piece too. */
struct packet {
	int kind;
	int value;
	struct error failure; /* sent only with MESSAGE_ERROR */
};

#define HEADER_SIZE offsetof(struct packet, failure)

int channel_send(int channel_fd, enum message_kind kind, int value, int fd, struct error *err)
{
	struct packet packet = { .kind = (int)kind, .value = value };
	/* Only the parent says GO. It is under no filter, and must not get SIGPIPE from a child that died. */
	int result = fd >= 0 || kind == MESSAGE_GO ? fd_send(channel_fd, fd, &packet, HEADER_SIZE) : -ENOTSOCK;
	if (result == -ENOTSOCK)
		result = fd_write_all(channel_fd, &packet, HEADER_SIZE);
	/* If the other side is gone, the next receive tells why. */
	if (result < 0 && result != -EPIPE && result != -ECONNRESET)
		return error_from_code(err, -result, "send a message between runberm and the container's process");
	return 0;
}

void channel_send_error(int channel_fd, const struct error *failure)
{
	struct packet packet = { .kind = MESSAGE_ERROR, .failure.code = failure->code };
	memcpy(packet.failure.message, failure->message, strnlen(failure->message, ERROR_MESSAGE_MAX - 1));
	if (fd_write_all(channel_fd, &packet, sizeof(packet)) < 0)
		return; /* Nobody is left to tell. */
}

static int unpack(struct packet *packet, ssize_t size, struct message *out, struct error *err)
{
	if (size == sizeof(*packet) && packet->kind == MESSAGE_ERROR) {
		packet->failure.message[ERROR_MESSAGE_MAX - 1] = '\0';
		*err = packet->failure;
		return error_negative(-err->code);
	}
	if (size != 0 && size != HEADER_SIZE)
		return error_from_code(err, size < 0 ? (int)-size : EPROTO,
		                       "receive a message between runberm and the container's process");
	*out = (struct message){ size == 0 ? MESSAGE_END : (enum message_kind)packet->kind, packet->value, -1 };
	return 0;
}

int channel_await_go(int channel_fd, struct error *err)
{
	struct packet packet = { 0 };
	struct message message;
	ssize_t size = TEMP_FAILURE_RETRY(read(channel_fd, &packet, HEADER_SIZE));
	TRY(unpack(&packet, size < 0 ? -errno : size, &message, err));
	return message.kind == MESSAGE_GO ? 0 : error_set(err, ECANCELED, "runberm gave up on this process");
}

int channel_receive(int channel_fd, struct message *out, struct error *err)
{
	struct packet packet = { 0 };
	AUTO_CLOSE int fd = -1;
	ssize_t size = fd_receive(channel_fd, &fd, &packet, sizeof(packet));
	/* A peer that died with a message unread resets the connection first; what it sent before is still there. */
	if (size == -ECONNRESET)
		size = fd_receive(channel_fd, &fd, &packet, sizeof(packet));
	if (size == -ENOTSOCK)
		size = fd_read_full(channel_fd, &packet, sizeof(packet));
	TRY(unpack(&packet, size, out, err));
	out->fd = fd_take(&fd);
	return 0;
}
