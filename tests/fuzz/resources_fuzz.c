/* What `update` reads is refused with a message, or names no file outside the cgroup. */
#include "fuzz.h"

#include "spec/spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err = { 0 };
	struct spec_resources resources;
	if (spec_parse_resources(&arena, (struct bytes){ (const char *)data, size }, SPEC_VERSION, &resources, &err) <
	    0) {
		assert(err.message[0]);
		return 0;
	}
	FOR_EACH(file, resources.unified)
		assert(file->key[0] != '.' && !strchr(file->key, '/') && file->value);
	FOR_EACH(limit, resources.hugepage_limits)
		assert(!strpbrk(limit->page_size, "./"));
	FOR_EACH(rule, resources.devices)
		assert(rule->type && strchr("abc", rule->type) && rule->access > 0 &&
		       rule->access <= DEVICE_ANY_ACCESS);
	assert(resources.memory.limit.value >= -1 && resources.pids_limit.value >= -1);
	return 0;
}
