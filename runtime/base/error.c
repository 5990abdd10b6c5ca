#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

/* No single part may crowd out the cause that follows it. */
#define PART_MAX (ERROR_MESSAGE_MAX * 3 / 4)

static void append(struct error *err, const char *text)
{
	size_t used = strlen(err->message);
	size_t size = strnlen(text, sizeof(err->message) - used - 1);
	memcpy(err->message + used, text, size);
	err->message[used + size] = '\0';
}

/* Takes from the middle of the message, where a long name is: it begins with what failed and ends with why. */
static void make_room(struct error *err, size_t room)
{
	size_t used = strlen(err->message);
	size_t allowed = sizeof(err->message) - 1 - room;
	if (used <= allowed)
		return;
	size_t kept = (allowed - strlen("...")) / 2;
	memset(err->message + kept, '.', strlen("..."));
	memmove(err->message + kept + strlen("..."), err->message + used - kept, kept + 1);
}

PRINTF_LIKE(3, 0) static void format_part(char *part, size_t size, const char *format, va_list args)
{
	if (vsnprintf(part, size, format, args) >= (int)size)
		memcpy(part + size - sizeof("..."), "...", sizeof("..."));
}

PRINTF_LIKE(4, 0) static int format_error(struct error *err, int code, bool reason, const char *format, va_list args)
{
	/* An argument may point into err->message. */
	char part[PART_MAX];
	format_part(part, sizeof(part), format, args);

	err->code = code > 0 ? code : EIO;
	err->message[0] = '\0';
	append(err, part);
	if (reason) {
		/* In lower case, as Go prints it: engines match on that text. */
		append(err, ": ");
		char *first = err->message + strlen(err->message);
		append(err, strerror(err->code));
		*first = (char)tolower((unsigned char)*first);
	}
	return -err->code;
}

int error_format(struct error *err, int code, bool with_reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int result = format_error(err, code, with_reason, format, args);
	va_end(args);
	return result;
}

int error_format_errno(struct error *err, const char *format, ...)
{
	int code = errno;
	va_list args;
	va_start(args, format);
	int result = format_error(err, code, true, format, args);
	va_end(args);
	return result;
}

int error_format_context(struct error *err, const char *format, ...)
{
	struct error cause = *err;
	va_list args;
	va_start(args, format);
	format_part(err->message, ERROR_MESSAGE_MAX / 3, format, args);
	va_end(args);
	append(err, ": ");
	make_room(&cause, strlen(err->message));
	append(err, cause.message);
	return -err->code;
}

int error_format_hint(struct error *err, const char *format, ...)
{
	char part[PART_MAX];
	va_list args;
	va_start(args, format);
	format_part(part, sizeof(part), format, args);
	va_end(args);
	make_room(err, strlen("; ") + strlen(part));
	append(err, "; ");
	append(err, part);
	return -err->code;
}
