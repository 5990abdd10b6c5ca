/* The first line is a secret. Redaction does not depend on how the rest is split, and never shows it. */
#include "fuzz.h"

#include "record/redact.h"

static struct text streamed(struct arena *arena, const struct secrets *secrets, struct bytes text, size_t step)
{
	struct text out = { .arena = arena };
	struct redactor redactor = { .secrets = secrets };
	uint64_t room = UINT64_MAX;
	for (size_t at = 0; at < text.size; at += step)
		redactor_feed(&redactor,
		              (struct bytes){ text.data + at, text.size - at < step ? text.size - at : step }, &room,
		              &out);
	redactor_finish(&redactor, &room, &out);
	assert(UINT64_MAX - room == text.size);
	return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct secrets secrets = { 0 };
	struct bytes text = { arena_copy(&arena, data, size), size };
	const char *secret = arena_copy(&arena, text.data, strcspn(text.data, "\n"));
	secrets_add(&arena, &secrets, secret);

	struct text whole = streamed(&arena, &secrets, text, size);
	struct text split = streamed(&arena, &secrets, text, 1 + size % 7);
	assert(streq(text_string(&whole), text_string(&split)));
	/* The mark itself, and what stands for a NUL, may spell a secret. */
	if (secrets.pieces.count > 0 && !strpbrk(secret, "[]\xff") && !strstr(REDACTED, secret))
		assert(!strstr(text_string(&whole), secret));
	return 0;
}
