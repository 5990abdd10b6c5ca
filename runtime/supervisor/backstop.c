/*
 * Holds the deadline for a supervisor that is held up. A workload that splices from an idle socket into its output
 * keeps the pipe's lock for as long as it likes, and our next read waits for that lock, O_NONBLOCK or not, and beyond
 * the reach of any signal. Only the workload's death frees it, so another process must be able to bring that about.
 */
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"
#include "supervisor/watch.h"

/* A supervisor that can act does so first. */
#define SLACK_MS 1000

_Noreturn static void stand_by(struct watch *watch, int supervisor_fd)
{
	int kept[] = { supervisor_fd, watch->init_fd, watch->watchdog_fd };
	if (fd_close_from(STDERR_FILENO + 1, kept, COUNT_OF(kept), &watch->err) < 0)
		_exit(1);
	prctl(PR_SET_NAME, "runberm:stop");

	struct pollfd ends[COUNT_OF(kept)];
	for (size_t i = 0; i < COUNT_OF(kept); i++)
		ends[i] = (struct pollfd){ .fd = kept[i], .events = POLLIN };
	while (clock_monotonic_ms() < watch->kill_ms &&
	       poll(ends, COUNT_OF(ends), watch->kill_ms == NEVER ? -1 : clock_timeout_until(watch->kill_ms)) <= 0)
		continue;
	if (process_has_ended(watch->init_fd, SLACK_MS))
		_exit(0);
	_exit(supervisor_kill_sandbox(watch->init_fd, watch->setup.cgroup, &watch->err) < 0);
}

void backstop_start(struct watch *watch)
{
	if (watch->backstop_pid || watch->setup.relay->terminal || !watch->started_ms || watch->ended)
		return;
	AUTO_CLOSE int self_fd = process_open(getpid());
	watch->backstop_pid = self_fd < 0 ? self_fd : process_clone(0, -1, NULL);
	if (watch->backstop_pid == 0)
		stand_by(watch, self_fd);
	if (watch->backstop_pid > 0)
		return;
	response_set_verdict(watch, REASON_POLICY,
	                     arena_printf(&watch->arena,
	                                  "its supervisor could not start a process to hold its deadline: %s",
	                                  strerror(-watch->backstop_pid)));
	response_kill(watch);
}

void backstop_reap(const struct watch *watch)
{
	if (watch->backstop_pid > 0)
		process_reap(watch->backstop_pid);
}
