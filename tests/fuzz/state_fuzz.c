/* A state that can be read can be written and read again, and names the same processes and cgroups. */
#include "fuzz.h"

#include "lifecycle/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct container first = { .arena = &arena };
	if (state_decode(&first, (struct bytes){ (const char *)data, size }, &err) < 0)
		return 0;
	struct bytes text = state_encode(&first);
	struct container second = { .arena = &arena };
	int result = state_decode(&second, text, &err);
	assert(result == 0);
	assert(second.pid == first.pid && second.cgroup.hierarchies.count == first.cgroup.hierarchies.count);
	return 0;
}
