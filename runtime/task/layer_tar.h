/* Reads a tar stream with libarchive, which decompresses and parses, and never touches a file system. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/library.h"
#include "task/layer.h"

#define TAR_FUNCTIONS(X) \
	X(archive_entry_filetype) \
	X(archive_entry_gid) \
	X(archive_entry_hardlink) \
	X(archive_entry_mtime) \
	X(archive_entry_mtime_nsec) \
	X(archive_entry_pathname) \
	X(archive_entry_perm) \
	X(archive_entry_size) \
	X(archive_entry_symlink) \
	X(archive_entry_uid) \
	X(archive_entry_xattr_next) \
	X(archive_entry_xattr_reset) \
	X(archive_error_string) \
	X(archive_read_data_block) \
	X(archive_read_free) \
	X(archive_read_new) \
	X(archive_read_next_header) \
	X(archive_read_open) \
	X(archive_read_open_fd) \
	X(archive_read_support_filter_bzip2) \
	X(archive_read_support_filter_gzip) \
	X(archive_read_support_filter_xz) \
	X(archive_read_support_filter_zstd) \
	X(archive_read_support_format_empty) \
	X(archive_read_support_format_raw) \
	X(archive_read_support_format_tar)

struct tar_library {
#define TAR_MEMBER(function) LIBRARY_FUNCTION(function);
	TAR_FUNCTIONS(TAR_MEMBER)
#undef TAR_MEMBER
};

/* Loads all that tar_unpack needs from the host. */
MUST_CHECK int tar_load(struct tar_library *out, struct error *err);

/* Applies the layer beneath `root_fd`, with the caller's rights, and checks its diff_id. */
MUST_CHECK int tar_unpack(const struct tar_library *library, const struct layer *layer, int root_fd, bool keep_owners,
                          struct layer_budget *budget, struct error *err);
