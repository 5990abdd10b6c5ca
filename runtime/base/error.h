/*
 * Errors. A function that can fail returns a negative errno and describes the failure in a caller's struct error.
 * Messages gain context on the way up, and only the top level prints them.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

#define ERROR_MESSAGE_MAX 1024

/* Holds no pointers, so it can be sent to another process as it is. */
struct error {
	int code; /* a positive errno */
	char message[ERROR_MESSAGE_MAX];
};

/* Each of these returns -err->code. */
#define error_set(err, code, ...) error_negative(error_format(err, code, false, __VA_ARGS__))
/* Appends the text of `code`, or of errno: "open /x: permission denied". */
#define error_from_code(err, code, ...) error_negative(error_format(err, code, true, __VA_ARGS__))
#define error_from_errno(err, ...) error_negative(error_format_errno(err, __VA_ARGS__))
/* Puts "context: " before the message. */
#define error_wrap(err, ...) error_negative(error_format_context(err, __VA_ARGS__))
/* Puts "; remedy" after the message. */
#define error_hint(err, ...) error_negative(error_format_hint(err, __VA_ARGS__))

/* Returns from the calling function if `call` fails. */
#define TRY(call) \
	do { \
		int try_result = (call); \
		if (try_result < 0) \
			return try_result; \
	} while (0)

/* For the macros above, which let compilers and analysers see that the result is negative. */
int error_format(struct error *err, int code, bool with_reason, const char *format, ...) PRINTF_LIKE(4, 5);
int error_format_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_format_context(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_format_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_negative(int result)
{
	return result < 0 ? result : -EIO;
}
