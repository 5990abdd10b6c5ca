#include "record/log_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

/*
 * Enough for a seal, and an end without its lists. What they leave of it is at most a block, and is not given back:
 * freeing a block can take a millisecond, which a short task would notice.
 */
#define KEPT_ROOM ((uint64_t)3 * 1024)
#define RESERVE_STEP ((uint64_t)4 * 1024)

static int take_over(int fd, const char *path, enum log_opening opening, struct error *err)
{
	struct stat status;
	if (fstat(fd, &status) < 0)
		return error_from_errno(err, "look at %s", path);
	/* Whoever made a file in a shared folder, or linked one there, would choose what we overwrite or who reads. */
	if (!S_ISREG(status.st_mode) || status.st_nlink != 1 || status.st_uid != geteuid())
		return error_set(err, EINVAL, "%s is not a plain file of your own; name another", path);
	if (opening == LOG_FILE_REPLACED && (fchmod(fd, 0600) < 0 || ftruncate(fd, 0) < 0))
		return error_from_errno(err, "replace %s", path);
	return 0;
}

int log_file_open(struct log_file *file, const char *path, enum log_opening opening, struct error *err)
{
	static const int flags[] = {
		[LOG_FILE_NEW] = O_CREAT | O_EXCL, [LOG_FILE_REPLACED] = O_CREAT, [LOG_FILE_CONTINUED] = 0
	};
	AUTO_CLOSE int fd = open(path, flags[opening] | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_from_errno(err, "%s %s", opening == LOG_FILE_CONTINUED ? "open" : "create", path);

	/* The lock belongs to the open file, so it lasts through forks until the last writer is gone. */
	struct flock lock = { .l_type = F_WRLCK };
	if (fcntl(fd, F_OFD_SETLK, &lock) < 0)
		return errno == EAGAIN ? error_set(err, EBUSY, "%s is a running sandbox's log; name another", path)
		                       : error_from_errno(err, "lock %s", path);
	if (opening != LOG_FILE_NEW)
		TRY(take_over(fd, path, opening, err));

	/* To write past this limit is to be killed by SIGXFSZ. */
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	getrlimit(RLIMIT_FSIZE, &limit);
	*file = (struct log_file){ .fd = fd_take(&fd), .limit = limit.rlim_cur };
	return 0;
}

int log_file_reserve(struct log_file *file, uint64_t end, uint64_t size)
{
	uint64_t to = end + size;
	if (to > file->limit)
		return -EFBIG;
	if (to <= file->reserved)
		return 0;
	to += RESERVE_STEP - to % RESERVE_STEP;
	to = to < file->limit ? to : file->limit;
	if (fallocate(file->fd, FALLOC_FL_KEEP_SIZE, (off_t)end, (off_t)(to - end)) == 0)
		file->reserved = to;
	else if (errno == ENOSPC || errno == EDQUOT)
		return -errno;
	/* Where the file system cannot reserve, the write itself tells. */
	return 0;
}

int log_file_append(struct log_file *file, uint64_t end, struct bytes line, bool last)
{
	TRY(log_file_reserve(file, end, line.size + (last ? 0 : KEPT_ROOM)));

	int result = lseek(file->fd, (off_t)end, SEEK_SET) < 0 ? -errno : fd_write_all(file->fd, line.data, line.size);
	/* If the cut fails too, the next line is written over the torn one. */
	if (result < 0 && log_file_cut(file, end) == 0)
		TRY(log_file_reserve(file, end, KEPT_ROOM));
	return result;
}

int log_file_cut(struct log_file *file, uint64_t end)
{
	if (lseek(file->fd, 0, SEEK_END) == (off_t)end)
		return 0;
	file->reserved = 0;
	return ftruncate(file->fd, (off_t)end) < 0 ? -errno : 0;
}

void log_file_retire(struct log_file *file)
{
	if (file->fd >= 0)
		fcntl(file->fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}

bool log_file_is_live(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };
	return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}
