/* Files compiled into the executable by runberm_embed(), in cmake/embed.cmake. */
#pragma once

#include <stddef.h>

struct embedded {
	const char *data; /* aligned to 8 bytes, and followed by a NUL */
	size_t size;
};

#define EMBEDDED(symbol) extern const struct embedded symbol
