/* Copies of records for the system's log. Each is one datagram, which is sent at once or not at all. */
#pragma once

#include "base/error.h"

/* What a syslog daemon takes whole. */
#define SINK_RECORD_MAX 7680

struct sink_message {
	int priority; /* LOG_* */
	const char *id;
	const char *type;
	const char *record; /* JSON, on one line */
};

/* These return a bare negative errno. */
MUST_CHECK int sink_send_syslog(const char *socket_path, const struct sink_message *message);
MUST_CHECK int sink_send_journald(const char *socket_path, const struct sink_message *message);
