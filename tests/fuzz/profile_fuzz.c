/* A profile that is accepted survives saving and restoring, and is then neither looser nor tighter. */
#include "fuzz.h"

#include "policy/policy.h"
#include "policy/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct profile profile;
	const struct json *document;
	int result = profile_load(&arena, "default", (struct strings){ 0 }, &profile, &err);
	assert(result == 0);
	if (json_parse(&arena, (struct bytes){ (const char *)data, size }, JSON_WITH_COMMENTS, &document, &err) < 0 ||
	    profile_decode(&arena, document, &profile, &err) < 0)
		return 0;

	const struct profile *restored;
	const struct profile *again;
	result = policy_restore(&arena, policy_save(&arena, &profile), &restored, &err);
	assert(result == 0);
	result = policy_restore(&arena, policy_save(&arena, restored), &again, &err);
	assert(result == 0);
	assert(streq(policy_save(&arena, restored).data, policy_save(&arena, again).data));
	assert(!profile_looser_key(&arena, restored, &profile) && !profile_looser_key(&arena, &profile, restored));
	return 0;
}
