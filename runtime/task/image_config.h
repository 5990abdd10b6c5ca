/* An image's config, and who its User is. */
#pragma once

#include "task/image.h"

#if defined(__x86_64__)
#define IMAGE_ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define IMAGE_ARCHITECTURE "arm64"
#else
#error "name this architecture as images do"
#endif

struct image_config {
	const char *os;
	const char *architecture;
	struct strings diff_ids;
	struct strings env;
	struct strings entrypoint;
	struct strings command;
	const char *working_directory; /* absolute, or NULL */
	const char *user;
};

MUST_CHECK int image_config_parse(struct arena *arena, struct bytes text, struct image_config *out, struct error *err);

/* Sets the ids in `image` from USER[:GROUP], each a name or a number, and the text of passwd and group. */
MUST_CHECK int image_user_resolve(struct arena *arena, const char *user, const char *passwd, const char *group,
                                  struct image *image, struct error *err);
/* The same, with the files beneath image->root. A NULL `user` is root, and reads nothing. */
MUST_CHECK int image_user_look_up(struct arena *arena, const char *user, struct image *image, struct error *err);
