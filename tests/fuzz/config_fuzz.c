/* An operator's config that is accepted chooses a profile, and makes only names requestable. */
#include "fuzz.h"

#include "policy/config.h"
#include "policy/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct config config = { .profile = "default" };
	if (config_parse(&arena, (struct bytes){ (const char *)data, size }, &config, &err) < 0)
		return 0;
	assert(config.profile && config.profile[0] != '\0');
	FOR_EACH(name, config.requestable)
		assert(!profile_is_file(*name));
	return 0;
}
