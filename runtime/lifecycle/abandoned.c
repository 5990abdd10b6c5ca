#include "lifecycle/abandoned.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/fd.h"
#include "lifecycle/store.h"
#include "supervisor/client.h"

/* No container can have this name. */
#define STAMP "@swept"
#define INTERVAL_S 60

/* A time ahead counts too, or a clock that was set back would stop the sweeps. */
static bool is_old(const struct stat *file)
{
	time_t age = time(NULL) - file->st_mtime;
	return age >= INTERVAL_S || age <= -INTERVAL_S;
}

static bool take_turn(struct arena *arena, const struct runtime *runtime)
{
	const char *path = arena_printf(arena, "%s/" STAMP, runtime->root);
	struct stat stamp;
	if (stat(path, &stamp) == 0 && !is_old(&stamp))
		return false;
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd >= 0 && futimens(fd, NULL) == 0;
}

static bool is_abandoned(const struct runtime *runtime, const char *id, bool (*is_ours)(const struct container *))
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CONTAINER struct container container = { .arena = &arena, .runtime = runtime, .id = id, .dir_fd = -1 };
	struct error err;
	struct stat folder;
	/* The age covers the moment between a create's mkdir and its lock. */
	if (store_find(&container, &err) < 0 || fstat(container.dir_fd, &folder) < 0 || !is_old(&folder) ||
	    store_is_locked(&container))
		return false;
	int loaded = store_load(&container, &err);
	if ((loaded < 0 && loaded != -ENOENT) || !is_ours(&container))
		return false;
	/* The pid first, which wakes no supervisor. But one in another pid namespace is known only by its socket. */
	AUTO_CLOSE int supervisor_fd = container_open_supervisor(&container, &err);
	return supervisor_fd == -ESRCH && supervisor_is_gone(container.dir_fd);
}

void abandoned_sweep(const struct runtime *runtime, bool (*is_ours)(const struct container *container))
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct strings ids;
	if (!take_turn(&arena, runtime) || container_list(&arena, runtime, &ids, &err) < 0)
		return;
	FOR_EACH(id, ids)
		if (is_abandoned(runtime, *id, is_ours) && container_delete_id(runtime, *id, true, &err) < 0)
			log_debug(runtime->log, "remove the abandoned %s: %s", *id, err.message);
}
