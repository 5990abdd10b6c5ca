/*
 * The input as a layer, which must make nothing beside its root, and as the catalogue of a layout or an archive.
 * Without the confined child, so that the sanitizers see it all.
 */
#include "fuzz.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "task/image_manifest.h"
#include "task/layer_tar.h"

static void read_as_catalogues(int folder_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct image_manifest manifest;
	struct error err;
	if (image_manifest_fetched(&arena, folder_fd, NULL, &manifest, &err) == 0)
		assert(!strchr(manifest.config.path, '/'));
	if (image_manifest_find(&arena, folder_fd, NULL, &manifest, &err) == 0)
		assert(manifest.config.path);
	assert(renameat(folder_fd, "manifest.json", folder_fd, "index.json") == 0);
	/* The layout has no blobs. */
	assert(image_manifest_find(&arena, folder_fd, "a:1", &manifest, &err) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char scratch[] = "/tmp/layer_fuzz.XXXXXX";
	struct error err;
	struct tar_library library;
	assert(tar_load(&library, &err) == 0 && mkdtemp(scratch));
	AUTO_CLOSE int folder_fd = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	assert(file_create(folder_fd, "manifest.json", (struct bytes){ (const char *)data, size }, 0600, &err) == 0);
	read_as_catalogues(folder_fd);

	assert(mkdirat(folder_fd, LAYER_ROOT, 0700) == 0);
	AUTO_CLOSE int root_fd = openat(folder_fd, LAYER_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int fd = openat(folder_fd, "index.json", O_RDONLY | O_CLOEXEC);
	struct layer_budget budget = { .bytes = 1 << 20, .entries = 4096 };
	if (tar_unpack(&library, &(struct layer){ .fd = fd }, root_fd, false, &budget, &err) == 0)
		assert(budget.bytes <= 1 << 20 && budget.entries <= 4096);

	assert(file_remove_tree(folder_fd, LAYER_ROOT, &err) == 0 && unlinkat(folder_fd, "index.json", 0) == 0);
	assert(rmdir(scratch) == 0);
	return 0;
}
