/* Reaches for an address that the test set up. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "probe.h"

/* Only keeps a test from hanging where packets are dropped without an answer. */
static const struct timeval patience = { .tv_sec = 5 };

/* Returns the connected socket, or -1 with errno set. */
static int connect_to(const char *host, const char *port, int type)
{
	in_port_t port_number = htons((uint16_t)number(port));
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = port_number };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = port_number };

	int is_v4 = inet_pton(AF_INET, host, &v4.sin_addr);
	if (!is_v4 && !inet_pton(AF_INET6, host, &v6.sin6_addr))
		errx(EXIT_FAILURE, "not an address: %s", host);

	int fd = must(socket(is_v4 ? AF_INET : AF_INET6, type | SOCK_CLOEXEC, 0), "socket");
	must(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)), "setsockopt");
	int result = is_v4 ? connect(fd, &v4, sizeof(v4)) : connect(fd, &v6, sizeof(v6));
	return result < 0 ? -1 : fd;
}

int probe_connect(char **args)
{
	return report(connect_to(args[0], args[1], SOCK_STREAM));
}

int probe_send(char **args)
{
	int fd = connect_to(args[0], args[1], SOCK_DGRAM);
	return report(fd < 0 ? fd : dprintf(fd, "%s\n", args[2]));
}
