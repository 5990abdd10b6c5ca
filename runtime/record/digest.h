/* SHA-256, written as OCI writes it. */
#pragma once

#include <sodium/crypto_hash_sha256.h>

#include "base/error.h"

#define DIGEST_PREFIX "sha256:"
#define DIGEST_HEX_SIZE 64

struct digest {
	char text[sizeof(DIGEST_PREFIX) + DIGEST_HEX_SIZE];
};

struct digest digest_bytes(struct bytes data);
/* Of all that is left to read. Returns a bare negative errno. */
MUST_CHECK int digest_fd(int fd, struct digest *out);

struct digester {
	crypto_hash_sha256_state state;
};

void digest_begin(struct digester *digester);
void digest_add(struct digester *digester, const void *data, size_t size);
struct digest digest_finish(struct digester *digester);

static inline const char *digest_hex(const struct digest *digest)
{
	return digest->text + strlen(DIGEST_PREFIX);
}
