#include "shim/places.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "record/digest.h"

#define ROOT "/run/containerd/runberm"
/* No namespace can have this name. */
#define SOCKET_FOLDER ROOT "/@sockets"
#define ADDRESS_NOTE "address"
#define STORE_NOTE "runberm-store"
#define PROBE_WAIT_MS 1000

const char *places_socket(struct arena *arena, const char *containerd, const char *namespace, const char *group)
{
	const char *name = arena_printf(arena, "%s\n%s\n%s", containerd, namespace, group);
	struct digest digest = digest_bytes((struct bytes){ name, strlen(name) });
	return arena_printf(arena, SOCKET_FOLDER "/%s", digest_hex(&digest));
}

/* Returns the folder, locked: between a probe and an unlink, nobody else may bind. */
static int lock_socket_folder(struct error *err)
{
	TRY(file_make_directories(AT_FDCWD, SOCKET_FOLDER, 0700, err));
	AUTO_CLOSE int fd = open(SOCKET_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0 || flock(fd, LOCK_EX) < 0)
		return error_from_errno(err, "lock " SOCKET_FOLDER);
	if (status.st_uid != geteuid() || (status.st_mode & 077))
		return error_set(err, EPERM, SOCKET_FOLDER " is open to other users; make it user %u's, with mode 0700",
		                 geteuid());
	return fd_take(&fd);
}

/* A shim that is being killed may still be connected to, but resets the connection where a live one closes it. */
static bool is_served(const char *path)
{
	AUTO_CLOSE int fd = fd_connect(path, SOCK_STREAM | SOCK_NONBLOCK);
	if (fd < 0)
		return fd != -ECONNREFUSED && fd != -ENOENT;
	shutdown(fd, SHUT_WR);
	char byte;
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PROBE_WAIT_MS) <= 0 || read(fd, &byte, 1) >= 0;
}

int places_listen(const char *socket_path, struct error *err)
{
	AUTO_CLOSE int lock_fd = lock_socket_folder(err);
	TRY(lock_fd);
	if (is_served(socket_path))
		return error_set(err, EADDRINUSE, "a shim serves at %s", socket_path);
	unlink(socket_path);

	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if ((size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s", socket_path) >= sizeof(address.sun_path))
		return error_from_code(err, ENAMETOOLONG, "listen at %s", socket_path);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return error_from_errno(err, "listen at %s", socket_path);
	return fd_take(&fd);
}

static int write_note(const char *bundle, const char *name, const char *prefix, const char *text, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *content = arena_printf(&arena, "%s%s", prefix, text);
	return file_replace(AT_FDCWD, arena_printf(&arena, "%s/%s", bundle, name),
	                    (struct bytes){ content, strlen(content) }, 0600, err);
}

static const char *read_note(struct arena *arena, const char *bundle, const char *name)
{
	struct bytes content;
	struct error ignored;
	const char *path = arena_printf(arena, "%s/%s", bundle, name);
	return file_read(arena, AT_FDCWD, path, PATH_MAX, &content, &ignored) < 0 ? NULL : content.data;
}

int places_note_socket(const char *bundle, const char *socket_path, struct error *err)
{
	return write_note(bundle, ADDRESS_NOTE, ADDRESS_SCHEME, socket_path, err);
}

void places_remove_dead_socket(const char *bundle)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *address = read_note(&arena, bundle, ADDRESS_NOTE);
	if (!address || !starts_with(address, ADDRESS_SCHEME SOCKET_FOLDER "/"))
		return;
	const char *path = address + strlen(ADDRESS_SCHEME);
	if (access(path, F_OK) < 0)
		return;
	struct error ignored;
	AUTO_CLOSE int lock_fd = lock_socket_folder(&ignored);
	if (lock_fd >= 0 && !is_served(path))
		unlink(path);
}

const char *places_store(struct arena *arena, const char *root, const char *namespace)
{
	return arena_printf(arena, "%s/%s", root ? root : ROOT, namespace);
}

int places_note_store(const char *bundle, const char *store, struct error *err)
{
	return write_note(bundle, STORE_NOTE, "", store, err);
}

const char *places_noted_store(struct arena *arena, const char *bundle, const char *namespace)
{
	const char *store = read_note(arena, bundle, STORE_NOTE);
	return store ? store : places_store(arena, NULL, namespace);
}
