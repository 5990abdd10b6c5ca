#include "task/image_registry.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "record/digest.h"
#include "task/image_progress.h"
#include "task/image_reference.h"

#define COMPLAINT_MAX 2048

/* What to do about what skopeo says. The first row that fits is used. */
static const struct {
	const char *phrase;
	const char *remedy;
} remedies[] = {
	{ "HTTP response to HTTPS client", "for a registry without TLS, set insecure = true in registries.conf" },
	{ "manifest unknown", "check the name and the tag" },
	{ "unauthorized", "check the name, or log in with `skopeo login`" },
	{ "access to the resource is denied", "check the name, or log in with `skopeo login`" },
	{ "dial tcp", "check the network, or give --image an archive from `docker save`" },
};

/* A relative folder in PATH would be one in the workspace. */
static int find_skopeo(struct arena *arena, const char **out, struct error *err)
{
	const char *variable = getenv("PATH");
	struct strings folders = text_split(arena, variable ? variable : "/usr/local/bin:/usr/bin:/bin", ":");
	FOR_EACH(folder, folders) {
		const char *path = arena_printf(arena, "%s/skopeo", *folder);
		if (path[0] == '/' && access(path, X_OK) == 0) {
			*out = path;
			return 0;
		}
	}
	return error_set(err, ENOPKG,
	                 "fetching from a registry needs skopeo, which is not on PATH; install the skopeo package, or "
	                 "give an OCI layout or an archive from `docker save`");
}

_Noreturn static void become_skopeo(char **argv, pid_t parent, int output_fd, int complaint_fd)
{
	process_reset_signals();
	/* Without the variable it looks here for logins, and gives up if root's podman has closed the folder. */
	if (access("/run/containers", X_OK) < 0 && errno == EACCES)
		setenv("XDG_RUNTIME_DIR", "/", false);
	int input_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == parent &&
	    dup2(input_fd, STDIN_FILENO) >= 0 && dup2(output_fd, STDOUT_FILENO) >= 0 &&
	    dup2(complaint_fd, STDERR_FILENO) >= 0) {
		closefrom(STDERR_FILENO + 1);
		execv(argv[0], argv);
	}
	dprintf(STDERR_FILENO, "%s: %m", argv[0]);
	_exit(127);
}

/* Its last line is `time="..." level=fatal msg="..."`, with the quotes in the message escaped. */
static int describe_failure(struct arena *arena, int status, int complaint_fd, struct error *err)
{
	char *tail = arena_alloc(arena, COMPLAINT_MAX + 1, 1);
	off_t end = lseek(complaint_fd, 0, SEEK_END);
	if (pread(complaint_fd, tail, COMPLAINT_MAX, end > COMPLAINT_MAX ? end - COMPLAINT_MAX : 0) <= 0)
		return error_set(err, ECANCELED, "skopeo: %s", process_describe_status(arena, status));

	const char *fatal = strstr(tail, "level=fatal msg=\"");
	struct text message = { .arena = arena };
	for (const char *at = fatal ? strchr(fatal, '"') + 1 : tail; *at && !(fatal && *at == '"'); at++) {
		bool escaped = fatal && *at == '\\' && at[1];
		at += escaped;
		text_add_bytes(&message, escaped && strchr("nt", *at) ? " " : at, 1);
	}
	const char *said = text_join(arena, text_split(arena, text_string(&message), " \t\n"), " ");
	error_set(err, strstr(said, "no space left") ? ENOSPC : ECANCELED, "skopeo: %.700s", said);
	FOR_EACH_IN_TABLE(row, remedies)
		if (strstr(said, row->phrase))
			return error_hint(err, "%s", row->remedy);
	return error_negative(-err->code);
}

/* Not process_run: skopeo draws on our terminal, and must end when we do. `words` ends with NULL. */
static int run_skopeo(struct arena *arena, const char *const *words, int output_fd, struct error *err)
{
	struct strings command = { 0 };
	TRY(find_skopeo(arena, LIST_PUSH(arena, command), err));
	for (; *words; words++)
		*LIST_PUSH(arena, command) = *words;
	char **argv = arena_vector(arena, command);

	AUTO_CLOSE int complaint_fd = memfd_create("skopeo", MFD_CLOEXEC);
	pid_t parent = getpid();
	pid_t pid = complaint_fd < 0 ? -1 : fork();
	if (pid < 0)
		return error_from_errno(err, "start skopeo");
	if (pid == 0)
		become_skopeo(argv, parent, output_fd < 0 ? complaint_fd : output_fd, complaint_fd);
	int status = process_reap(pid);
	return status == 0 ? 0 : describe_failure(arena, status, complaint_fd, err);
}

int registry_fetch(struct arena *arena, const char *name, const char *work, struct image_manifest *out,
                   struct error *err)
{
	/* `dir:` keeps the manifest and the config as they are; `oci:` would rewrite Docker's, and so their digests. */
	const char *folder = arena_printf(arena, "%s/fetched", work);
	const char *digest_file = arena_printf(arena, "%s/digest", work);
	const char *source = arena_printf(arena, "docker://%s", name);
	const char *destination = arena_printf(arena, "dir:%s", folder);
	const char *words[] = { "copy", "--digestfile", digest_file, source, destination, NULL };
	TRY(run_skopeo(arena, words, progress_is_wanted() ? STDERR_FILENO : -1, err));

	struct bytes digest;
	TRY(file_read(arena, AT_FDCWD, digest_file, NAME_MAX, &digest, err));
	AUTO_CLOSE int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder_fd < 0)
		return error_from_errno(err, "open %s", folder);
	TRY(image_manifest_fetched(arena, folder_fd, digest.data, out, err));
	return fd_take(&folder_fd);
}

int registry_peek(struct arena *arena, const char *name, const char **digest, struct error *err)
{
	AUTO_CLOSE int output_fd = memfd_create("config", MFD_CLOEXEC);
	if (output_fd < 0)
		return error_from_errno(err, "start skopeo");
	const char *words[] = { "inspect", "--config", "--raw", arena_printf(arena, "docker://%s", name), NULL };
	TRY(run_skopeo(arena, words, output_fd, err));

	struct bytes config;
	lseek(output_fd, 0, SEEK_SET);
	TRY(file_read_fd(arena, output_fd, "the config", INPUT_FILE_MAX, &config, err));
	*digest = arena_strdup(arena, digest_bytes(config).text);
	return 0;
}
