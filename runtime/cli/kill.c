/* `kill`: a signal for a container. */
#include <signal.h>

#include "cli/invocation.h"
#include "cli/signal_name.h"

static int run_kill(const struct invocation *call, struct error *err)
{
	struct strings operands = call->arguments->operands;
	int number = SIGTERM;
	if (operands.count > 1 && *operands.items[1])
		TRY(signal_parse(operands.items[1], &number, err));

	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(invocation_open(call, &container, err));
	return container_kill(&container, number, arguments_switch(call->arguments, "all"), err);
}

static const struct flag flags[] = {
	{ "all", 'a', NULL, "signal every process; succeed if the container has stopped", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_kill = {
	.name = "kill",
	.summary = "send a signal to a container's first process",
	.operands = "ID [SIGNAL]",
	.description = "SIGNAL is a name or a number, such as KILL, SIGKILL or 9. The default is TERM.",
	.flags = { flags },
	.min_operands = 1,
	.max_operands = 2,
	.completion = COMPLETE_CONTAINER,
	.run = run_kill,
};
