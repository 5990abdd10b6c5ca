#include "record/digest.h"

#include <sodium/utils.h>

#include "base/fd.h"

/* libsodium's SHA-256 has one implementation and no state of its own, so it needs no sodium_init. */
void digest_begin(struct digester *digester)
{
	crypto_hash_sha256_init(&digester->state);
}

void digest_add(struct digester *digester, const void *data, size_t size)
{
	crypto_hash_sha256_update(&digester->state, data, size);
}

struct digest digest_finish(struct digester *digester)
{
	unsigned char hash[crypto_hash_sha256_BYTES];
	struct digest digest = { DIGEST_PREFIX };
	crypto_hash_sha256_final(&digester->state, hash);
	sodium_bin2hex(digest.text + strlen(DIGEST_PREFIX), DIGEST_HEX_SIZE + 1, hash, sizeof(hash));
	return digest;
}

struct digest digest_bytes(struct bytes data)
{
	struct digester digester;
	digest_begin(&digester);
	digest_add(&digester, data.data, data.size);
	return digest_finish(&digester);
}

int digest_fd(int fd, struct digest *out)
{
	char block[32 * 1024];
	struct digester digester;
	digest_begin(&digester);
	for (ssize_t size = sizeof(block); size == sizeof(block);) {
		size = fd_read_full(fd, block, sizeof(block));
		if (size < 0)
			return (int)size;
		digest_add(&digester, block, (size_t)size);
	}
	*out = digest_finish(&digester);
	return 0;
}
