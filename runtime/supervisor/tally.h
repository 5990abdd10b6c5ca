/* Denials counted by name, in bounded memory whatever a sandbox does. */
#pragma once

#include "record/result.h"

/* For each kind. Escape attempts have few names, and always get an entry. */
#define TALLY_NAMES_MAX 64
#define TALLY_NAME_SIZE_MAX 256
/* The entry that counts the rest of its kind. */
#define TALLY_OTHERS "(others)"

/* Returns the entry for `denial`, with a count of 0 if it is new. It is valid until the next call. */
struct denial *tally_find(struct arena *arena, struct denials *tally, const struct denial *denial);
