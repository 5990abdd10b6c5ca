/* Ed25519 keys that seal logs. Their files are PEM, as OpenSSL reads and writes them. */
#pragma once

#include "record/digest.h"

#define KEY_SIZE 32
#define SIGNATURE_SIZE 64

/* Both in lower-case hexadecimal. */
struct public_key {
	char text[2 * KEY_SIZE + 1];
};

struct signature {
	char text[2 * SIGNATURE_SIZE + 1];
};

/* Writes `path` and `path`.pub, neither of which may exist. */
MUST_CHECK int key_generate(const char *path, struct public_key *out, struct error *err);

/* Returns a descriptor for a private key that is sound and that no other user can read. Nothing of it stays in memory.
 */
MUST_CHECK int key_open(const char *path, struct error *err);
MUST_CHECK int key_public_half(int key_fd, struct public_key *out, struct error *err);
MUST_CHECK int key_sign(int key_fd, const struct digest *hash, struct signature *out, struct error *err);

MUST_CHECK int key_read_public(const char *path, struct public_key *out, struct error *err);
bool key_parse_public(struct bytes pem, struct public_key *out);
bool key_has_signed(const struct public_key *key, const struct digest *hash, const struct signature *signature);
