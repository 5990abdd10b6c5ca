/* The input as a reference, as a config, and as a user on its first line with passwd and group after it. */
#include "fuzz.h"

#include "task/image_config.h"
#include "task/image_reference.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	char *text = arena_copy(&arena, data, size);
	struct error err;

	struct image_reference reference;
	if (image_reference_parse(&arena, text, "/nonexistent", &reference, &err) == 0) {
		const char *again = image_full_name(&arena, reference.name);
		assert(reference.source == IMAGE_LOCAL ? reference.location[0] == '/'
		                                       : again && streq(again, reference.name));
	}

	struct image_config config;
	if (image_config_parse(&arena, (struct bytes){ text, size }, &config, &err) == 0) {
		assert(!config.working_directory || config.working_directory[0] == '/');
		FOR_EACH(digest, config.diff_ids)
			assert(!strchr(*digest, '/'));
	}

	struct image image = IMAGE_NONE;
	const char *user = strsep(&text, "\n");
	if (text && image_user_resolve(&arena, user, text, text, &image, &err) == 0)
		assert(image.uid != UINT32_MAX && image.gid != UINT32_MAX);
	return 0;
}
