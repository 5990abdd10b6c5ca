/* `events`: a container's statistics and out-of-memory events, one JSON document a line. */
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "cli/invocation.h"
#include "cli/stats_json.h"

#define DEFAULT_INTERVAL "5s"

/* `stats` may be NULL. */
static int print_event(const struct container *container, const char *type, const struct cgroup_stats *stats,
                       struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct json_writer writer = { .text.arena = &arena };
	json_begin_object(&writer, NULL);
	json_put_string(&writer, "type", type);
	json_put_string(&writer, "id", container->id);
	if (stats)
		stats_write_json(&writer, "data", stats);
	json_end_object(&writer);
	return print_json(&writer, err);
}

static int print_stats(const struct container *container, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup_stats stats;
	TRY(cgroup_read_stats(&arena, &container->cgroup, &stats, err));
	return print_event(container, "stats", &stats, err);
}

/* `oom` is NULL where there is no memory controller. */
static int follow(const struct container *container, int init_fd, struct cgroup_oom_watch *oom, uint64_t interval,
                  struct error *err)
{
	for (uint64_t due = clock_monotonic_ms() + interval;;) {
		struct pollfd watches[] = { { init_fd, POLLIN, 0 }, { oom ? oom->fd : -1, POLLIN, 0 } };
		if (TEMP_FAILURE_RETRY(poll(watches, COUNT_OF(watches), clock_timeout_until(due))) < 0)
			return error_from_errno(err, "wait for events");
		bool ended = watches[0].revents;

		/* Also at the end, which may be the very thing that running out of memory caused. */
		if (oom && (ended || watches[1].revents)) {
			enum cgroup_oom_event event = cgroup_oom_watch_read(oom);
			if (event == CGROUP_OOM_HAPPENED)
				TRY(print_event(container, "oom", NULL, err));
			else if (event == CGROUP_OOM_ENDED)
				oom = NULL;
		}
		if (ended)
			return 0;
		if (clock_monotonic_ms() < due)
			continue;
		due = clock_monotonic_ms() + interval;
		int result = print_stats(container, err);
		/* Its cgroup can be deleted from under a reading. */
		if (result < 0)
			return container_status(container) == STATUS_STOPPED ? 0 : result;
	}
}

static int run_events(const struct invocation *call, struct error *err)
{
	const char *text = arguments_value(call->arguments, "interval");
	uint64_t interval;
	if (number_parse_duration(text ? text : DEFAULT_INTERVAL, &interval, err) < 0)
		return error_wrap(err, "--interval");
	if (interval == 0)
		return error_set(err, EINVAL, "--interval must be greater than 0: at least 1ms");

	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(invocation_open(call, &container, err));
	AUTO_CLOSE int init_fd = container_open_init(&container, err);
	if (init_fd < 0)
		return init_fd;
	if (arguments_switch(call->arguments, "stats"))
		return print_stats(&container, err);

	struct cgroup_oom_watch oom;
	int result = cgroup_oom_watch_open(&container.cgroup, &oom, err);
	if (result == -ENOTSUP) {
		log_warning(call->runtime.log, "there will be no oom events: %s", err->message);
		return follow(&container, init_fd, NULL, interval, err);
	}
	TRY(result);
	result = follow(&container, init_fd, &oom, interval, err);
	cgroup_oom_watch_close(&oom);
	return result;
}

static const struct flag flags[] = {
	{ "interval", 0, "TIME", "the time between statistics (default: " DEFAULT_INTERVAL ")", COMPLETE_NOTHING },
	{ "stats", 0, NULL, "print the statistics once, and exit", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_events = {
	.name = "events",
	.summary = "follow a container's resource use and out-of-memory events",
	.operands = "ID",
	.description = "Prints one JSON document a line until the container ends.",
	.flags = { flags },
	.min_operands = 1,
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_events,
};
