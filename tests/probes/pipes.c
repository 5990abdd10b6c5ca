/* The kernel keeps a pipe locked while a splice waits for the socket at its other side. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probe.h"

int probe_lock_pipe(char **args)
{
	int stream = (int)number(args[0]);
	int pair[2];
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), "make sockets");
	if (stream != STDIN_FILENO)
		return report(splice(pair[0], NULL, stream, NULL, 1, 0));

	char filling[4096] = { 0 };
	while (send(pair[0], filling, sizeof(filling), MSG_DONTWAIT) > 0)
		continue;
	return report(splice(stream, NULL, pair[0], NULL, 1, 0));
}
