/* What --image takes. */
#pragma once

#include "base/arena.h"
#include "record/digest.h"

enum image_source {
	IMAGE_REGISTRY,
	IMAGE_LOCAL, /* a folder or an archive, in whichever format it turns out to have */
};

struct image_reference {
	enum image_source source;
	const char *location; /* "docker.io/library/debian:12", or an absolute path */
	const char *tag;      /* chooses among the images at a path; may be NULL */
	const char *name;     /* one spelling for all that mean the same */
};

/* A relative path starts at `directory`. Looks at the file system only to tell a bare word from a registry's name. */
MUST_CHECK int image_reference_parse(struct arena *arena, const char *text, const char *directory,
                                     struct image_reference *out, struct error *err);

/* With the registry and the tag that were left out. NULL if `text` is no such name. */
const char *image_full_name(struct arena *arena, const char *text);

/* "sha256:" and 64 digits in lower case, so that its end is safe as a file's name. */
bool image_digest_is_valid(const char *text);

static inline const char *image_digest_digits(const char *digest)
{
	return digest + strlen(DIGEST_PREFIX);
}
