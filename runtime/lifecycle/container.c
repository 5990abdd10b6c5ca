/* Finding a container, and what state it is in. */
#include "lifecycle/container.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/process.h"
#include "lifecycle/checkpoint.h"
#include "lifecycle/store.h"
#include "lifecycle/supervision.h"

void container_close(struct container *container)
{
	supervision_close(container);
	cgroup_scope_release(&container->keeper);
	fd_close(&container->dir_fd);
}

void launched_close(struct launched *process)
{
	fd_close(&process->pid_fd);
	fd_close(&process->terminal_fd);
	fd_close(&process->supervisor_fd);
}

static int load(struct arena *arena, const struct runtime *runtime, const char *id,
                int (*find)(struct container *, struct error *), struct container *out, struct error *err)
{
	AUTO_CONTAINER struct container container = { .arena = arena, .runtime = runtime, .id = id, .dir_fd = -1 };
	TRY(find(&container, err));
	TRY(store_load(&container, err));
	*out = container;
	container.dir_fd = -1;
	return 0;
}

int container_open(struct arena *arena, const struct runtime *runtime, const char *id, struct container *out,
                   struct error *err)
{
	return load(arena, runtime, id, store_find, out, err);
}

int container_peek(struct arena *arena, const struct runtime *runtime, const char *id, struct container *out,
                   struct error *err)
{
	return load(arena, runtime, id, store_peek, out, err);
}

int container_plan(struct container *container, struct error *err)
{
	if (container->plan)
		return 0;
	struct arena *arena = container->arena;
	struct bytes config;
	struct spec *spec;
	const struct profile *profile;
	struct plan *plan;
	if (file_read(arena, container->dir_fd, STORE_CONFIG, INPUT_FILE_MAX, &config, err) < 0 ||
	    spec_parse(arena, config, container->bundle, &spec, err) < 0 ||
	    policy_restore(arena, container->profile, &profile, err) < 0 ||
	    plan_make(arena, container->id, spec, profile, &container->runtime->host, &plan, err) < 0)
		return error_wrap(err, "the stored config of container %s", container->id);
	plan->level_reason = container->level_reason;
	container->plan = plan;
	return 0;
}

static int open_process(pid_t pid, uint64_t known_start_time, struct error *err)
{
	AUTO_CLOSE int pid_fd = pid > 0 ? process_open(pid) : -ESRCH;
	/* EINVAL and ENOENT: the pid now belongs to some process's thread. */
	if (pid_fd < 0 && pid_fd != -ESRCH && pid_fd != -EINVAL && pid_fd != -ENOENT)
		return error_from_code(err, -pid_fd, "open process %d", pid);

	/* In this order: if it has not ended, the start time that we read was its own. */
	uint64_t start_time = 0;
	int result = pid_fd < 0 ? 0 : process_start_time(pid, &start_time, err);
	if (pid_fd < 0 || process_has_ended(pid_fd, 0) || (result == 0 && start_time != known_start_time))
		return error_set(err, ESRCH, "container not running");
	return result < 0 ? result : fd_take(&pid_fd);
}

int container_open_init(const struct container *container, struct error *err)
{
	return open_process(container->pid, container->start_time, err);
}

int container_open_supervisor(const struct container *container, struct error *err)
{
	return open_process(container->supervisor_pid, container->supervisor_start_time, err);
}

enum container_status container_status(const struct container *container)
{
	if (container->pid == 0)
		return store_is_locked(container) ? STATUS_CREATING : STATUS_STOPPED;

	struct error err;
	AUTO_CLOSE int pid_fd = container_open_init(container, &err);
	if (pid_fd == -ESRCH)
		return STATUS_STOPPED;
	if (cgroup_is_frozen(&container->cgroup))
		return checkpoint_awaits_start(container) ? STATUS_CREATED : STATUS_PAUSED;
	return faccessat(container->dir_fd, STORE_START_FIFO, F_OK, 0) == 0 ? STATUS_CREATED : STATUS_RUNNING;
}

const char *container_status_name(enum container_status status)
{
	static const char *const names[] = {
		[STATUS_CREATING] = "creating", [STATUS_CREATED] = "created", [STATUS_RUNNING] = "running",
		[STATUS_PAUSED] = "paused",     [STATUS_STOPPED] = "stopped",
	};
	return names[status];
}
