/* The input is read as /proc/self/cgroup, as mountinfo and as a file of counters, all at once. */
#include "base/path.h"
#include "fuzz.h"
#include "sandbox/cgroup_files.h"
#include "sandbox/cgroup_layout.h"

/* A kernel has no more hierarchies than this, and each is looked up in the whole input. */
#define HIERARCHIES_MAX 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = arena_copy(&arena, data, size);

	struct cgroup_memberships members = cgroup_parse_memberships(&arena, text);
	for (size_t i = 0; i < members.count && i < HIERARCHIES_MAX; i++) {
		struct cgroup_hierarchy found;
		if (!cgroup_find_mount(&arena, text, &members.items[i], &found))
			continue;
		assert(found.mount[0] == '/');
		assert(!found.path || (path_within(found.path, found.mount) && !strstr(found.path, "/../")));
	}

	struct cgroup_counters counters = cgroup_parse_counters(&arena, text);
	FOR_EACH(counter, counters)
		assert(*counter->name && !strpbrk(counter->name, " \n"));
	return 0;
}
