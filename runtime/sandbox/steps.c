#include "sandbox/steps.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/process.h"
#include "sandbox/channel.h"
#include "sandbox/console.h"
#include "sandbox/credentials.h"
#include "sandbox/devices.h"
#include "sandbox/hooks.h"
#include "sandbox/landlock.h"
#include "sandbox/masks.h"
#include "sandbox/mounts.h"
#include "sandbox/network.h"
#include "sandbox/procfs.h"
#include "sandbox/program.h"
#include "sandbox/root.h"
#include "sandbox/shell_step.h"
#include "sandbox/tuning.h"
#include "sandbox/wall_step.h"

#define DEFAULT_UMASK 022

/* Closes all that we inherited but what the steps need. All of that is close-on-exec, or was asked for. */
static int close_inherited(const struct sandbox *sandbox, struct error *err)
{
	const int *streams = sandbox->request.streams;
	for (int stream = STDIN_FILENO; streams && stream <= STDERR_FILENO; stream++)
		if (streams[stream] >= 0 && dup2(streams[stream], stream) < 0)
			return error_from_errno(err, "take over stream %d", stream);

	LIST(int) keep = { 0 };
	const int singles[] = { sandbox->channel_fd,
		                sandbox->proc_fd,
		                sandbox->scratch_fd,
		                sandbox->request.start_fd,
		                sandbox->cgroup_entry.unified_fd,
		                sandbox->root_fd };
	FOR_EACH_IN_TABLE(fd, singles)
		*LIST_PUSH(sandbox->arena, keep) = *fd;
	if (sandbox->request.reaper)
		*LIST_PUSH(sandbox->arena, keep) = sandbox->request.reaper->status_fd;
	if (sandbox->request.restore)
		*LIST_PUSH(sandbox->arena, keep) = sandbox->request.restore->kept_fd;
	for (size_t i = 0; sandbox->request.shell && i < sandbox->request.shell->fd_count; i++)
		*LIST_PUSH(sandbox->arena, keep) = sandbox->request.shell->fds[i];
	FOR_EACH_IN_TABLE(fd, sandbox->namespaces.join_fds)
		*LIST_PUSH(sandbox->arena, keep) = *fd;
	FOR_EACH(fd, sandbox->cgroup_entry.task_fds)
		*LIST_PUSH(sandbox->arena, keep) = *fd;
	return fd_close_from(sandbox->request.passed_fds, keep.items, keep.count, err);
}

/* A joined network namespace gets its wall as soon as we are in it: a user namespace may cost us the right to. */
static int join_namespaces(struct sandbox *sandbox, struct error *err)
{
	const int *network_fd = &sandbox->namespaces.join_fds[NAMESPACE_NETWORK];
	bool outside = *network_fd >= 0 && !(sandbox->namespaces.adopted & CLONE_NEWNET);
	TRY(namespaces_join_most(&sandbox->namespaces, err));
	if (outside && *network_fd < 0 && sandbox->request.plan->deny_egress && !sandbox_is_exec(sandbox))
		return wall_step(sandbox, err);
	return 0;
}

/* Forks into the namespaces that only a child can enter. Returns in the child, whose parent is ours. */
static int fork_into_place(struct sandbox *sandbox, struct error *err)
{
	int flags = sandbox->namespaces.make &
	            ~(CLONE_NEWUSER | CLONE_NEWCGROUP | namespace_info[NAMESPACE_TIME].clone_flag);
	pid_t pid = process_clone((unsigned)flags | CLONE_PARENT, sandbox->cgroup_entry.unified_fd, NULL);
	if (pid < 0)
		return error_from_code(err, -pid, "start the container's process");
	/* It must not speak before we have. */
	if (pid == 0)
		return channel_await_go(sandbox->channel_fd, err);
	_exit(channel_send(sandbox->channel_fd, MESSAGE_FORKED, pid, -1, err) < 0);
}

/* A go-between joins what exists, and makes the user and time namespaces. No container can see it. */
static int go_between(struct sandbox *sandbox, struct error *err)
{
	struct namespaces *namespaces = &sandbox->namespaces;
	TRY(cgroup_enter_scope(&sandbox->cgroup_entry, err));
	TRY(join_namespaces(sandbox, err));
	TRY(namespaces_join(namespaces, NAMESPACE_USER, err));
	TRY(join_namespaces(sandbox, err));
	if (namespaces->make & CLONE_NEWUSER) {
		if (unshare(CLONE_NEWUSER) < 0)
			return error_from_errno(err, "make a user namespace");
		TRY(channel_send(sandbox->channel_fd, MESSAGE_UNSHARED, 0, -1, err));
		TRY(channel_await_go(sandbox->channel_fd, err));
	}
	if (namespaces->make & namespace_info[NAMESPACE_TIME].clone_flag)
		TRY(namespaces_make_time(sandbox->spec, sandbox->proc_fd, err));
	TRY(credentials_hide(err));

	if (sandbox_is_exec(sandbox)) {
		/* Labels pass to the child, so the host's procfs never has to go where a container could see it. */
		TRY(lsm_label_keyrings(&sandbox->labels, sandbox->proc_fd, err));
		TRY(lsm_label_exec(&sandbox->labels, sandbox->proc_fd, err));
		fd_close(&sandbox->proc_fd);
		/* A container in the host's mount namespace has only its root to tell it apart. */
		if (sandbox->root_fd >= 0 && (fchdir(sandbox->root_fd) < 0 || chroot(".") < 0))
			return error_from_errno(err, "enter the container's root");
	}
	return fork_into_place(sandbox, err);
}

static int enter_cgroup(struct sandbox *sandbox, struct error *err)
{
	TRY(cgroup_enter(&sandbox->cgroup_entry, err));
	cgroup_entry_close(&sandbox->cgroup_entry);
	/* Only now, since a new cgroup namespace is rooted where we are. */
	if ((sandbox->namespaces.make & CLONE_NEWCGROUP) && unshare(CLONE_NEWCGROUP) < 0)
		return error_from_errno(err, "make a cgroup namespace");
	return namespaces_join(&sandbox->namespaces, NAMESPACE_CGROUP, err);
}

/* Ends with us in every namespace and in the cgroup, still with the host's ids and every capability. */
static int arrive(struct sandbox *sandbox, struct error *err)
{
	const struct spec_process *process = sandbox->process;
	bool pinned = sandbox_is_exec(sandbox) && process->initial_cpus;
	TRY(close_inherited(sandbox, err));
	if (pinned)
		TRY(tuning_set_cpus(process->initial_cpus, err));
	TRY(channel_await_go(sandbox->channel_fd, err));

	if (sandbox_needs_go_between(sandbox)) {
		TRY(go_between(sandbox, err));
	} else {
		TRY(credentials_hide(err));
		TRY(join_namespaces(sandbox, err));
	}
	TRY(enter_cgroup(sandbox, err));

	const struct bitmap *final_cpus = sandbox_is_exec(sandbox) ? process->final_cpus : NULL;
	if (final_cpus || !pinned)
		TRY(tuning_set_cpus(final_cpus, err));
	/* The caller's terminal must not be ours to control. */
	return setsid() < 0 ? error_from_errno(err, "start a session") : 0;
}

static int become_container_root(const struct sandbox *sandbox, struct error *err)
{
	/* Before the change of ids, which would charge the keyring to a user with a small quota. */
	if (!sandbox->request.no_new_keyring)
		TRY(credentials_new_keyring(err));
	if (namespaces_has_own(&sandbox->namespaces, NAMESPACE_USER))
		return credentials_enter_user_namespace(sandbox->process, err);
	return 0;
}

static int set_up_network_and_names(const struct sandbox *sandbox, struct error *err)
{
	const struct spec *spec = sandbox->spec;
	if ((sandbox->namespaces.make | sandbox->namespaces.adopted) & CLONE_NEWNET) {
		const struct plan *plan = sandbox->request.plan;
		TRY(network_raise_loopback(err));
		if (plan->deny_egress || plan->loopback_only)
			TRY(wall_step(sandbox, err));
	}
	if (spec->hostname && sethostname(spec->hostname, strlen(spec->hostname)) < 0)
		return error_from_errno(err, "hostname");
	if (spec->domainname && setdomainname(spec->domainname, strlen(spec->domainname)) < 0)
		return error_from_errno(err, "domainname");
	return 0;
}

static int run_create_hooks(const struct sandbox *sandbox, struct error *err)
{
	const struct spec *spec = sandbox->spec;
	if (spec->hooks[HOOK_PRESTART].count > 0 || spec->hooks[HOOK_CREATE_RUNTIME].count > 0 ||
	    spec->net_devices.count > 0) {
		TRY(channel_send(sandbox->channel_fd, MESSAGE_MOUNTED, 0, -1, err));
		TRY(channel_await_go(sandbox->channel_fd, err));
	}
	if (spec->hooks[HOOK_CREATE_CONTAINER].count == 0)
		return 0;
	if (fchdir(sandbox->root_fd) < 0)
		return error_from_errno(err, "enter %s", spec->root_path);
	mode_t ours = umask(DEFAULT_UMASK);
	TRY(hooks_run(sandbox->request.plan, HOOK_CREATE_CONTAINER, getpid(), (struct strings){ 0 }, err));
	umask(ours);
	return 0;
}

static int set_sysctls(const struct sandbox *sandbox, struct error *err)
{
	FOR_EACH(sysctl, sandbox->spec->sysctls)
		if (procfs_set(sandbox->proc_fd, arena_printf(sandbox->arena, "sys/%s", sysctl->key), sysctl->value,
		               err) < 0)
			return error_wrap(err, "linux.sysctl");
	return 0;
}

static int make_working_directory(const struct sandbox *sandbox, struct error *err)
{
	const struct shell_request *shell = sandbox->request.shell;
	const char *cwd = shell ? shell->workload->cwd : sandbox->process->cwd;
	AUTO_CLOSE int fd = in_root_make(sandbox->root_fd, cwd, IN_ROOT_DIRECTORY, NULL, err);
	/* A folder that is closed to root may still be open to the user. */
	return fd < 0 && fd != -EACCES ? error_wrap(err, "process.cwd") : 0;
}

static int share_folder(const struct sandbox *sandbox, enum message_kind kind, int fd, struct error *err)
{
	return sandbox->request.share_folders && fd >= 0 ? channel_send(sandbox->channel_fd, kind, 0, fd, err) : 0;
}

/* While the /proc in view is still the host's. */
static int share_namespaces(const struct sandbox *sandbox, struct error *err)
{
	for (enum namespace_kind kind = 0; sandbox->request.namespace_fds && kind < NAMESPACE_KINDS; kind++) {
		if (!sandbox->spec->namespaces[kind].listed)
			continue;
		const char *path = arena_printf(sandbox->arena, "/proc/self/ns/%s", namespace_info[kind].proc_name);
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return error_from_errno(err, "open %s", path);
		TRY(channel_send(sandbox->channel_fd, MESSAGE_NAMESPACE, (int)kind, fd, err));
	}
	return 0;
}

/* The init builds the container around itself. */
static int build(struct sandbox *sandbox, struct error *err)
{
	struct late_readonly late = { 0 };
	struct shell_parts shell = { 0 };
	umask(0);
	TRY(share_namespaces(sandbox, err));
	AUTO_CLOSE int image_fd = root_open_image(sandbox, err);
	TRY(image_fd);
	if (sandbox->request.shell)
		TRY(shell_gather(sandbox, &shell, err));
	TRY(lsm_label_keyrings(&sandbox->labels, sandbox->proc_fd, err));
	TRY(become_container_root(sandbox, err));
	TRY(set_up_network_and_names(sandbox, err));

	TRY(root_mount(sandbox, image_fd, err));
	fd_close(&image_fd);
	fd_close(&sandbox->scratch_fd);
	TRY(mounts_attach_all(sandbox, &late, err));
	TRY(share_folder(sandbox, MESSAGE_BACKING, sandbox->backing_fd, err));
	fd_close(&sandbox->backing_fd);
	TRY(devices_create(sandbox, err));
	TRY(run_create_hooks(sandbox, err));

	/* After the hooks, which may add the devices that a sysctl names, and must not get the container's label. */
	TRY(set_sysctls(sandbox, err));
	TRY(lsm_label_exec(&sandbox->labels, sandbox->proc_fd, err));
	fd_close(&sandbox->proc_fd);

	/* From here on nothing of the host is in view, and no library may be loaded. */
	TRY(root_switch(sandbox, err));
	TRY(make_working_directory(sandbox, err));
	if (sandbox->process->terminal)
		TRY(console_create(sandbox, err));
	TRY(mounts_finish(sandbox, &late, err));
	TRY(masks_apply(sandbox, err));
	TRY(root_set_propagation(sandbox, err));
	TRY(share_folder(sandbox, MESSAGE_ROOT, sandbox->root_fd, err));
	if (!sandbox->request.shell)
		return 0;

	/* Nothing of the workload's is run on this kernel: its root is only served to the level's engine. */
	TRY(shell_find_command(sandbox, err));
	return shell_enter(sandbox, &shell, err);
}

static int open_root(struct sandbox *sandbox, const char *path, struct error *err)
{
	fd_close(&sandbox->root_fd);
	sandbox->root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return sandbox->root_fd < 0 ? error_from_errno(err, "open the container's root") : 0;
}

/* An exec finds the container built. */
static int join(struct sandbox *sandbox, struct error *err)
{
	if (sandbox->root_fd < 0)
		TRY(open_root(sandbox, sandbox->request.shell ? SHELL_GUEST : "/", err));
	TRY(become_container_root(sandbox, err));
	if (sandbox->request.reaper && prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL) < 0)
		return error_from_errno(err, "become the reaper of the command's orphans");
	if (sandbox->process->terminal)
		TRY(console_create(sandbox, err));
	if (!sandbox->request.shell)
		return 0;
	TRY(shell_find_command(sandbox, err));
	return open_root(sandbox, "/", err);
}

static int install_filter(const struct sandbox *sandbox, struct error *err)
{
	if (sandbox->seccomp.count == 0)
		return 0;
	AUTO_CLOSE int listener_fd = -1;
	TRY(seccomp_install(&sandbox->seccomp, &listener_fd, err));
	/* The very next call, since any other might be one that waits for the listener. */
	return listener_fd < 0 ? 0 : channel_send(sandbox->channel_fd, MESSAGE_LISTENER, 0, listener_fd, err);
}

struct program {
	struct strings environment;
	char **argv;
	char **envp;
	char path[PATH_MAX];
};

/* Gives up every privilege, for an init and an exec alike. */
static int confine(struct sandbox *sandbox, struct program *program, struct error *err)
{
	const struct spec_process *process = sandbox->process;
	program->environment =
		program_environment(sandbox->arena, process, sandbox->root_fd, sandbox->request.listen_fds);
	program->argv = arena_vector(sandbox->arena, process->args);
	program->envp = arena_vector(sandbox->arena, program->environment);
	umask(process->umask.set ? (mode_t)process->umask.value : DEFAULT_UMASK);
	process_reset_signals();

	/* Some folders only root may enter, and some only the user. */
	int entered = program_enter_directory(sandbox->root_fd, process->cwd, err);
	if (entered != -EACCES)
		TRY(entered);
	TRY(landlock_apply(&sandbox->request.plan->landlock, sandbox->request.passed_fds, err));
	TRY(tuning_finish(sandbox->spec, process, err));

	/* Without no_new_privs a filter takes CAP_SYS_ADMIN. With it, the filter can wait until we need fewest calls.
	 */
	if (!process->no_new_privileges)
		TRY(install_filter(sandbox, err));
	else if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_from_errno(err, "process.noNewPrivileges");
	TRY(credentials_drop(process, err));

	/* Still held: only what the command will have. */
	if (entered == -EACCES)
		TRY(program_enter_directory(sandbox->root_fd, process->cwd, err));
	fd_close(&sandbox->root_fd);
	if (sandbox->request.reaper && sandbox->request.reaper->role == REAPER_OF_SANDBOX)
		return 0;
	const struct shell_request *shell = sandbox->request.shell;
	if (shell && shell->choose_command) {
		struct strings args;
		TRY(shell->choose_command(sandbox->arena, sandbox->request.plan, shell->workload, &args,
		                          &program->environment, err));
		program->argv = arena_vector(sandbox->arena, args);
		program->envp = arena_vector(sandbox->arena, program->environment);
	}
	return program_find(program->argv[0], program->environment, program->path, err);
}

static void end_by_signal(int signal)
{
	_exit(SIGNALED_BASE + signal);
}

/* The kernel spares a pid namespace's init any signal that it does not handle. The exec undoes this. */
static void heed_signals_while_waiting(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	FOR_EACH_IN_TABLE(ending, endings)
		sigaction(*ending, &(struct sigaction){ .sa_handler = end_by_signal }, NULL);
}

/* If the parent dies before it has our pid on record, so do we. After that, `start` takes its place. */
static int await_start(struct sandbox *sandbox, struct error *err)
{
	TRY(channel_send(sandbox->channel_fd, MESSAGE_READY, 0, -1, err));
	TRY(channel_await_go(sandbox->channel_fd, err));
	if (sandbox->request.start_fd < 0)
		return 0;
	fd_close(&sandbox->channel_fd);
	sandbox->channel_fd = sandbox->request.start_fd;
	return channel_await_go(sandbox->channel_fd, err);
}

static int execute(const struct sandbox *sandbox, const struct program *program, struct error *err)
{
	if (sandbox->request.shell)
		TRY(shell_hand_over(sandbox->request.shell, err));
	if (sandbox->request.reaper)
		return reaper_run(sandbox->arena, program->path, program->argv, program->envp, sandbox->request.reaper,
		                  err);
	execve(program->path, program->argv, program->envp);
	int result = error_from_errno(err, "exec %s", program->path);
	if (result == -EACCES && sandbox->request.shell && sandbox->labels.selinux_process)
		return error_hint(err, "SELinux's policy must let the container's domain run this level's programs; or "
		                       "give it no label, as with podman's `--security-opt label=disable`");
	return result;
}

static int run(struct sandbox *sandbox, struct error *err)
{
	struct program program;
	TRY(arrive(sandbox, err));
	TRY(sandbox_is_exec(sandbox) ? join(sandbox, err) : build(sandbox, err));
	if (sandbox->request.restore)
		return await_start(sandbox, err);
	TRY(confine(sandbox, &program, err));
	if (sandbox->request.start_fd >= 0)
		heed_signals_while_waiting();
	if (sandbox->process->no_new_privileges)
		TRY(install_filter(sandbox, err));
	TRY(await_start(sandbox, err));
	if (!sandbox_is_exec(sandbox))
		TRY(hooks_run(sandbox->request.plan, HOOK_START_CONTAINER, getpid(), program.environment, err));

	int result = execute(sandbox, &program, err);
	if (sandbox_is_exec(sandbox))
		return result;
	/* To an engine the container has started, so the reason belongs in its output, with a shell's status. */
	dprintf(STDERR_FILENO, "%s\n", err->message);
	_exit(result == -ENOENT ? 127 : 126);
}

void steps_run(struct sandbox *sandbox)
{
	struct error err;
	run(sandbox, &err);
	channel_send_error(sandbox->channel_fd, &err);
	_exit(1);
}
