#include "sandbox/program.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/in_root.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define UID_FIELD 2
#define HOME_FIELD 5

/* `prefix` is "NAME=". */
static const char *find_variable(struct strings environment, const char *prefix)
{
	FOR_EACH(entry, environment)
		if (starts_with(*entry, prefix))
			return *entry + strlen(prefix);
	return NULL;
}

/* Reads passwd a byte at a time, keeping only the field at hand, so that a line may be of any length. */
struct passwd_reader {
	uint32_t uid;
	int field;
	bool matches;
	bool spoiled; /* the field is too long, or holds a NUL */
	size_t size;
	char text[PATH_MAX];
};

/* True once reader->text is the home that we look for. */
static bool passwd_feed(struct passwd_reader *reader, char byte)
{
	if (byte != ':' && byte != '\n') {
		reader->spoiled |= byte == '\0' || reader->size == sizeof(reader->text) - 1;
		if (!reader->spoiled)
			reader->text[reader->size++] = byte;
		return false;
	}

	reader->text[reader->size] = '\0';
	uint32_t uid;
	struct error ignored;
	if (reader->field == UID_FIELD)
		reader->matches =
			!reader->spoiled && number_parse_id(reader->text, &uid, &ignored) == 0 && uid == reader->uid;
	if (reader->field == HOME_FIELD && reader->matches && !reader->spoiled)
		return true;
	reader->field = byte == '\n' ? 0 : reader->field + 1;
	reader->size = 0;
	reader->spoiled = false;
	return false;
}

const char *program_find_home(struct arena *arena, int passwd_fd, uint32_t uid)
{
	struct passwd_reader reader = { .uid = uid };
	char chunk[4096];
	bool found = false;
	for (size_t total = 0; !found && total < PASSWD_MAX;) {
		ssize_t size = read(passwd_fd, chunk, sizeof(chunk));
		if (size <= 0) {
			found = size == 0 && passwd_feed(&reader, '\n');
			break;
		}
		for (ssize_t i = 0; !found && i < size; i++)
			found = passwd_feed(&reader, chunk[i]);
		total += (size_t)size;
	}
	return found && reader.size > 0 ? arena_strdup(arena, reader.text) : NULL;
}

struct strings program_environment(struct arena *arena, const struct spec_process *process, int root_fd, int listen_fds)
{
	struct strings environment = { 0 };
	FOR_EACH(entry, process->env)
		if (listen_fds == 0 || !(starts_with(*entry, "LISTEN_FDS=") || starts_with(*entry, "LISTEN_PID=")))
			*LIST_PUSH(arena, environment) = *entry;
	if (listen_fds > 0) {
		*LIST_PUSH(arena, environment) = arena_printf(arena, "LISTEN_FDS=%d", listen_fds);
		*LIST_PUSH(arena, environment) = arena_printf(arena, "LISTEN_PID=%d", getpid());
	}
	if (!find_variable(environment, "HOME=")) {
		struct error ignored;
		AUTO_CLOSE int passwd_fd = in_root_open_regular(root_fd, "/etc/passwd", &ignored);
		const char *home = passwd_fd < 0 ? NULL : program_find_home(arena, passwd_fd, process->uid);
		*LIST_PUSH(arena, environment) = arena_printf(arena, "HOME=%s", home ? home : "/");
	}
	return environment;
}

int program_enter_directory(int root_fd, const char *cwd, struct error *err)
{
	AUTO_CLOSE int fd = in_root_open(root_fd, cwd, O_PATH | O_DIRECTORY, err);
	if (fd < 0)
		return error_wrap(err, "process.cwd");
	if (fchdir(fd) < 0)
		return error_from_errno(err, "process.cwd: enter %s", cwd);
	/* The kernel marks a folder outside our root as "(unreachable)", which the C library would hide. */
	char path[PATH_MAX];
	if (syscall(SYS_getcwd, path, sizeof(path)) < 0)
		return error_from_errno(err, "process.cwd: verify %s", cwd);
	if (path[0] != '/')
		return error_set(err, EXDEV, "process.cwd: %s is outside the container's root", cwd);
	return 0;
}

/* 0, or the errno that an exec of `path` would give. */
static int why_not_executable(const char *path)
{
	struct stat status;
	if (stat(path, &status) < 0)
		return errno;
	if (!S_ISREG(status.st_mode) || !(status.st_mode & 0111))
		return EACCES;
	/* A filter may hide this call; then the exec itself decides. */
	if (syscall(SYS_faccessat2, AT_FDCWD, path, X_OK, AT_EACCESS) < 0 && errno == EACCES)
		return EACCES;
	return 0;
}

int program_find(const char *name, struct strings environment, char path[static PATH_MAX], struct error *err)
{
	if (strchr(name, '/')) {
		int code = snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? why_not_executable(path) : ENAMETOOLONG;
		return code ? error_from_code(err, code, "exec: \"%s\"", name) : 0;
	}

	const char *folders = find_variable(environment, "PATH=");
	bool denied = false;
	for (const char *folder = folders ? folders : DEFAULT_PATH; *name; folder++) {
		int size = (int)strcspn(folder, ":");
		if (snprintf(path, PATH_MAX, "%.*s%s%s", size, folder, size > 0 ? "/" : "./", name) < PATH_MAX) {
			int code = why_not_executable(path);
			if (code == 0)
				return 0;
			denied |= code == EACCES && access(path, F_OK) == 0;
		}
		folder += size;
		if (!*folder)
			break;
	}
	if (denied)
		return error_from_code(err, EACCES, "exec: \"%s\"", name);
	return error_set(err, ENOENT, "exec: \"%s\": executable file not found in $PATH", name);
}
