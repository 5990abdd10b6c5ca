/* A cleaned configuration has nothing left to clean. */
#include "fuzz.h"

#include "task/git_config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes clean = git_config_clean(&arena, (struct bytes){ (const char *)data, size });
	assert(strlen(clean.data) == clean.size);
	struct bytes again = git_config_clean(&arena, clean);
	/* Blanks that stood before a comment at the very end may go only now. */
	assert(starts_with(clean.data, again.data));
	assert(strspn(clean.data + again.size, " \t\r") == clean.size - again.size);
	return 0;
}
