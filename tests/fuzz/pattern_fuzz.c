/* The first line is a path and the rest an ignore file. A path's own pattern matches it, and its exception undoes that.
 */
#include "fuzz.h"

#include <limits.h>

#include "base/path.h"
#include "task/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *input = arena_copy(&arena, data, size);
	size_t length = strcspn(input, "\n");
	const char *path = path_absolute(&arena, "/", arena_copy(&arena, input, length)) + 1;
	if (path[0] == '\0' || length > NAME_MAX)
		return 0;
	struct patterns rules = patterns_of_ignore_file(&arena, input + length);
	assert(!patterns_match(&rules, path, false) || patterns_cover(&rules, path, false));

	const char *own = pattern_of_path(&arena, path);
	const char *texts[] = { own, arena_printf(&arena, "!%s", own) };
	for (size_t count = 1; count <= COUNT_OF(texts); count++) {
		struct error err;
		int result = patterns_compile(&arena, (struct strings){ texts, count }, false, &rules, &err);
		assert(result == 0 && patterns_match(&rules, path, false) == (count == 1));
	}
	return 0;
}
