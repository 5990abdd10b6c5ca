#include "cli/inherited.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/number.h"

#define FIRST_EXTRA_FD (STDERR_FILENO + 1)
/* So that two counts can be added. */
#define COUNT_MAX (INT_MAX / 4)

int inherited_open_streams(struct error *err)
{
	/* In this order, open() returns the very one that is missing. Without CLOEXEC: the container gets it too. */
	for (int fd = 0; fd < FIRST_EXTRA_FD; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_NOCTTY) < 0)
			return error_from_errno(err, "open /dev/null in place of the closed descriptor %d", fd);
	return 0;
}

/* Adds to *total the number in `text`, which may be NULL. */
static int claim(const char *source, const char *text, int *total, struct error *err)
{
	uint64_t count = 0;
	if (text && number_parse_u64(text, COUNT_MAX, &count, err) < 0)
		return error_wrap(err, "%s", source);
	for (int i = 0; i < (int)count; i++) {
		int fd = FIRST_EXTRA_FD + *total + i;
		/* All that we open is close-on-exec, and nothing that outlived an exec can be. */
		int flags = fcntl(fd, F_GETFD);
		if (flags < 0 || (flags & FD_CLOEXEC))
			return error_set(err, EBADF, "%s is %s, but the caller did not pass descriptor %d", source,
			                 text, fd);
	}
	*total += (int)count;
	return 0;
}

/* NULL unless the variables are meant for this process, rather than left over from one above it. */
static const char *listen_count(void)
{
	const char *text = getenv("LISTEN_PID");
	uint64_t pid;
	struct error ignored;
	if (!text || number_parse_u64(text, INT_MAX, &pid, &ignored) < 0 || (pid_t)pid != getpid())
		return NULL;
	return getenv("LISTEN_FDS");
}

int inherited_count(const struct arguments *arguments, struct inherited *out, struct error *err)
{
	int total = 0;
	if (arguments->command->socket_activated)
		TRY(claim("LISTEN_FDS", listen_count(), &total, err));
	int listening = total;
	if (command_find_flag(arguments->command, "preserve-fds", strlen("preserve-fds")))
		TRY(claim("--preserve-fds", arguments_value(arguments, "preserve-fds"), &total, err));
	*out = (struct inherited){ total, listening };
	return 0;
}
