/* Ed25519 in libsodium has one implementation, and the seed comes from the kernel, so this needs no sodium_init. */
#include "record/keys.h"

#include <fcntl.h>
#include <sodium/crypto_sign_ed25519.h>
#include <sodium/utils.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"

#define PEM_MAX 512
#define DER_MAX 48

/* So that a signature of a seal is never valid for anything else that the same key signs. */
#define SIGNED_PREFIX "runberm audit seal 1 "

/* In DER, all but the 32 bytes of an Ed25519 key is constant (RFC 8410). */
struct pem_form {
	const char *begin;
	const char *end;
	struct bytes header;
};

static const struct pem_form private_form = {
	"-----BEGIN PRIVATE KEY-----",
	"-----END PRIVATE KEY-----",
	{ "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", 16 },
};

static const struct pem_form public_form = {
	"-----BEGIN PUBLIC KEY-----",
	"-----END PUBLIC KEY-----",
	{ "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12 },
};

/* All that holds a private key, in one place to wipe. */
struct material {
	char pem[PEM_MAX];
	char base64[2 * DER_MAX];
	unsigned char der[DER_MAX];
	unsigned char seed[KEY_SIZE];
	unsigned char public_half[KEY_SIZE];
	unsigned char pair[crypto_sign_ed25519_SECRETKEYBYTES];
};

static void wipe(struct material *material)
{
	explicit_bzero(material, sizeof(*material));
}
#define AUTO_WIPE __attribute__((cleanup(wipe)))

static bool decode(const struct pem_form *form, struct bytes pem, struct material *work, unsigned char *key)
{
	size_t skip = strlen(form->begin);
	if (pem.size < skip || memcmp(pem.data, form->begin, skip) != 0)
		return false;
	const char *body = pem.data + skip;
	const char *end = memmem(body, pem.size - skip, form->end, strlen(form->end));
	size_t size;
	if (!end ||
	    sodium_base642bin(work->der, sizeof(work->der), body, (size_t)(end - body), " \r\n", &size, NULL,
	                      sodium_base64_VARIANT_ORIGINAL) != 0 ||
	    size != form->header.size + KEY_SIZE || memcmp(work->der, form->header.data, form->header.size) != 0)
		return false;
	memcpy(key, work->der + form->header.size, KEY_SIZE);
	return true;
}

static struct bytes encode(const struct pem_form *form, const unsigned char *key, struct material *work)
{
	memcpy(work->der, form->header.data, form->header.size);
	memcpy(work->der + form->header.size, key, KEY_SIZE);
	sodium_bin2base64(work->base64, sizeof(work->base64), work->der, form->header.size + KEY_SIZE,
	                  sodium_base64_VARIANT_ORIGINAL);
	int size = snprintf(work->pem, sizeof(work->pem), "%s\n%s\n%s\n", form->begin, work->base64, form->end);
	return (struct bytes){ work->pem, (size_t)size };
}

static struct public_key public_text(const unsigned char *key)
{
	struct public_key result;
	sodium_bin2hex(result.text, sizeof(result.text), key, KEY_SIZE);
	return result;
}

int key_generate(const char *path, struct public_key *out, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_WIPE struct material key = { 0 };
	if (getrandom(key.seed, sizeof(key.seed), 0) != sizeof(key.seed))
		return error_from_errno(err, "get random bytes for a key");
	crypto_sign_ed25519_seed_keypair(key.public_half, key.pair, key.seed);

	TRY(file_create(AT_FDCWD, path, encode(&private_form, key.seed, &key), 0600, err));
	int result = file_create(AT_FDCWD, arena_printf(&arena, "%s.pub", path),
	                         encode(&public_form, key.public_half, &key), 0644, err);
	if (result < 0) {
		unlink(path);
		return result;
	}
	*out = public_text(key.public_half);
	return 0;
}

static int read_seed(int key_fd, struct material *key, struct error *err)
{
	ssize_t size = pread(key_fd, key->pem, sizeof(key->pem), 0);
	if (size < 0)
		return error_from_errno(err, "read the key");
	if (!decode(&private_form, (struct bytes){ key->pem, (size_t)size }, key, key->seed))
		return error_set(err, EINVAL, "not an Ed25519 private key in PEM; `runberm audit keygen` makes one");
	return 0;
}

int key_open(const char *path, struct error *err)
{
	AUTO_WIPE struct material key = { 0 };
	struct stat status;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "audit.key: open %s", path);
	if (read_seed(fd, &key, err) < 0)
		return error_wrap(err, "audit.key: %s", path);
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return error_set(err, EPERM, "audit.key: %s is open to other users; chmod 600 it", path);
	return fd_take(&fd);
}

int key_public_half(int key_fd, struct public_key *out, struct error *err)
{
	AUTO_WIPE struct material key = { 0 };
	TRY(read_seed(key_fd, &key, err));
	crypto_sign_ed25519_seed_keypair(key.public_half, key.pair, key.seed);
	*out = public_text(key.public_half);
	return 0;
}

struct message {
	char text[sizeof(SIGNED_PREFIX) + DIGEST_HEX_SIZE];
};

static struct message message_for(const struct digest *hash)
{
	struct message message = { SIGNED_PREFIX };
	memcpy(message.text + strlen(SIGNED_PREFIX), digest_hex(hash), DIGEST_HEX_SIZE);
	return message;
}

int key_sign(int key_fd, const struct digest *hash, struct signature *out, struct error *err)
{
	AUTO_WIPE struct material key = { 0 };
	TRY(read_seed(key_fd, &key, err));
	crypto_sign_ed25519_seed_keypair(key.public_half, key.pair, key.seed);

	struct message message = message_for(hash);
	unsigned char signature[SIGNATURE_SIZE];
	crypto_sign_ed25519_detached(signature, NULL, (unsigned char *)message.text, strlen(message.text), key.pair);
	sodium_bin2hex(out->text, sizeof(out->text), signature, sizeof(signature));
	return 0;
}

bool key_parse_public(struct bytes pem, struct public_key *out)
{
	struct material work;
	if (!decode(&public_form, pem, &work, work.public_half))
		return false;
	*out = public_text(work.public_half);
	return true;
}

int key_read_public(const char *path, struct public_key *out, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes pem;
	TRY(file_read(&arena, AT_FDCWD, path, PEM_MAX, &pem, err));
	if (!key_parse_public(pem, out))
		return error_set(err, EINVAL, "%s is not an Ed25519 public key in PEM; name the key's .pub file", path);
	return 0;
}

/* Only the lower case, so that no other spelling of a seal passes for it. */
static bool from_hex(const char *text, unsigned char *out, size_t size)
{
	return strspn(text, "0123456789abcdef") == 2 * size &&
	       sodium_hex2bin(out, size, text, 2 * size, NULL, NULL, NULL) == 0;
}

bool key_has_signed(const struct public_key *key, const struct digest *hash, const struct signature *signature)
{
	unsigned char raw_key[KEY_SIZE];
	unsigned char raw_signature[SIGNATURE_SIZE];
	struct message message = message_for(hash);
	return from_hex(key->text, raw_key, sizeof(raw_key)) &&
	       from_hex(signature->text, raw_signature, sizeof(raw_signature)) &&
	       crypto_sign_ed25519_verify_detached(raw_signature, (unsigned char *)message.text, strlen(message.text),
	                                           raw_key) == 0;
}
