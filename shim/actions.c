#include "shim/actions.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/json.h"
#include "lifecycle/store.h"
#include "sandbox/executable.h"
#include "shim/places.h"
#include "shim/rootfs.h"
#include "shim/shim.h"

#define RUNTIME_NAME "io.containerd.runberm.v2"
#define POD_ANNOTATION "io.kubernetes.cri.sandbox-id"
#define FEATURES_TYPE "types.containerd.io/opencontainers/runtime-spec/1/features/Features"

static int print(struct bytes bytes, struct error *err)
{
	int result = fd_write_all(STDOUT_FILENO, bytes.data, bytes.size);
	return result < 0 ? error_from_code(err, -result, "write to standard output") : 0;
}

static int print_string(const char *text, struct error *err)
{
	return print((struct bytes){ text, strlen(text) }, err);
}

static int check_names(const struct shim_flags *flags, struct error *err)
{
	if (!flags->namespace || !flags->id)
		return error_set(err, EINVAL, "-namespace and -id are required");
	/* It becomes a folder's name, as an id does. */
	if (store_check_id(flags->namespace, err) < 0)
		return error_wrap(err, "-namespace");
	return store_check_id(flags->id, err);
}

/* The config has an arena of its own, which the daemon does not inherit. */
static int choose_socket(struct arena *arena, const struct shim_flags *flags, const char **out, struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct bytes text;
	const struct json *config;
	const char *path = arena_printf(&scratch, "%s/config.json", flags->bundle);
	TRY(file_read(&scratch, AT_FDCWD, path, INPUT_FILE_MAX, &text, err));
	if (json_parse(&scratch, text, JSON_STRICT, &config, err) < 0)
		return error_wrap(err, "%s", path);
	const struct json *pod = json_member(json_member(config, "annotations"), POD_ANNOTATION);
	const char *group = pod && pod->type == JSON_STRING && *pod->text ? pod->text : flags->id;
	*out = places_socket(arena, flags->address ? flags->address : "", flags->namespace, group);
	return 0;
}

/* containerd waits until our output is closed. Its log is a FIFO, where a line is dropped if nobody makes room. */
static int leave_caller(struct arena *arena, const struct shim_flags *flags, int listen_fd, struct error *err)
{
	AUTO_CLOSE int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	AUTO_CLOSE int log_fd =
		open(arena_printf(arena, "%s/log", flags->bundle), O_RDWR | O_APPEND | O_NONBLOCK | O_CLOEXEC);
	if (null_fd < 0 || setsid() < 0 || chdir("/") < 0 || dup2(null_fd, STDIN_FILENO) < 0 ||
	    dup2(null_fd, STDOUT_FILENO) < 0 || dup2(log_fd >= 0 ? log_fd : null_fd, STDERR_FILENO) < 0)
		return error_from_errno(err, "become a daemon");
	return fd_close_from(STDERR_FILENO + 1, (int[]){ listen_fd, null_fd, log_fd }, 3, err);
}

static int be_daemon(struct arena *arena, const struct shim_flags *flags, const char *socket_path, int listen_fd,
                     struct error *err)
{
	const char *events = getenv("TTRPC_ADDRESS");
	if (events && starts_with(events, ADDRESS_SCHEME))
		events += strlen(ADDRESS_SCHEME);
	struct shim_settings settings = { flags->namespace, socket_path, events && *events ? events : NULL,
		                          flags->debug };
	TRY(leave_caller(arena, flags, listen_fd, err));
	malloc_trim(0);
	return shim_serve(&settings, listen_fd, err);
}

/* Standard input is not read: what it holds differs between versions of containerd, and Create repeats the options. */
int action_start(struct arena *arena, const struct shim_flags *flags, struct error *err)
{
	TRY(check_names(flags, err));
	/* Every container is forked from the daemon, which is forked from here. */
	TRY(executable_seal(flags->argv, false, err));
	const char *socket_path;
	TRY(choose_socket(arena, flags, &socket_path, err));
	TRY(places_note_socket(flags->bundle, socket_path, err));

	AUTO_CLOSE int listen_fd = places_listen(socket_path, err);
	if (listen_fd != -EADDRINUSE) {
		TRY(listen_fd);
		pid_t pid = fork();
		if (pid == 0)
			_exit(be_daemon(arena, flags, socket_path, listen_fd, err) < 0);
		if (pid < 0) {
			error_from_errno(err, "start the daemon");
			unlink(socket_path);
			return error_negative(-err->code);
		}
	}
	return print_string(arena_printf(arena, ADDRESS_SCHEME "%s", socket_path), err);
}

/* Another containerd may have the same namespace and id, and ours may have been refused for it. */
static int delete_container(struct arena *arena, const struct shim_flags *flags, pid_t *pid, struct error *err)
{
	const struct log log = { STDERR_FILENO, LOG_FORMAT_PLAIN, false };
	struct runtime runtime = { .root = places_noted_store(arena, flags->bundle, flags->namespace), .log = &log };
	TRY(host_probe((struct optional_bool){ 0 }, &runtime.host, err));
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	if (container_open(arena, &runtime, flags->id, &container, err) == 0) {
		char bundle[PATH_MAX];
		if (!streq(container.bundle, realpath(flags->bundle, bundle) ? bundle : flags->bundle))
			return 0;
		*pid = container.pid;
	}
	return container_delete_id(&runtime, flags->id, true, err);
}

int action_delete(struct arena *arena, const struct shim_flags *flags, struct error *err)
{
	TRY(check_names(flags, err));
	places_remove_dead_socket(flags->bundle);
	pid_t pid = 0;
	TRY(delete_container(arena, flags, &pid, err));
	TRY(rootfs_unmount(flags->bundle, err));

	Pb__DeleteReply reply = PB__DELETE_REPLY__INIT;
	reply.pid = (uint32_t)pid;
	reply.exit_status = 128 + SIGKILL;
	reply.exited_at = message_time(arena, message_now());
	return print(message_pack(arena, &reply), err);
}

int action_info(struct arena *arena, const struct shim_flags *flags, struct error *err)
{
	(void)flags;
	struct bytes options = { 0 };
	if (!isatty(STDIN_FILENO))
		TRY(file_read_fd(arena, STDIN_FILENO, "the runtime options", FRAME_BODY_MAX, &options, err));
	struct json_writer features = { .text.arena = arena };
	spec_write_features(&features, RUNBERM_VERSION);

	Pb__RuntimeVersion version = PB__RUNTIME_VERSION__INIT;
	version.version = pb_text(RUNBERM_VERSION);
	Pb__RuntimeInfo info = PB__RUNTIME_INFO__INIT;
	info.name = pb_text(RUNTIME_NAME);
	info.version = &version;
	info.features = message_any(arena, FEATURES_TYPE, json_written(&features));
	if (options.size > 0 && !(info.options = message_unpack(arena, &pb__any__descriptor, options, err)))
		return error_wrap(err, "the runtime options");
	return print(message_pack(arena, &info), err);
}

int action_version(struct arena *arena, const struct shim_flags *flags, struct error *err)
{
	(void)arena;
	(void)flags;
	return print_string("containerd-shim-runberm-v2 version " RUNBERM_VERSION "\n", err);
}
