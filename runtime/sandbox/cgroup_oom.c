/* Watches a cgroup for running out of memory. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "sandbox/cgroup_files.h"

#define SAME_OOM_MS 1000

/* By epoll rather than inotify, of which a user has few, and whose closing waits for a grace period. */
static int watch_v2(struct arena *arena, const char *folder, struct cgroup_oom_watch *watch, struct error *err)
{
	TRY(watch->counter_fd = cgroup_open(folder, "memory.events", O_RDONLY, err));
	TRY(watch->populated_fd = cgroup_open(folder, "cgroup.events", O_RDONLY, err));
	watch->fd = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event change = { .events = EPOLLPRI };
	if (watch->fd < 0 || epoll_ctl(watch->fd, EPOLL_CTL_ADD, watch->counter_fd, &change) < 0 ||
	    epoll_ctl(watch->fd, EPOLL_CTL_ADD, watch->populated_fd, &change) < 0)
		return error_from_errno(err, "watch %s", folder);
	watch->seen = cgroup_peek_counter(arena, folder, "memory.events", "oom_kill");
	return 0;
}

static int watch_v1(struct arena *arena, const char *folder, struct cgroup_oom_watch *watch, struct error *err)
{
	TRY(watch->counter_fd = cgroup_open(folder, "memory.oom_control", O_RDONLY, err));
	watch->seen = cgroup_peek_counter(arena, folder, "memory.oom_control", "oom_kill");
	watch->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (watch->fd < 0)
		return error_from_errno(err, "watch %s", folder);
	return cgroup_set(folder, "cgroup.event_control", arena_printf(arena, "%d %d", watch->fd, watch->counter_fd),
	                  err);
}

int cgroup_oom_watch_open(const struct cgroup *cgroup, struct cgroup_oom_watch *out, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup_oom_watch watch = {
		.fd = -1, .counter_fd = -1, .populated_fd = -1, .unified = cgroup_is_unified(cgroup)
	};
	const char *folder = cgroup_controller_folder(cgroup, "memory");
	int result = !folder ? -ENOENT : (watch.unified ? watch_v2 : watch_v1)(&arena, folder, &watch, err);
	if (result < 0) {
		cgroup_oom_watch_close(&watch);
		if (result == -ENOENT)
			return error_set(err, ENOTSUP, "the container has no cgroup with the memory controller");
		return result;
	}
	*out = watch;
	return 0;
}

static enum cgroup_oom_event read_v2(struct arena *arena, struct cgroup_oom_watch *watch)
{
	const char *text = cgroup_peek_again(arena, watch->counter_fd);
	if (!text)
		return CGROUP_OOM_ENDED;
	uint64_t kills = cgroup_counter(cgroup_parse_counters(arena, text), "oom_kill");
	/* cgroup.events is left unread, so that a change there still wakes the caller. */
	if (kills > watch->seen) {
		watch->seen = kills;
		return CGROUP_OOM_HAPPENED;
	}
	text = cgroup_peek_again(arena, watch->populated_fd);
	if (text && cgroup_counter(cgroup_parse_counters(arena, text), "populated"))
		return CGROUP_OOM_NONE;

	/* The last process may have been killed between the two reads. */
	text = cgroup_peek_again(arena, watch->counter_fd);
	kills = text ? cgroup_counter(cgroup_parse_counters(arena, text), "oom_kill") : 0;
	if (kills <= watch->seen)
		return CGROUP_OOM_ENDED;
	watch->seen = kills;
	/* Both files are read now. Asking for what is always true wakes the caller for the end. */
	epoll_ctl(watch->fd, EPOLL_CTL_MOD, watch->populated_fd, &(struct epoll_event){ .events = EPOLLIN });
	return CGROUP_OOM_HAPPENED;
}

/* v1 signals before it kills, and again each time that a process fails to get memory while the victim dies. */
static bool is_new_v1(struct cgroup_oom_watch *watch, uint64_t kills)
{
	uint64_t now = clock_monotonic_ms();
	if (kills <= watch->seen && watch->reported_ms > 0 && now - watch->reported_ms < SAME_OOM_MS)
		return false;
	watch->seen = kills > watch->seen ? kills : kills + 1;
	watch->reported_ms = now;
	return true;
}

static enum cgroup_oom_event read_v1(struct arena *arena, struct cgroup_oom_watch *watch)
{
	eventfd_t count = 0;
	(void)eventfd_read(watch->fd, &count);
	const char *text = cgroup_peek_again(arena, watch->counter_fd);
	if (text) {
		uint64_t kills = cgroup_counter(cgroup_parse_counters(arena, text), "oom_kill");
		return count > 0 && is_new_v1(watch, kills) ? CGROUP_OOM_HAPPENED : CGROUP_OOM_NONE;
	}

	/* The removal of the cgroup counts as one event too. Keep it for the next call. */
	if (count <= 1 || !is_new_v1(watch, 0))
		return CGROUP_OOM_ENDED;
	(void)eventfd_write(watch->fd, 1);
	return CGROUP_OOM_HAPPENED;
}

enum cgroup_oom_event cgroup_oom_watch_read(struct cgroup_oom_watch *watch)
{
	AUTO_ARENA struct arena arena = { 0 };
	return watch->unified ? read_v2(&arena, watch) : read_v1(&arena, watch);
}

uint64_t cgroup_oom_watch_kills(const struct cgroup_oom_watch *watch)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = cgroup_peek_again(&arena, watch->counter_fd);
	return text ? cgroup_counter(cgroup_parse_counters(&arena, text), "oom_kill") : 0;
}

void cgroup_oom_watch_close(struct cgroup_oom_watch *watch)
{
	fd_close(&watch->fd);
	fd_close(&watch->counter_fd);
	fd_close(&watch->populated_fd);
}
