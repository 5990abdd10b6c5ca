#include "lifecycle/launch.h"

#include <unistd.h>

#include "base/fd.h"
#include "lifecycle/store.h"
#include "sandbox/hooks.h"

#define STANDARD_STREAMS 3

struct sandbox_request lifecycle_request(const struct container *container, const struct process_plan *process,
                                         const struct launch_options *options)
{
	FOR_EACH(warning, process->warnings)
		log_warning(container->runtime->log, "%s", *warning);
	return (struct sandbox_request){
		.plan = container->plan,
		.process = process,
		.cgroup = &container->cgroup,
		.log = container->runtime->log,
		.seccomp_cache = store_seccomp_cache(container->arena, container->runtime),
		.streams = options->streams,
		.passed_fds = STANDARD_STREAMS + options->extra_fds,
		.no_new_keyring = container->no_new_keyring,
		.start_fd = -1,
		.init_fd = -1,
	};
}

int lifecycle_release(struct spawn *child, const struct launch_options *options, struct launched *out,
                      struct error *err)
{
	struct launched process = { .pid = child->pid,
		                    .pid_fd = child->pid_fd,
		                    .terminal_fd = child->terminal_fd,
		                    .root_fd = child->root_fd,
		                    .backing_fd = child->backing_fd,
		                    .supervisor_fd = -1 };
	if (options->publish)
		TRY(options->publish(options->context, &process, err));
	TRY(spawn_release(child, err));
	process.root_fd = process.backing_fd = child->pid_fd = child->terminal_fd = -1;
	*out = process;
	return 0;
}

int lifecycle_run_hooks(struct container *container, enum hook_kind kind, struct error *err)
{
	TRY(container_plan(container, err));
	return hooks_run(container->plan, kind, kind == HOOK_POSTSTOP ? 0 : container->pid, hooks_our_environment(),
	                 err);
}
