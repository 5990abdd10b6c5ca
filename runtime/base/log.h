/* The log that engines read: runc's text and JSON formats, one line for each entry. */
#pragma once

#include "base/macros.h"

enum log_format {
	LOG_FORMAT_PLAIN, /* "runberm: warning: ...", for a person at a terminal */
	LOG_FORMAT_TEXT,  /* time="..." level=warning msg="..." */
	LOG_FORMAT_JSON,  /* {"level":"warning","msg":"...","time":"..."} */
};

struct log {
	int fd;
	enum log_format format;
	bool debug;
};

/* A NULL log discards. */
void log_error(const struct log *log, const char *format, ...) PRINTF_LIKE(2, 3);
void log_warning(const struct log *log, const char *format, ...) PRINTF_LIKE(2, 3);
void log_debug(const struct log *log, const char *format, ...) PRINTF_LIKE(2, 3);
