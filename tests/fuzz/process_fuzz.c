/* A process file is refused with a message, or keeps the promises of spec/process.h. */
#include "fuzz.h"

#include "spec/process.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err = { 0 };
	struct spec_process *process = NULL;
	if (spec_parse_process(&arena, (struct bytes){ (const char *)data, size }, &process, &err) < 0) {
		assert(!process && err.message[0]);
		return 0;
	}
	assert(process->args.count > 0 && process->cwd[0] == '/');
	assert(process->uid != UINT32_MAX && process->gid != UINT32_MAX);
	FOR_EACH(variable, process->env)
		assert(**variable != '=' && strchr(*variable, '='));
	uint32_t seen = 0;
	FOR_EACH(limit, process->rlimits) {
		assert(!(seen >> limit->resource & 1) && limit->soft <= limit->hard);
		seen |= 1U << limit->resource;
	}
	return 0;
}
