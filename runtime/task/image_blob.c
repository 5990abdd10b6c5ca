/* Checks a blob's size and digest before it is handed to a parser. */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "record/digest.h"
#include "task/image_manifest.h"
#include "task/image_progress.h"
#include "task/layer.h"

#define DOCUMENT_MAX ((size_t)4 * 1024 * 1024)
#define CHUNK ((size_t)4 * 1024 * 1024)

static int check(const struct image_blob *blob, struct digest actual, struct error *err)
{
	if (blob->digest && !streq(actual.text, blob->digest))
		return error_set(err, EBADMSG, "%s does not match its digest, for it has %s; fetch or save it again",
		                 blob->path, actual.text);
	return 0;
}

static int open_sized(int folder_fd, const struct image_blob *blob, uint64_t *size, struct error *err)
{
	AUTO_CLOSE int fd = in_root_open_regular(folder_fd, blob->path, err);
	if (fd < 0)
		return fd;
	struct stat status;
	if (fstat(fd, &status) < 0)
		return error_from_errno(err, "look at %s", blob->path);
	*size = (uint64_t)status.st_size;
	if (blob->size.set && *size != blob->size.value)
		return error_set(err, EBADMSG, "%s has %" PRIu64 " bytes, not %" PRIu64 "; fetch or save it again",
		                 blob->path, *size, blob->size.value);
	if (*size > LAYER_BUDGET.bytes)
		return error_set(err, EFBIG, "%s is larger than %d GiB", blob->path, LAYER_GIB_MAX);
	return fd_take(&fd);
}

int image_blob_read(struct arena *arena, int folder_fd, const struct image_blob *blob, struct bytes *out,
                    struct error *err)
{
	uint64_t size;
	AUTO_CLOSE int fd = open_sized(folder_fd, blob, &size, err);
	if (fd < 0)
		return fd;
	struct bytes content;
	TRY(file_read_fd(arena, fd, blob->path, DOCUMENT_MAX, &content, err));
	TRY(check(blob, digest_bytes(content), err));
	*out = content;
	return 0;
}

int image_blob_open(int folder_fd, const struct image_blob *blob, const char *activity, struct error *err)
{
	uint64_t size;
	AUTO_CLOSE int fd = open_sized(folder_fd, blob, &size, err);
	if (fd < 0 || !blob->digest)
		return fd_take(&fd);

	AUTO_ARENA struct arena arena = { 0 };
	char *chunk = arena_alloc(&arena, size < CHUNK ? size + 1 : CHUNK, 1);
	struct digester hash;
	digest_begin(&hash);
	ssize_t count = 1;
	for (uint64_t done = 0; done < size && count > 0; done += (uint64_t)count) {
		if (activity)
			progress_draw(activity, done, size);
		count = fd_read_full(fd, chunk, size - done < CHUNK ? size - done : CHUNK);
		if (count > 0)
			digest_add(&hash, chunk, (size_t)count);
	}
	if (activity)
		progress_clear();
	struct digest actual = digest_finish(&hash);
	if (count < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_from_code(err, count < 0 ? (int)-count : errno, "read %s", blob->path);
	TRY(check(blob, actual, err));
	return fd_take(&fd);
}
