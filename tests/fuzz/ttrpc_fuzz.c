/* However a peer's bytes are cut up, the same frames come out; and a server answers each of them exactly once. */
#include "fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "shim/server.h"

/* So that the input, and all the answers, fit in a socket. */
#define SERVED_SIZE_MAX 1024

static const ProtobufCMessageDescriptor *const request_types[] = {
	&pb__task_request__descriptor,  &pb__process_request__descriptor, &pb__create_request__descriptor,
	&pb__exec_request__descriptor,  &pb__kill_request__descriptor,    &pb__resize_request__descriptor,
	&pb__close_request__descriptor, &pb__update_request__descriptor,  &pb__response__descriptor,
};

/* Adds each frame's stream to `streams`, and all of it to `whole`. */
static void read_frames(struct bytes input, size_t piece_size, struct text *streams, struct text *whole)
{
	struct frame_reader reader = { 0 };
	for (size_t done = 0; done < input.size; done += piece_size) {
		struct bytes piece = { input.data + done,
			               input.size - done < piece_size ? input.size - done : piece_size };
		for (struct frame frame; frame_read(&reader, &piece, &frame);) {
			assert(frame.body.size <= FRAME_BODY_MAX && !(frame.oversized && frame.body.size > 0));
			text_printf(streams, "%u ", frame.stream);
			text_printf(whole, "%u %u %d %zu ", frame.stream, frame.type, frame.oversized, frame.body.size);
			if (frame.body.size > 0)
				text_add_bytes(whole, frame.body.data, frame.body.size);
		}
		assert(piece.size == 0);
	}
	frame_reader_free(&reader);
}

static int dispatch(void *server, struct arena *arena, struct caller caller, const Pb__Request *request,
                    struct error *err)
{
	const void *understood = NULL;
	FOR_EACH_IN_TABLE(type, request_types) {
		const void *message = message_unpack(arena, *type, pb_bytes(request->payload), err);
		understood = message ? message : understood;
	}
	if (!understood)
		return error_wrap(err, "%s", request->method);
	server_reply(server, caller, understood);
	return 0;
}

static void stop(void *reactor)
{
	((struct reactor *)reactor)->done = true;
}

/* Returns the answers. The server hangs up once it has read everything. */
static struct bytes serve(struct arena *arena, struct bytes input)
{
	struct error err;
	struct reactor reactor;
	int ends[2];
	assert(reactor_open(&reactor, &err) == 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	assert(write(ends[0], input.data, input.size) == (ssize_t)input.size && shutdown(ends[0], SHUT_WR) == 0);
	struct server server = { .reactor = &reactor, .dispatch = dispatch, .context = &server };
	server_adopt(&server, ends[1]);
	struct reactor_watch peer = { .fd = ends[0], .ready = stop, .context = &reactor };
	assert(reactor_watch_for(&reactor, &peer, EPOLLRDHUP) && reactor_run(&reactor, &err) == 0);
	assert(server.connection_count == 0);

	struct text answers = { .arena = arena };
	char data[4096];
	for (ssize_t size; (size = read(peer.fd, data, sizeof(data))) > 0;)
		text_add_bytes(&answers, data, (size_t)size);
	reactor_watch_close(&reactor, &peer);
	close(reactor.epoll_fd);
	return (struct bytes){ text_string(&answers), answers.size };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes input = { (const char *)data, size };
	struct text asked = { .arena = &arena }, answered = asked, at_once = asked, in_pieces = asked, unused = asked;
	read_frames(input, size, &asked, &at_once);
	read_frames(input, 1 + size % 13, &unused, &in_pieces);
	assert(at_once.size == in_pieces.size &&
	       memcmp(text_string(&at_once), text_string(&in_pieces), at_once.size) == 0);

	if (size <= SERVED_SIZE_MAX) {
		struct bytes answers = serve(&arena, input);
		read_frames(answers, answers.size, &answered, &unused);
		assert(streq(text_string(&asked), text_string(&answered)));
	}
	return 0;
}
