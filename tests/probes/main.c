#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "probe.h"

static const struct command {
	const char *name;
	int (*run)(char **args);
	int least_args;
	const char *usage;
} commands[] = {
	{ "syscall", probe_syscall, 1, "NAME|NUMBER [NUMBER|=TEXT|zeros]...: make a system call" },
	{ "i386", probe_i386, 1, "NUMBER [ARGUMENT]: make a system call of the i386 ABI" },
	{ "with-key", probe_with_key, 2, "NAME COMMAND...: run with a new session keyring that holds a key" },
	{ "descriptors", probe_descriptors, 0, ": list the open descriptors" },
	{ "allocate", probe_allocate, 1, "MIB: use that much memory" },
	{ "fork", probe_fork, 1, "COUNT: print how many of that many children can live at once" },
	{ "lock-pipe", probe_lock_pipe, 1, "0|1|2: wait for ever in a splice between that stream and a socket" },
	{ "connect", probe_connect, 2, "ADDRESS PORT: make a TCP connection" },
	{ "send", probe_send, 3, "ADDRESS PORT LINE: send a datagram" },
	{ "console", probe_console, 1, "SOCKET: receive a terminal, and print what it shows" },
	{ "agent", probe_agent, 2, "SOCKET ERRNO: receive a seccomp listener, print its message, and fail each call" },
};

int report(long result)
{
	puts(result < 0 ? strerrorname_np(errno) : "ok");
	return 0;
}

int must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return (int)result;
}

long number(const char *text)
{
	char *end;
	errno = 0;
	long value = strtol(text, &end, 0);
	if (errno != 0 || end == text || *end != '\0')
		errx(EXIT_FAILURE, "not a number: %s", text);
	return value;
}

int main(int argc, char **argv)
{
	const struct command *end = commands + sizeof(commands) / sizeof(*commands);

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (const struct command *command = commands; command < end; command++)
		if (argc - 2 >= command->least_args && strcmp(argv[1], command->name) == 0)
			return command->run(argv + 2);

	for (const struct command *command = commands; command < end; command++)
		fprintf(stderr, "probe %s %s\n", command->name, command->usage);
	return EXIT_FAILURE;
}
