/* A cleaned path stays as it is, and one made absolute has no way up left in it. */
#include "fuzz.h"

#include "base/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = arena_copy(&arena, data, size);
	const char *clean = path_clean(&arena, path);
	assert(streq(path_clean(&arena, clean), clean));

	const char *absolute = path_absolute(&arena, "/", path);
	const char *closed = arena_printf(&arena, "%s/", absolute);
	assert(absolute[0] == '/' && !strstr(absolute, "//") && !strstr(closed, "/../") && !strstr(closed, "/./"));
	assert(path_within(absolute, path_parent(&arena, absolute)));
	return 0;
}
