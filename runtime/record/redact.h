/*
 * Takes secrets out of text: known values, and what has the shape of a token, a password or a private key.
 * A byte is let through only once all that could make it part of a secret has been seen. So the result is the same
 * however the text is split into chunks, and a bound never shows the first part of a secret.
 */
#pragma once

#include "base/text.h"
#include "record/secrets.h"

#define REDACTED "[redacted]"

/* One stream. Starts as { .secrets = secrets }. */
struct redactor {
	const struct secrets *secrets;
	char held[4 * SECRET_PIECE_MAX];
	uint8_t marks[4 * SECRET_PIECE_MAX];
	size_t size;
	size_t key_left; /* how much further a private key may run */
	uint8_t runs;
	char previous;
	bool hiding;
};

/* Adds to `out` what has been decided. That uses up *room, in bytes of input; with none left, the rest is dropped. */
void redactor_feed(struct redactor *redactor, struct bytes chunk, uint64_t *room, struct text *out);
/* The stream has ended, perhaps in the middle of a secret. */
void redactor_finish(struct redactor *redactor, uint64_t *room, struct text *out);
/* A whole text. */
void redact(const struct secrets *secrets, struct bytes text, uint64_t *room, struct text *out);
