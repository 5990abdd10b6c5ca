/* The values that must appear in no record, in bounded memory. */
#pragma once

#include "base/arena.h"

/* A shorter value would be found in any text. */
#define SECRET_MIN 4
/* A longer one is looked for in pieces, so that a stream need hold back no more than this. */
#define SECRET_PIECE_MAX 128

/* Starts zeroed. */
struct secrets {
	LIST(struct bytes) pieces;
	bool starts[256]; /* by a piece's first byte */
	bool too_many;    /* some were not kept, so no text can be shown to be free of them */
};

void secrets_add(struct arena *arena, struct secrets *secrets, const char *value);
/* Adds the value of each NAME=VALUE whose name is a credential's. */
void secrets_add_environment(struct arena *arena, struct secrets *secrets, struct strings environment);
/* GITHUB_TOKEN, PGPASSWORD, --api-key; but not TOKEN_FILE or MAX_TOKENS. */
bool secrets_is_credential_name(struct bytes name);
