#include "record/secrets.h"

#include <ctype.h>
#include <strings.h>

#define PIECES_MAX 512
/* Shorter lines of a secret are its punctuation. */
#define LINE_MIN 8

static const char *const plain_values[] = { "true", "false", "none", "null" };

/* A word that ends so makes a credential's name. */
static const char *const telling_endings[] = {
	"token", "secret", "password", "passwd", "passphrase", "credential", "credentials", "apikey", "cookie",
};
/* These do only as the last word of several. */
static const char *const telling_last_words[] = { "key", "pass", "pwd", "pat", "auth", "dsn" };
/* And with these last, the value only says where a credential is. */
static const char *const pointing_last_words[] = { "file", "path", "dir", "sock", "stdin", "name", "type", "helper" };

static void add_piece(struct arena *arena, struct secrets *secrets, const char *data, size_t size)
{
	FOR_EACH(piece, secrets->pieces)
		if (piece->size == size && memcmp(piece->data, data, size) == 0)
			return;
	if (secrets->pieces.count == PIECES_MAX) {
		secrets->too_many = true;
		return;
	}
	*LIST_PUSH(arena, secrets->pieces) = (struct bytes){ arena_copy(arena, data, size), size };
	secrets->starts[(unsigned char)data[0]] = true;
}

/* The last piece overlaps the one before it, so that it is not too short to be told from other text. */
static void add_pieces(struct arena *arena, struct secrets *secrets, const char *data, size_t size)
{
	size_t piece = size < SECRET_PIECE_MAX ? size : SECRET_PIECE_MAX;
	for (size_t at = 0; at < size && !secrets->too_many; at += piece)
		add_piece(arena, secrets, data + (at + piece <= size ? at : size - piece), piece);
}

void secrets_add(struct arena *arena, struct secrets *secrets, const char *value)
{
	size_t size = strlen(value);
	FOR_EACH_IN_TABLE(plain, plain_values)
		if (strcasecmp(value, *plain) == 0)
			return;
	if (size < SECRET_MIN)
		return;
	add_pieces(arena, secrets, value, size);

	/* A terminal changes the ends of lines, and a logger puts something before each. */
	for (const char *line = value; *line; line += strspn(line, "\r\n")) {
		size_t length = strcspn(line, "\r\n");
		if (length >= LINE_MIN && length < size)
			add_pieces(arena, secrets, line, length);
		line += length;
	}
}

static bool ends_in(struct bytes word, const char *ending)
{
	size_t size = strlen(ending);
	return word.size >= size && strncasecmp(word.data + word.size - size, ending, size) == 0;
}

static bool is_word(struct bytes word, const char *other)
{
	return word.size == strlen(other) && ends_in(word, other);
}

bool secrets_is_credential_name(struct bytes name)
{
	bool telling = false;
	size_t words = 0;
	struct bytes last = { 0 };
	for (size_t at = 0; at < name.size; at++) {
		struct bytes word = { name.data + at, 0 };
		for (; at < name.size && isalpha((unsigned char)name.data[at]); at++)
			word.size++;
		if (word.size == 0)
			continue;
		last = word;
		words++;
		FOR_EACH_IN_TABLE(ending, telling_endings)
			telling |= ends_in(word, *ending);
	}
	FOR_EACH_IN_TABLE(word, pointing_last_words)
		if (is_word(last, *word))
			return false;
	FOR_EACH_IN_TABLE(word, telling_last_words)
		telling |= words > 1 && is_word(last, *word);
	return telling;
}

void secrets_add_environment(struct arena *arena, struct secrets *secrets, struct strings environment)
{
	FOR_EACH(entry, environment) {
		const char *equals = strchr(*entry, '=');
		if (equals && secrets_is_credential_name((struct bytes){ *entry, (size_t)(equals - *entry) }))
			secrets_add(arena, secrets, equals + 1);
	}
}
