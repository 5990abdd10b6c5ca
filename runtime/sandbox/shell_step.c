#include "sandbox/shell_step.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/path.h"
#include "base/process.h"
#include "sandbox/credentials.h"
#include "sandbox/masks.h"
#include "sandbox/mount_api.h"
#include "sandbox/mounts.h"
#include "sandbox/overlay.h"
#include "sandbox/program.h"

#define INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)
#define BACKLOG 128
#define MOUNT_POINT_FIELD 4

/* Those that the host has. */
static const char *const program_paths[] = { "/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache" };
static const char *const devices[] = { "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom" };

/* The host's root needs no capability to write to these. */
static const char *const proc_readonly[] = {
	"/proc/asound", "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger",
};
static const char *const proc_masked[] = {
	"/proc/acpi",        "/proc/kcore", "/proc/keys",       "/proc/latency_stats",
	"/proc/sched_debug", "/proc/scsi",  "/proc/timer_list", "/proc/timer_stats",
};

static int clone_from_host(const struct shell_file *file, struct error *err)
{
	uint64_t attributes = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID;
	attributes |= file->kind == SHELL_FILE_DEVICE ? 0 : MOUNT_ATTR_NODEV;
	AUTO_CLOSE int source_fd = open(file->source, O_PATH | O_CLOEXEC);
	if (source_fd < 0)
		return error_from_errno(err, "open it");
	AUTO_CLOSE int fd = mount_clone(source_fd, "", true, err);
	TRY(fd);
	TRY(mount_set_propagation(fd, MS_REC | MS_PRIVATE, err));
	TRY(mount_change(fd, (struct mount_attributes){ .set = attributes }, true, err));
	return fd_take(&fd);
}

static int add_file(struct arena *arena, const struct shell_file *file, struct shell_parts *parts, struct error *err)
{
	int fd = clone_from_host(file, err);
	if (fd < 0)
		return error_wrap(err, "show %s to the level's engine", file->source);
	*LIST_PUSH(arena, *parts) = (struct shell_part){ file->destination, fd, NULL };
	return 0;
}

static int add_programs(struct arena *arena, struct shell_parts *parts, struct error *err)
{
	FOR_EACH_IN_TABLE(path, program_paths) {
		char target[PATH_MAX];
		ssize_t size = readlink(*path, target, sizeof(target));
		if (size > 0)
			*LIST_PUSH(arena, *parts) =
				(struct shell_part){ *path, -1, arena_copy(arena, target, (size_t)size) };
		else if (errno != ENOENT)
			TRY(add_file(arena, &(struct shell_file){ SHELL_FILE_HOST, *path, *path }, parts, err));
	}
	return 0;
}

int shell_gather(const struct sandbox *sandbox, struct shell_parts *parts, struct error *err)
{
	const struct shell_request *shell = sandbox->request.shell;
	TRY(add_programs(sandbox->arena, parts, err));
	FOR_EACH_IN_TABLE(path, devices)
		TRY(add_file(sandbox->arena, &(struct shell_file){ SHELL_FILE_DEVICE, *path, *path }, parts, err));
	FOR_EACH(file, shell->files)
		if (file->kind != SHELL_FILE_GUEST)
			TRY(add_file(sandbox->arena, file, parts, err));

	/* Now, since a user namespace may mount one only while it has the host's in full view. */
	parts->proc_fd = mount_new("proc", "proc", (struct strings){ 0 }, INERT, err);
	if (parts->proc_fd < 0)
		return error_wrap(err, "mount /proc for the level's engine");
	if (shell->with_proc)
		*LIST_PUSH(sandbox->arena, *parts) = (struct shell_part){ "/proc", parts->proc_fd, NULL };
	return 0;
}

bool shell_leaves_out(const struct spec_mount *mount)
{
	static const char *const types[] = { "proc", "sysfs", "cgroup", "cgroup2", "mqueue" };
	FOR_EACH_IN_TABLE(type, types)
		if (spec_mount_is(mount, *type))
			return true;
	return path_within(mount->destination, "/proc") || path_within(mount->destination, "/sys");
}

static bool lies_in_kernel_mount(struct spec_mounts mounts, const struct spec_mount *mount)
{
	for (const struct spec_mount *earlier = mounts.items; earlier < mount; earlier++)
		if (shell_leaves_out(earlier) && path_within(mount->destination, earlier->destination))
			return true;
	return false;
}

/* An engine serves this root to its guest, and the sandbox's proc would give it the engine's own memory. */
static int drop_kernel_mounts(const struct sandbox *sandbox, struct error *err)
{
	struct spec_mounts mounts = sandbox->spec->mounts;
	for (size_t i = mounts.count; i-- > 0;) {
		const struct spec_mount *mount = &mounts.items[i];
		const char *path = mount->destination;
		if (!shell_leaves_out(mount) || lies_in_kernel_mount(mounts, mount))
			continue;
		/* An image's link could lead to any other mount by now, such as one that hides a part of a volume. */
		AUTO_CLOSE int fd =
			open_resolving(sandbox->root_fd, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
		if (fd == -ELOOP)
			return error_set(err, ELOOP, "%s leads through a link; make it an ordinary folder in the image",
			                 path);
		int result = fd < 0 ? -EINVAL : 0;
		while (result == 0)
			result = mount_detach(path);
		if (result != -EINVAL)
			return error_from_code(err, -result, "take %s out of the guest's root", path);
	}
	return 0;
}

/* Any other would give it that too, and a bind can bring one along. */
static int check_no_proc_is_left(struct arena *arena, int proc_fd, struct error *err)
{
	struct bytes table;
	TRY(file_read(arena, proc_fd, "self/mountinfo", 4 * INPUT_FILE_MAX, &table, err));
	struct strings lines = text_split(arena, table.data, "\n");
	FOR_EACH(line, lines) {
		if (!strstr(*line, " - proc "))
			continue;
		struct strings fields = text_split(arena, *line, " ");
		return error_set(
			err, EPERM,
			"%s is a proc file system, through which the engine would serve its own memory; leave it "
			"out, or use level container",
			fields.count > MOUNT_POINT_FIELD ? text_printable(arena, fields.items[MOUNT_POINT_FIELD])
							 : "a mount");
	}
	return 0;
}

static int attach(int shell_fd, const char *destination, int mount_fd, struct error *err)
{
	struct stat status;
	if (fstat(mount_fd, &status) < 0)
		return error_from_errno(err, "examine %s", destination);
	AUTO_CLOSE int target_fd = in_root_make(shell_fd, destination,
	                                        S_ISDIR(status.st_mode) ? IN_ROOT_DIRECTORY : IN_ROOT_FILE, NULL, err);
	if (target_fd < 0 || mount_attach(mount_fd, target_fd, err) < 0)
		return error_wrap(err, "mount %s", destination);
	return 0;
}

/* Its pages count as the sandbox's memory. */
static int make_tmpfs(const struct sandbox *sandbox, const char *mode, uint64_t attributes, struct error *err)
{
	struct strings data = { 0 };
	*LIST_PUSH(sandbox->arena, data) = mode;
	lsm_add_mount_label(sandbox->arena, &sandbox->labels, &data);
	return mount_new("tmpfs", "tmpfs", data, attributes, err);
}

static int furnish(const struct sandbox *sandbox, int shell_fd, const struct shell_parts *parts, struct error *err)
{
	static const char *const scratch[] = { "/run", "/tmp" };
	FOR_EACH_IN_TABLE(path, scratch) {
		AUTO_CLOSE int fd = make_tmpfs(sandbox, "mode=1777", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
		TRY(fd);
		TRY(attach(shell_fd, *path, fd, err));
	}
	int devices_fd = sandbox->request.shell->devices_fd;
	if (devices_fd > 0)
		TRY(attach(shell_fd, "/dev", devices_fd, err));
	FOR_EACH(part, *parts) {
		if (!part->link)
			TRY(attach(shell_fd, part->destination, part->fd, err));
		else if (symlinkat(part->link, shell_fd, part->destination + 1) < 0)
			return error_from_errno(err, "link %s", part->destination);
		fd_close(&part->fd);
	}
	if (devices_fd > 0)
		TRY(mount_make_readonly(devices_fd, false, err));
	FOR_EACH(file, sandbox->request.shell->planted) {
		TRY(file_make_directories(shell_fd, path_parent(sandbox->arena, file->path), 0755, err));
		TRY(overlay_plant_file(shell_fd, file, err));
	}
	FOR_EACH(file, sandbox->request.shell->files) {
		if (file->kind != SHELL_FILE_GUEST)
			continue;
		AUTO_CLOSE int source_fd = in_root_open(sandbox->root_fd, file->source, O_PATH, err);
		TRY(source_fd);
		AUTO_CLOSE int fd = mount_clone(source_fd, "", true, err);
		TRY(fd);
		TRY(attach(shell_fd, file->destination, fd, err));
	}
	return 0;
}

static int mask_proc(const struct sandbox *sandbox, struct error *err)
{
	struct spec masks = { .readonly_paths = { (const char **)proc_readonly, COUNT_OF(proc_readonly) },
		              .masked_paths = { (const char **)proc_masked, COUNT_OF(proc_masked) } };
	struct sandbox in_shell = *sandbox;
	in_shell.spec = &masks;
	return masks_apply(&in_shell, err);
}

/* Here, so that an exec finds it from the moment that the container exists. */
static int listen_for_execs(int socket_fd, struct error *err)
{
	const struct sockaddr_un address = { AF_UNIX, SHELL_SOCKET };
	if (bind(socket_fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || chmod(SHELL_SOCKET, 0600) < 0 ||
	    listen(socket_fd, BACKLOG) < 0)
		return error_from_errno(err, "listen on " SHELL_SOCKET);
	return 0;
}

static int enter(struct sandbox *sandbox, const struct shell_parts *parts, struct error *err)
{
	const struct shell_request *shell = sandbox->request.shell;
	TRY(drop_kernel_mounts(sandbox, err));
	TRY(check_no_proc_is_left(sandbox->arena, parts->proc_fd, err));
	if (!shell->with_proc)
		close(parts->proc_fd);
	if (shell->choose_command)
		TRY(mount_change(sandbox->root_fd, (struct mount_attributes){ .set = MOUNT_ATTR_NOEXEC }, true, err));
	AUTO_CLOSE int shell_fd = make_tmpfs(sandbox, "mode=755", INERT, err);
	TRY(shell_fd);
	/* The very mount moves, with all that is on it, so the descriptors that our parent has stay good. */
	TRY(mount_attach(shell_fd, sandbox->root_fd, err));
	if (fchdir(shell_fd) < 0 || mkdir("." SHELL_GUEST, 0755) < 0 ||
	    syscall(SYS_pivot_root, ".", "." SHELL_GUEST) < 0)
		return error_from_errno(err, "switch to it");
	TRY(furnish(sandbox, shell_fd, parts, err));

	fd_close(&sandbox->root_fd);
	sandbox->root_fd = fd_take(&shell_fd);
	if (shell->with_proc)
		TRY(mask_proc(sandbox, err));
	if (shell->socket_fd > 0)
		TRY(listen_for_execs(shell->socket_fd, err));
	return mount_make_readonly(sandbox->root_fd, false, err);
}

int shell_enter(struct sandbox *sandbox, const struct shell_parts *parts, struct error *err)
{
	return enter(sandbox, parts, err) < 0 ? error_wrap(err, "make the root of the level's engine") : 0;
}

static int find_as_workload(const void *input, struct error *err)
{
	const struct sandbox *sandbox = input;
	const struct spec_process *process = sandbox->request.shell->workload;
	char path[PATH_MAX];
	if (fchdir(sandbox->root_fd) < 0 || chroot(".") < 0)
		return error_from_errno(err, "enter the container's root");
	int entered = program_enter_directory(sandbox->root_fd, process->cwd, err);
	TRY(credentials_drop(process, err));
	if (entered < 0)
		TRY(program_enter_directory(sandbox->root_fd, process->cwd, err));
	return program_find(process->args.items[0], process->env, path, err);
}

int shell_find_command(const struct sandbox *sandbox, struct error *err)
{
	return sandbox->request.shell->finds_command ? process_call(find_as_workload, sandbox, err) : 0;
}

int shell_hand_over(const struct shell_request *shell, struct error *err)
{
	for (size_t i = 0; i < shell->fd_count; i++)
		if (fcntl(shell->fds[i], F_SETFD, 0) < 0)
			return error_from_errno(err, "hand descriptor %d to the level's engine", shell->fds[i]);
	/* Process 1 would lose those that come before it is ready for them. */
	sigset_t all;
	sigfillset(&all);
	if (shell->is_monitor)
		sigprocmask(SIG_BLOCK, &all, NULL);
	return 0;
}
