#include "sandbox/cgroup_freezer.h"

#include <fcntl.h>
#include <poll.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "sandbox/cgroup_claim.h"
#include "sandbox/cgroup_files.h"

#define FREEZE_TIMEOUT_MS 10000
#define V1_ATTEMPTS_BETWEEN_THAWS 50

static int timed_out(const char *folder, struct error *err)
{
	return error_set(err, ETIMEDOUT, "a process in %s is stuck in the kernel; try again once its I/O has ended",
	                 folder);
}

int cgroup_await_event(const char *folder, const char *name, uint64_t value, uint64_t deadline_ms, struct error *err)
{
	AUTO_CLOSE int fd = cgroup_open(folder, "cgroup.events", O_RDONLY, err);
	TRY(fd);
	for (;;) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *events = cgroup_peek_again(&arena, fd);
		if (!events)
			return error_from_code(err, ENOENT, "read %s/cgroup.events", folder);
		if (cgroup_counter(cgroup_parse_counters(&arena, events), name) == value)
			return 0;
		int timeout = clock_timeout_until(deadline_ms);
		if (timeout == 0)
			return timed_out(folder, err);
		if (poll(&(struct pollfd){ .fd = fd, .events = POLLPRI }, 1, timeout) < 0 && errno != EINTR)
			return error_from_errno(err, "wait on %s/cgroup.events", folder);
	}
}

/* v1 has nothing to wait on, and reaches a process that it missed only when asked again. */
static int freeze_v1(const char *folder, uint64_t deadline_ms, struct error *err)
{
	for (unsigned attempt = 1;; attempt++) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *state;
		TRY(cgroup_set(folder, "freezer.state", "FROZEN", err));
		TRY(cgroup_get(&arena, folder, "freezer.state", &state, err));
		if (streq(state, "FROZEN"))
			return 0;
		if (clock_timeout_until(deadline_ms) == 0)
			return timed_out(folder, err);
		/* A process may be waiting for one that is frozen already. */
		if (attempt % V1_ATTEMPTS_BETWEEN_THAWS == 0)
			TRY(cgroup_set(folder, "freezer.state", "THAWED", err));
		poll(NULL, 0, 1);
	}
}

static int no_freezer(struct error *err)
{
	return error_set(err, ENOTSUP,
	                 "the container has no cgroup with a freezer; it takes root, or a delegated cgroup");
}

int cgroup_freeze_by(const struct cgroup *cgroup, uint64_t deadline_ms, struct error *err)
{
	/* A hybrid host has both. What v2 freezes can still be killed. */
	const char *v2 = cgroup_folder(cgroup, CGROUP_V2);
	if (v2) {
		TRY(cgroup_set(v2, "cgroup.freeze", "1", err));
		return cgroup_await_event(v2, "frozen", 1, deadline_ms, err);
	}
	const char *v1 = cgroup_folder(cgroup, "freezer");
	return v1 ? freeze_v1(v1, deadline_ms, err) : no_freezer(err);
}

static int thaw(const struct cgroup *cgroup, struct error *err)
{
	const char *v1 = cgroup_folder(cgroup, "freezer");
	const char *v2 = cgroup_folder(cgroup, CGROUP_V2);
	if (v1)
		TRY(cgroup_set(v1, "freezer.state", "THAWED", err));
	if (v2)
		TRY(cgroup_set(v2, "cgroup.freeze", "0", err));
	return v1 || v2 ? 0 : no_freezer(err);
}

static int unless_gone(int result)
{
	return result == -ENOENT || result == -ENODEV ? 0 : result;
}

static int thaw_v1_folder(int folder_fd, void *context, struct error *err)
{
	(void)context;
	return unless_gone(file_set(folder_fd, "freezer.state", "THAWED", err));
}

int cgroup_thaw_to_die(const struct cgroup *cgroup, struct error *err)
{
	const char *v1 = cgroup_folder(cgroup, "freezer");
	const char *v2 = cgroup_folder(cgroup, CGROUP_V2);
	if (v1)
		TRY(cgroup_walk(v1, &(struct cgroup_visitor){ .enter = thaw_v1_folder }, err));
	return v2 ? unless_gone(cgroup_set(v2, "cgroup.freeze", "0", err)) : 0;
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err)
{
	if (cgroup_ownership(cgroup) == CGROUP_ANOTHERS)
		return error_set(err, ENOENT, "the container's cgroup is gone");
	if (!frozen)
		return thaw(cgroup, err) < 0 ? error_wrap(err, "thaw") : 0;
	if (cgroup_freeze_by(cgroup, clock_monotonic_ms() + FREEZE_TIMEOUT_MS, err) == 0)
		return 0;

	/* Half frozen is worse than either. */
	struct error second;
	if (err->code == ETIMEDOUT && thaw(cgroup, &second) < 0)
		(void)error_hint(err, "%s", second.message);
	return error_wrap(err, "freeze");
}

bool cgroup_is_frozen(const struct cgroup *cgroup)
{
	AUTO_ARENA struct arena arena = { 0 };
	bool frozen = cgroup_peek_counter(&arena, cgroup_folder(cgroup, CGROUP_V2), "cgroup.events", "frozen") == 1 ||
	              cgroup_peek_number(&arena, cgroup_folder(cgroup, CGROUP_V2), "cgroup.freeze") == 1 ||
	              starts_with(cgroup_peek(&arena, cgroup_folder(cgroup, "freezer"), "freezer.state"), "FR");
	return frozen && cgroup_ownership(cgroup) != CGROUP_ANOTHERS;
}
