/* Any text can be compared, and once a setting is added at the end, that setting decides. */
#include "fuzz.h"

#include "sandbox/rdt_group.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = arena_copy(&arena, data, size < 4096 ? size : 4096);
	assert(rdt_schemata_match(text, ""));
	assert(rdt_schemata_match(arena_printf(&arena, "L3:0=f\n%s", text), "L3:0=0F"));
	assert(!rdt_schemata_match("L3:0=f", arena_printf(&arena, "%s\nL3:0=e", text)));
	return 0;
}
