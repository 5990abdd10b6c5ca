#include "sandbox/idmap.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "base/text.h"
#include "sandbox/procfs.h"

struct id_kind {
	const char *field;
	const char *file;
	const char *helper;
	const char *ranges;
};

static const struct id_kind user_ids = { "linux.uidMappings", "uid_map", "newuidmap", "/etc/subuid" };
static const struct id_kind group_ids = { "linux.gidMappings", "gid_map", "newgidmap", "/etc/subgid" };

static const char *const helper_folders[] = { "/usr/bin", "/bin", "/usr/local/bin", "/run/wrappers/bin" };

static const char *format_maps(struct arena *arena, struct id_maps maps)
{
	struct text text = { .arena = arena };
	FOR_EACH(map, maps)
		text_printf(&text, "%u %u %u\n", map->container_id, map->host_id, map->size);
	return text_string(&text);
}

static int write_by_helper(struct arena *arena, const struct id_kind *kind, pid_t pid, const char *maps,
                           struct error *err)
{
	FOR_EACH_IN_TABLE(folder, helper_folders) {
		struct command command = { .path = arena_printf(arena, "%s/%s", *folder, kind->helper) };
		if (access(command.path, X_OK) < 0)
			continue;
		const char *words = arena_printf(arena, "%s %d %s", kind->helper, pid, maps);
		command.argv = arena_vector(arena, text_split(arena, words, " \n"));
		command.envp = arena_vector(arena, (struct strings){ 0 });
		if (process_run(&command, err) == 0)
			return 0;
		error_wrap(err, "%s", kind->helper);
		return error_hint(err, "the ids must be yours in %s", kind->ranges);
	}
	return error_set(err, EPERM, "mapping more than your own id needs %s; install the uidmap package",
	                 kind->helper);
}

static int write_maps(int proc_fd, pid_t pid, const struct id_kind *kind, struct id_maps maps, uint32_t own_id,
                      struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = format_maps(&arena, maps);
	bool only_own = maps.count == 1 && maps.items[0].size == 1 && maps.items[0].host_id == own_id;
	bool privileged = geteuid() == 0;
	int result = 0;
	if (!privileged && !only_own) {
		result = write_by_helper(&arena, kind, pid, text, err);
	} else {
		/* The kernel's price for an unprivileged map: the groups that we have can never be dropped. */
		if (!privileged && kind == &group_ids)
			result = procfs_set(proc_fd, arena_printf(&arena, "%d/setgroups", pid), "deny", err);
		if (result == 0)
			result = procfs_set(proc_fd, arena_printf(&arena, "%d/%s", pid, kind->file), text, err);
	}
	return result < 0 ? error_wrap(err, "%s", kind->field) : 0;
}

int idmap_write(int proc_fd, pid_t pid, struct id_maps uids, struct id_maps gids, struct error *err)
{
	TRY(write_maps(proc_fd, pid, &user_ids, uids, geteuid(), err));
	return write_maps(proc_fd, pid, &group_ids, gids, getegid(), err);
}

int idmap_open_namespace(int proc_fd, pid_t pid, struct error *err)
{
	char path[32];
	snprintf(path, sizeof(path), "%d/ns/user", pid);
	int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? error_from_errno(err, "open the user namespace of process %d", pid) : fd;
}

int idmap_make_namespace(int proc_fd, struct id_maps uids, struct id_maps gids, struct error *err)
{
	int leash[2];
	if (pipe2(leash, O_CLOEXEC) < 0)
		return error_from_errno(err, "make a pipe");
	AUTO_CLOSE int wait_fd = leash[0];
	AUTO_CLOSE int hold_fd = leash[1];

	pid_t pid = process_clone(CLONE_NEWUSER, -1, NULL);
	if (pid < 0)
		return error_from_code(err, -pid, "make a user namespace");
	if (pid == 0) {
		/* Ends when we let go, or die. */
		char byte;
		fd_close(&hold_fd);
		_exit(fd_read_full(wait_fd, &byte, 1) < 0);
	}

	int result = idmap_write(proc_fd, pid, uids, gids, err);
	if (result == 0)
		result = idmap_open_namespace(proc_fd, pid, err);
	fd_close(&hold_fd);
	process_reap(pid);
	return result;
}

bool idmap_to_host(struct id_maps maps, uint32_t id, uint32_t *host_id)
{
	*host_id = id;
	FOR_EACH(map, maps)
		if (id >= map->container_id && id - map->container_id < map->size) {
			*host_id = map->host_id + (id - map->container_id);
			return true;
		}
	return maps.count == 0;
}
