#include "unit.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"

uint64_t random_next(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	uint64_t mixed = (*seed ^ (*seed >> 32)) * 0xd6e8feb86659fd93U;
	return mixed ^ (mixed >> 32);
}

size_t random_below(uint64_t *seed, size_t bound)
{
	return (size_t)(random_next(seed) % bound);
}

void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" does not contain \"%s\"", text, part);
}

const char *source_path(struct arena *arena, const char *name)
{
	char self[PATH_MAX];
	assert_non_null(realpath("/proc/self/exe", self));
	return arena_printf(arena, "%s/" WAY_TO_SOURCE "/%s", path_parent(arena, self), name);
}

const char *scratch_make(struct arena *arena)
{
	const char *base = getenv("TMPDIR");
	char *path = arena_printf(arena, "%s/runberm-test.XXXXXX", base ? base : "/tmp");
	assert_non_null(mkdtemp(path));
	return path;
}

void scratch_remove(const char *path)
{
	struct error err;
	assert_int_equal(file_remove_tree(AT_FDCWD, path, &err), 0);
}
