/* `start`, `pause`, `resume` and `delete`: one step of a container's life each. */
#include "cli/invocation.h"

static int apply(const struct invocation *call, int (*step)(struct container *, struct error *), struct error *err)
{
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(invocation_open(call, &container, err));
	return step(&container, err);
}

static int run_start(const struct invocation *call, struct error *err)
{
	return apply(call, container_start, err);
}

static int run_pause(const struct invocation *call, struct error *err)
{
	return apply(call, container_pause, err);
}

static int run_resume(const struct invocation *call, struct error *err)
{
	return apply(call, container_resume, err);
}

static int run_delete(const struct invocation *call, struct error *err)
{
	const struct arguments *arguments = call->arguments;
	return container_delete_id(&call->runtime, arguments->operands.items[0], arguments_switch(arguments, "force"),
	                           err);
}

const struct command command_start = {
	.name = "start",
	.summary = "run the command of a created container",
	.operands = "ID",
	.min_operands = 1,
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_start,
};

const struct command command_pause = {
	.name = "pause",
	.summary = "freeze every process of a container",
	.operands = "ID",
	.min_operands = 1,
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_pause,
};

const struct command command_resume = {
	.name = "resume",
	.summary = "let a paused container go on",
	.operands = "ID",
	.min_operands = 1,
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_resume,
};

static const struct flag delete_flags[] = {
	{ "force", 'f', NULL, "kill the container if it runs; succeed if there is none", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_delete = {
	.name = "delete",
	.summary = "remove a container and all that it holds",
	.operands = "ID",
	.flags = { delete_flags },
	.min_operands = 1,
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_delete,
};
