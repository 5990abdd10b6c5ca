/* The engine's end of the sockets over which a runtime hands out descriptors. */
#include <err.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe.h"

/* The socket gets its name only once it listens, so a test can wait for the name. */
static int accept_one(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if ((size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s~", path) >= sizeof(address.sun_path))
		errx(EXIT_FAILURE, "too long for a socket: %s", path);

	int listener = must(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
	must(bind(listener, (struct sockaddr *)&address, sizeof(address)), path);
	must(listen(listener, 1), "listen");
	must(rename(address.sun_path, path), path);
	return must(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept");
}

/* Returns the descriptor of the first message at `path`. Its text is copied to `out`, if that is not NULL. */
static int receive(const char *path, FILE *out)
{
	char text[8192];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec data = { .iov_base = text, .iov_len = sizeof(text) };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	int length = must(recvmsg(accept_one(path), &message, MSG_CMSG_CLOEXEC), "recvmsg");
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (!header || header->cmsg_type != SCM_RIGHTS)
		errx(EXIT_FAILURE, "no descriptor came over %s", path);
	if (out)
		fprintf(out, "%.*s\n", length, text);

	int fd;
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

int probe_console(char **args)
{
	int terminal = receive(args[0], NULL);
	char text[4096];

	for (ssize_t length; (length = read(terminal, text, sizeof(text))) > 0;)
		must(write(STDOUT_FILENO, text, (size_t)length), "write");
	return 0;
}

int probe_agent(char **args)
{
	int error = (int)number(args[1]);
	struct pollfd listener = { .fd = receive(args[0], stdout), .events = POLLIN };

	while (must(poll(&listener, 1, -1), "poll") > 0 && (listener.revents & POLLIN)) {
		struct seccomp_notif call = { 0 };
		must(ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &call), "receive a call");
		struct seccomp_notif_resp answer = { .id = call.id, .error = -error };
		must(ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &answer), "answer a call");
	}
	return 0;
}
