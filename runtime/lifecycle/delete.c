/* Removing a container, from whatever stage it reached. Its state goes last, so a delete that fails can be repeated. */
#include <fcntl.h>
#include <signal.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/process.h"
#include "lifecycle/launch.h"
#include "lifecycle/store.h"
#include "lifecycle/supervision.h"
#include "sandbox/rdt.h"

#define EXIT_WAIT_MS 10000

/* The supervisor comes between the kill and the wait, since it may be holding the init's end for output. */
static int end_processes(struct container *container, struct error *err)
{
	AUTO_CLOSE int init_fd = container_open_init(container, err);
	if (init_fd != -ESRCH) {
		TRY(init_fd);
		process_signal(init_fd, SIGKILL);
		/* On cgroup v1 a frozen process dies only when it is thawed, which this does. */
		TRY(cgroup_signal(&container->cgroup, SIGKILL, err));
	}
	supervision_await(container);
	if (init_fd >= 0 && !process_has_ended(init_fd, EXIT_WAIT_MS))
		return error_set(err, ETIMEDOUT, "the container's init, process %d, is still there after SIGKILL",
		                 container->pid);
	return 0;
}

static int delete_locked(struct container *container, bool force, struct error *err)
{
	if (container->pid == 0 && !container->plan)
		TRY(store_load(container, err));
	enum container_status status = force || container->pid == 0 ? STATUS_STOPPED : container_status(container);
	if (status != STATUS_STOPPED && status != STATUS_CREATED)
		return error_set(err, EBUSY, "cannot delete container %s that is not stopped: %s", container->id,
		                 container_status_name(status));

	TRY(end_processes(container, err));
	TRY(cgroup_destroy(&container->cgroup, err));
	if (container->overlay_directory)
		TRY(file_remove_tree(AT_FDCWD, container->overlay_directory, err));

	/* A config that can no longer be planned must not make its container immortal. */
	if (container_plan(container, err) < 0)
		log_warning(container->runtime->log, "%s; its poststop hooks are not run", err->message);
	else
		TRY(rdt_destroy(container->plan->spec.intel_rdt, container->id, err));
	return store_remove(container, err);
}

int container_delete(struct container *container, bool force, struct error *err)
{
	int result = store_lock(container, err);
	bool gone = result == -ENOENT && force;
	if (result == 0)
		result = delete_locked(container, force, err);
	store_unlock(container);
	if (gone || result == 0)
		supervision_dismiss(container);
	if (gone)
		return 0;

	struct error hook_err;
	if (result == 0 && container->plan && lifecycle_run_hooks(container, HOOK_POSTSTOP, &hook_err) < 0)
		log_warning(container->runtime->log, "%s", hook_err.message);
	return result;
}

int container_delete_id(const struct runtime *runtime, const char *id, bool force, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CONTAINER struct container container = { .arena = &arena, .runtime = runtime, .id = id, .dir_fd = -1 };
	int result = store_find(&container, err);
	if (result == 0)
		result = store_lock(&container, err);
	if (result < 0)
		return result == -ENOENT && force ? 0 : result;

	/* We hold the lock, so no state means that a create was killed before it made anything else. */
	result = store_load(&container, err);
	if (result == -ENOENT)
		return store_remove(&container, err);
	/* State is never synced, so a crash can cut it short on a disk. Without this, the id could never be freed. */
	if (result == -EINVAL && force) {
		log_warning(runtime->log, "%s; removing it without ending or removing what it described", err->message);
		return store_remove(&container, err);
	}
	return result < 0 ? result : container_delete(&container, force, err);
}
