/* The hash chain, as the writer and the reader both know it. */
#pragma once

#include "record/digest.h"

#define AUDIT_VERSION 1
/* No record is longer, with its newline. */
#define CHAIN_LINE_MAX ((size_t)1024 * 1024)

/* A line is its body, then HASH_OPENING hash ["SIGNATURE_OPENING signature] LINE_CLOSING and a newline. */
#define HASH_OPENING ",\"hash\":\""
#define SIGNATURE_OPENING "\",\"signature\":\""
#define LINE_CLOSING "\"}"

/* `previous` is zeroed for the first record, whose hash is then that of its body alone. */
static inline struct digest chain_hash(const struct digest *previous, struct bytes body)
{
	struct digester digester;
	digest_begin(&digester);
	digest_add(&digester, digest_hex(previous), strlen(digest_hex(previous)));
	digest_add(&digester, body.data, body.size);
	return digest_finish(&digester);
}
