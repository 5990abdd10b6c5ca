/* The serving side of ttrpc. A call may be answered at any later time, in any order. */
#pragma once

#include "base/log.h"
#include "shim/link.h"
#include "shim/message.h"

/* Who is owed an answer. It owns nothing, and may outlive its connection; a zeroed one is nobody. */
struct caller {
	uint64_t connection;
	uint32_t stream;
};

/* Returns 0 if the call has been or will be answered; the server answers a failure. `arena` ends with the return. */
typedef int server_dispatch(void *context, struct arena *arena, struct caller caller, const Pb__Request *request,
                            struct error *err);

struct server {
	struct reactor *reactor;
	const struct log *log;
	server_dispatch *dispatch;
	void *context;

	struct reactor_watch listener;
	struct reactor_timer pause;
	struct server_connection *connections;
	size_t connection_count;
	uint64_t last_serial;
};

/* Fill in the first four members. Owns `listen_fd`. Only processes of our own user are served. */
MUST_CHECK int server_listen(struct server *server, int listen_fd, struct error *err);
void server_stop_listening(struct server *server);
/* Serves a connected socket, which it owns. */
void server_adopt(struct server *server, int fd);

/* NULL is the empty message. */
void server_reply(struct server *server, struct caller caller, const void *message);
/*
 * The code chooses the status: ESRCH is NotFound, EEXIST AlreadyExists, EINVAL InvalidArgument, EBUSY
 * FailedPrecondition, ENOSYS Unimplemented, EMSGSIZE and ENOBUFS ResourceExhausted, and any other Unknown.
 */
void server_fail(struct server *server, struct caller caller, const struct error *err);

/* Callers that wait for the same thing. A zeroed one is empty. */
struct callers {
	struct caller *items;
	size_t count;
};

MUST_CHECK int callers_add(struct server *server, struct callers *callers, struct caller caller, struct error *err);
/* These answer them all, and empty the list. */
void callers_reply(struct server *server, struct callers *callers, const void *message);
void callers_fail(struct server *server, struct callers *callers, const struct error *err);
