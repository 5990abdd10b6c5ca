/* The file of one log: whole lines or nothing, and room kept on the disk for the last two. */
#pragma once

#include "base/error.h"

/* Starts as { .fd = -1 }. */
struct log_file {
	int fd;
	uint64_t reserved; /* how far the disk's space is ours */
	uint64_t limit;    /* RLIMIT_FSIZE */
};

/* `exclusive`: the file must be new. Otherwise one that nobody is writing is replaced. */
MUST_CHECK int log_file_create(struct log_file *file, const char *path, bool exclusive, struct error *err);

/* These return a bare negative errno. Only a `last` line may use the room that is kept. */
MUST_CHECK int log_file_append(struct log_file *file, uint64_t end, struct bytes line, bool last);
/* Makes sure of `size` bytes from `end` on. */
MUST_CHECK int log_file_reserve(struct log_file *file, uint64_t end, uint64_t size);
/* Drops all from `end` on, and gives the kept room back. */
MUST_CHECK int log_file_cut(struct log_file *file, uint64_t end);

/* Whether any process still has the log, which `fd` is another opening of, from log_file_create. */
bool log_file_is_live(int fd);
