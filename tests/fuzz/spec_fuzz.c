/* A config is refused with a message, or keeps the promises of spec/spec.h. */
#include "fuzz.h"

#include "base/path.h"
#include "spec/spec.h"

static void check_clean(struct arena *arena, const char *path)
{
	assert(path[0] == '/' && streq(path, path_clean(arena, path)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err = { 0 };
	struct spec *spec = NULL;
	if (spec_parse(&arena, (struct bytes){ (const char *)data, size }, "/bundle", &spec, &err) < 0) {
		assert(!spec && err.message[0]);
		return 0;
	}
	check_clean(&arena, spec->root_path);
	FOR_EACH(mount, spec->mounts) {
		check_clean(&arena, mount->destination);
		assert(mount->bind ? mount->source[0] == '/' && !mount->type : mount->type || mount->remount);
	}
	FOR_EACH(device, spec->devices)
		check_clean(&arena, device->path);
	FOR_EACH(path, spec->masked_paths)
		check_clean(&arena, *path);
	FOR_EACH(sysctl, spec->sysctls)
		check_clean(&arena, arena_printf(&arena, "/proc/sys/%s", sysctl->key));
	assert(!spec->hostname || spec->namespaces[NAMESPACE_UTS].listed);
	return 0;
}
