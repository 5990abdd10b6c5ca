/* The file of one log: whole lines or nothing, and room kept on the disk for the last two. */
#pragma once

#include "base/error.h"

/* Starts as { .fd = -1 }. */
struct log_file {
	int fd;
	uint64_t reserved; /* how far the disk's space is ours */
	uint64_t limit;    /* RLIMIT_FSIZE */
};

enum log_opening {
	LOG_FILE_NEW,
	LOG_FILE_REPLACED, /* or new */
	LOG_FILE_CONTINUED,
};

/* EBUSY if the file is live. */
MUST_CHECK int log_file_open(struct log_file *file, const char *path, enum log_opening opening, struct error *err);

/* These return a bare negative errno. Only a `last` line may use the room that is kept. */
MUST_CHECK int log_file_append(struct log_file *file, uint64_t end, struct bytes line, bool last);
/* Makes sure of `size` bytes from `end` on. */
MUST_CHECK int log_file_reserve(struct log_file *file, uint64_t end, uint64_t size);
/* Drops all from `end` on. */
MUST_CHECK int log_file_cut(struct log_file *file, uint64_t end);

/* A log is live from log_file_open until this, or until every process that has it is gone. */
void log_file_retire(struct log_file *file);
/* `fd` is a reader's own. */
bool log_file_is_live(int fd);
