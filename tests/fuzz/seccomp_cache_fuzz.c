/* A cache file is accepted only if it is exactly what would have been written. */
#include "fuzz.h"
#include "sandbox/seccomp_cache.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct bytes key = { "key", 3 };
	struct bpf_code code;
	if (seccomp_cache_decode((struct bytes){ arena_copy(&arena, data, size), size }, key, &code)) {
		struct bytes again = seccomp_cache_encode(&arena, key, code);
		assert(again.size == size && memcmp(again.data, data, size) == 0);
	}
	return 0;
}
