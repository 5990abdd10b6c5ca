#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/json.h"

PRINTF_LIKE(3, 0) static void write_entry(const struct log *log, const char *level, const char *format, va_list args)
{
	char message[2 * ERROR_MESSAGE_MAX];
	vsnprintf(message, sizeof(message), format, args);

	AUTO_ARENA struct arena arena = { 0 };
	struct json_writer line = { .text.arena = &arena };
	switch (log->format) {
	case LOG_FORMAT_PLAIN:
		text_add(&line.text, "runberm: ");
		if (!streq(level, "error"))
			text_printf(&line.text, "%s: ", level);
		text_add(&line.text, text_printable(&arena, message));
		break;
	case LOG_FORMAT_TEXT:
		text_printf(&line.text, "time=\"%s\" level=%s msg=", clock_now().text, level);
		json_put_string(&line, NULL, message);
		break;
	case LOG_FORMAT_JSON:
		json_begin_object(&line, NULL);
		json_put_string(&line, "level", level);
		json_put_string(&line, "msg", message);
		json_put_string(&line, "time", clock_now().text);
		json_end_object(&line);
		break;
	}
	text_add(&line.text, "\n");
	if (fd_write_all(log->fd, line.text.data, line.text.size) < 0)
		return; /* There is nowhere left to say so. */
}

void log_error(const struct log *log, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (log)
		write_entry(log, "error", format, args);
	va_end(args);
}

void log_warning(const struct log *log, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (log)
		write_entry(log, "warning", format, args);
	va_end(args);
}

void log_debug(const struct log *log, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (log && log->debug)
		write_entry(log, "debug", format, args);
	va_end(args);
}
