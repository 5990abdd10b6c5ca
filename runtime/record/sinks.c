#include "record/sinks.h"

#include <sys/socket.h>
#include <syslog.h>
#include <unistd.h>

#include "base/fd.h"
#include "record/timeline.h"

/* Connected anew each time: records are few, the daemon may have restarted, and a supervisor keeps no socket. */
static int send_datagram(const char *socket_path, const struct text *text)
{
	AUTO_CLOSE int fd = fd_connect(socket_path, SOCK_DGRAM | SOCK_NONBLOCK);
	return fd < 0 ? fd : fd_send(fd, -1, text->data, text->size);
}

int sink_send_syslog(const char *socket_path, const struct sink_message *message)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct text text = { .arena = &arena };
	text_printf(&text, "<%d>runberm[%d]: %s", LOG_AUTHPRIV | message->priority, getpid(), message->record);
	return send_datagram(socket_path, &text);
}

int sink_send_journald(const char *socket_path, const struct sink_message *message)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct text text = { .arena = &arena };
	/* No value holds a newline, so none can add a field. */
	const char *id = text_printable(&arena, message->id);
	text_printf(&text, "MESSAGE=%s: %s: %s\n", id, message->type, timeline_summarize(&arena, message->record));
	text_printf(&text, "PRIORITY=%d\nSYSLOG_FACILITY=%d\nSYSLOG_IDENTIFIER=runberm\n", message->priority,
	            LOG_FAC(LOG_AUTHPRIV));
	text_printf(&text, "RUNBERM_ID=%s\nRUNBERM_TYPE=%s\nRUNBERM_RECORD=%s\n", id, message->type, message->record);
	return send_datagram(socket_path, &text);
}
