#include "sandbox/netlink.h"

#include <endian.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"

/* The most that the kernel puts in one datagram of a dump. */
#define REPLY_MAX 32768

static size_t padded(size_t size)
{
	return (size + 3) & ~(size_t)3;
}

/* Headers are copied in and out, since the buffer is only bytes. */
static void patch(struct netlink_request *request, size_t offset, const void *data, size_t size)
{
	if (!request->overflow && size > 0)
		memcpy(request->data + offset, data, size);
}

static void append(struct netlink_request *request, const void *data, size_t size)
{
	if (size > sizeof(request->data) - request->size)
		request->overflow = true;
	if (request->overflow)
		return;
	patch(request, request->size, data, size);
	request->size += padded(size);
	uint32_t length = (uint32_t)(request->size - request->message);
	patch(request, request->message + offsetof(struct nlmsghdr, nlmsg_len), &length, sizeof(length));
}

void netlink_begin(struct netlink_request *request, uint16_t type, uint16_t flags, const void *header, size_t size)
{
	struct nlmsghdr message = { .nlmsg_type = type, .nlmsg_flags = flags | NLM_F_REQUEST };
	request->message = request->size;
	append(request, &message, sizeof(message));
	append(request, header, size);
}

void netlink_want_ack(struct netlink_request *request)
{
	if (request->overflow)
		return;
	struct nlmsghdr message;
	memcpy(&message, request->data + request->message, sizeof(message));
	message.nlmsg_flags |= NLM_F_ACK;
	patch(request, request->message, &message, sizeof(message));
}

void netlink_put(struct netlink_request *request, uint16_t type, const void *data, size_t size)
{
	struct nlattr attribute = { .nla_len = (uint16_t)(sizeof(attribute) + size), .nla_type = type };
	append(request, &attribute, sizeof(attribute));
	append(request, data, size);
}

void netlink_put_string(struct netlink_request *request, uint16_t type, const char *value)
{
	netlink_put(request, type, value, strlen(value) + 1);
}

void netlink_put_be32(struct netlink_request *request, uint16_t type, uint32_t value)
{
	uint32_t swapped = htobe32(value);
	netlink_put(request, type, &swapped, sizeof(swapped));
}

size_t netlink_begin_nest(struct netlink_request *request, uint16_t type)
{
	size_t nest = request->size;
	netlink_put(request, type | NLA_F_NESTED, NULL, 0);
	return nest;
}

void netlink_end_nest(struct netlink_request *request, size_t nest)
{
	uint16_t length = (uint16_t)(request->size - nest);
	patch(request, nest + offsetof(struct nlattr, nla_len), &length, sizeof(length));
}

/* The last item may go without its padding. */
static void skip(struct bytes *rest, size_t size)
{
	size_t step = padded(size) < rest->size ? padded(size) : rest->size;
	rest->data += step;
	rest->size -= step;
}

int netlink_take(struct bytes *rest, void *header, size_t size)
{
	if (rest->size < size)
		return -EBADMSG;
	memcpy(header, rest->data, size);
	skip(rest, size);
	return 0;
}

/* `length` counts the header, which has been taken. */
static int take_item(struct bytes *rest, uint16_t type, size_t length, size_t header_size, struct netlink_item *out)
{
	if (length < header_size || length - header_size > rest->size)
		return -EBADMSG;
	*out = (struct netlink_item){ type, { rest->data, length - header_size } };
	skip(rest, out->payload.size);
	return 1;
}

int netlink_next_message(struct bytes *rest, struct netlink_item *out)
{
	struct nlmsghdr header;
	if (rest->size == 0)
		return 0;
	TRY(netlink_take(rest, &header, sizeof(header)));
	return take_item(rest, header.nlmsg_type, header.nlmsg_len, sizeof(header), out);
}

int netlink_next_attribute(struct bytes *rest, struct netlink_item *out)
{
	struct nlattr header;
	if (rest->size == 0)
		return 0;
	TRY(netlink_take(rest, &header, sizeof(header)));
	return take_item(rest, (uint16_t)(header.nla_type & NLA_TYPE_MASK), header.nla_len, sizeof(header), out);
}

int netlink_read_reply(struct bytes datagram, const struct netlink_reader *reader)
{
	struct netlink_item message;
	int result;
	while ((result = netlink_next_message(&datagram, &message)) > 0) {
		if (message.type == NLMSG_ERROR || message.type == NLMSG_DONE) {
			int code;
			TRY(netlink_take(&message.payload, &code, sizeof(code)));
			if (code > 0 || code < -4095)
				return -EBADMSG;
			return code < 0 ? code : 1;
		}
		if (reader && message.type >= NLMSG_MIN_TYPE)
			TRY(reader->read(message, reader->context));
	}
	return result;
}

int netlink_open(int protocol)
{
	/* The kernel answers inside our own send and receive calls, so there is never anything to wait for. */
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
	return fd < 0 ? -errno : fd;
}

static int receive(int fd, const struct netlink_reader *reader)
{
	char reply[REPLY_MAX];
	struct sockaddr_nl sender = { 0 };
	socklen_t sender_size = sizeof(sender);
	ssize_t size = recvfrom(fd, reply, sizeof(reply), MSG_TRUNC, (struct sockaddr *)&sender, &sender_size);
	if (size < 0)
		return -errno;
	if (sender.nl_pid != 0)
		return 0; /* not the kernel */
	if ((size_t)size > sizeof(reply))
		return -EMSGSIZE;
	return netlink_read_reply((struct bytes){ reply, (size_t)size }, reader);
}

int netlink_exchange(int fd, const struct netlink_request *request, const struct netlink_reader *reader)
{
	if (request->overflow)
		return -EMSGSIZE;
	if (TEMP_FAILURE_RETRY(send(fd, request->data, request->size, 0)) < 0)
		return -errno;
	int result;
	do
		result = receive(fd, reader);
	while (result == 0);
	if (result > 0)
		return 0;

	/* The rest of this answer must not be taken for the next one. */
	for (char byte; recv(fd, &byte, sizeof(byte), 0) >= 0;)
		continue;
	return result;
}
