#include "task/layer_tar.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "record/digest.h"
#include "task/layer_tree.h"

#define READ_SIZE ((size_t)256 * 1024)

/* Two readers in a row, so that the plain tar passes through our hands to be hashed and counted. */
struct reader {
	const struct tar_library *lib;
	struct archive *decompressor;
	struct archive *tar;
	struct digester hash;
	uint64_t stream_left;
	bool hashed;
	bool ended;
	struct error stream_error; /* of the decompressor; its code is 0 while there is none */
};

int tar_load(struct tar_library *out, struct error *err)
{
#define TAR_SYMBOL(function) LIBRARY_SYMBOL(struct tar_library, function),
	static const struct library_symbol symbols[] = { TAR_FUNCTIONS(TAR_SYMBOL) };
#undef TAR_SYMBOL
	return library_load("libarchive.so.13", symbols, COUNT_OF(symbols), out, err);
}

static int damaged(const struct reader *reader, struct archive *archive, struct error *err)
{
	if (reader->stream_error.code != 0)
		return error_set(err, reader->stream_error.code, "%s", reader->stream_error.message);
	const char *reason = reader->lib->archive_error_string(archive);
	return error_set(err, EBADMSG, "not a whole tar archive: %s", reason ? reason : "it is damaged");
}

static la_ssize_t read_plain(struct archive *tar, void *context, const void **data)
{
	(void)tar;
	struct reader *reader = context;
	size_t size = 0;
	while (!reader->ended && size == 0) {
		la_int64_t offset;
		int result = reader->lib->archive_read_data_block(reader->decompressor, data, &size, &offset);
		if (result != ARCHIVE_OK && result != ARCHIVE_EOF) {
			struct error err;
			damaged(reader, reader->decompressor, &err);
			reader->stream_error = err;
			return -1;
		}
		reader->ended = result == ARCHIVE_EOF;
	}
	if (reader->ended)
		return 0;
	if (tree_spend_bytes(&reader->stream_left, size, &reader->stream_error) < 0)
		return -1;
	if (reader->hashed)
		digest_add(&reader->hash, *data, size);
	return (la_ssize_t)size;
}

/* Where libarchive was built without a codec, it would run a program in its place. */
static void allow_built_in_filters(const struct reader *reader)
{
	const struct tar_library *lib = reader->lib;
	int (*const filters[])(struct archive *) = {
		lib->archive_read_support_filter_gzip,
		lib->archive_read_support_filter_zstd,
		lib->archive_read_support_filter_xz,
		lib->archive_read_support_filter_bzip2,
	};
	FOR_EACH_IN_TABLE(allow, filters) {
		struct archive *trial = lib->archive_read_new();
		if (trial && (*allow)(trial) == ARCHIVE_OK)
			(*allow)(reader->decompressor);
		lib->archive_read_free(trial);
	}
}

static int open_readers(struct reader *reader, int fd, struct error *err)
{
	const struct tar_library *lib = reader->lib;
	reader->decompressor = lib->archive_read_new();
	reader->tar = lib->archive_read_new();
	if (!reader->decompressor || !reader->tar)
		return error_from_code(err, ENOMEM, "start libarchive");

	allow_built_in_filters(reader);
	lib->archive_read_support_format_raw(reader->decompressor);
	lib->archive_read_support_format_empty(reader->decompressor);
	struct archive_entry *whole;
	int result = lib->archive_read_open_fd(reader->decompressor, fd, READ_SIZE);
	if (result == ARCHIVE_OK)
		result = lib->archive_read_next_header(reader->decompressor, &whole);
	if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
		return damaged(reader, reader->decompressor, err);
	reader->ended = result == ARCHIVE_EOF;

	lib->archive_read_support_format_tar(reader->tar);
	lib->archive_read_support_format_empty(reader->tar);
	if (lib->archive_read_open(reader->tar, reader, NULL, read_plain, NULL) != ARCHIVE_OK)
		return damaged(reader, reader->tar, err);
	return 0;
}

/* The holes of a sparse file stay holes. */
static int copy_content(void *context, int fd, uint64_t size, struct error *err)
{
	struct reader *reader = context;
	uint64_t end = 0;
	for (;;) {
		const void *data;
		size_t count;
		la_int64_t offset;
		int result = reader->lib->archive_read_data_block(reader->tar, &data, &count, &offset);
		if (result == ARCHIVE_EOF)
			break;
		if (result != ARCHIVE_OK)
			return damaged(reader, reader->tar, err);
		if (offset < 0 || (uint64_t)offset > size || count > size - (uint64_t)offset)
			return error_set(err, EBADMSG, "it has more data than its header says");
		if ((uint64_t)offset != end && lseek(fd, offset, SEEK_SET) < 0)
			return error_from_errno(err, "seek");
		result = fd_write_all(fd, data, count);
		if (result < 0)
			return error_from_code(err, -result, "write");
		end = (uint64_t)offset + count;
	}
	return end != size && ftruncate(fd, (off_t)size) < 0 ? error_from_errno(err, "set the size") : 0;
}

static int apply_header(struct reader *reader, struct archive_entry *header, struct tree *tree, struct error *err)
{
	const struct tar_library *lib = reader->lib;
	AUTO_ARENA struct arena arena = { 0 };
	struct tree_entry entry = {
		.path = lib->archive_entry_pathname(header),
		.hard_link = lib->archive_entry_hardlink(header),
		.symbolic_link = lib->archive_entry_symlink(header),
		.mode = lib->archive_entry_filetype(header) | (lib->archive_entry_perm(header) & ALLPERMS),
		.uid = (uint64_t)lib->archive_entry_uid(header),
		.gid = (uint64_t)lib->archive_entry_gid(header),
		.size = (uint64_t)lib->archive_entry_size(header),
		.modified = { lib->archive_entry_mtime(header), lib->archive_entry_mtime_nsec(header) },
		.copy_content = copy_content,
		.context = reader,
	};
	if (!entry.path)
		return error_set(err, EBADMSG, "an entry has no name");

	struct tree_attribute attribute;
	lib->archive_entry_xattr_reset(header);
	while (lib->archive_entry_xattr_next(header, &attribute.name, &attribute.value, &attribute.size) == ARCHIVE_OK)
		*LIST_PUSH(&arena, entry.attributes) = attribute;
	return tree_apply(tree, &entry, err);
}

static int apply_all(struct reader *reader, const struct layer *layer, struct tree *tree, struct error *err)
{
	TRY(open_readers(reader, layer->fd, err));
	for (;;) {
		struct archive_entry *header;
		int result = reader->lib->archive_read_next_header(reader->tar, &header);
		if (result == ARCHIVE_EOF)
			break;
		/* It warns of a name that is not ASCII, and hands over its bytes, which is what we want. */
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			return damaged(reader, reader->tar, err);
		TRY(apply_header(reader, header, tree, err));
	}
	/* The padding after the last entry is part of the digest. */
	for (const void *padding; !reader->ended;)
		if (read_plain(NULL, reader, &padding) < 0)
			return damaged(reader, reader->decompressor, err);
	tree_date_folders(tree);
	return 0;
}

int tar_unpack(const struct tar_library *library, const struct layer *layer, int root_fd, bool keep_owners,
               struct layer_budget *budget, struct error *err)
{
	struct reader reader = { .lib = library, .stream_left = budget->bytes, .hashed = layer->diff_id };
	digest_begin(&reader.hash);
	struct tree tree = { .root_fd = root_fd, .keep_owners = keep_owners, .left = *budget };
	int result = apply_all(&reader, layer, &tree, err);
	struct digest actual = digest_finish(&reader.hash);
	library->archive_read_free(reader.tar);
	library->archive_read_free(reader.decompressor);
	tree_free(&tree);
	TRY(result);

	if (layer->diff_id && !streq(actual.text, layer->diff_id))
		return error_set(err, EBADMSG, "its content has the digest %s, but the image's diff_ids promise %s",
		                 actual.text, layer->diff_id);
	/* Sparse files are larger than their stream, and headers and padding make the stream larger than its files. */
	budget->bytes = tree.left.bytes < reader.stream_left ? tree.left.bytes : reader.stream_left;
	budget->entries = tree.left.entries;
	return 0;
}
