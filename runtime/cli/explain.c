/* `explain`: the plan, without carrying it out. */
#include "cli/invocation.h"

/* A plan names its container, in the cgroup's path for one. */
#define STAND_IN_ID "CONTAINER"

static int print_plan(const struct invocation *call, const struct plan *plan, struct error *err)
{
	struct json_writer writer = { .text.arena = call->arena, .indent = true };
	if (arguments_chose(call->arguments, "format", "json")) {
		plan_write_json(&writer, plan);
		return print_json(&writer, err);
	}
	plan_write_text(&writer.text, plan);
	return print_text(&writer.text, err);
}

static int run_explain(const struct invocation *call, struct error *err)
{
	const char *bundle = arguments_value(call->arguments, "bundle");
	if (call->arguments->operands.count == 0) {
		struct request request;
		TRY(container_read_bundle(call->arena, &call->runtime, STAND_IN_ID, bundle ? bundle : ".", &request,
		                          err));
		return print_plan(call, request.plan, err);
	}
	if (bundle)
		return error_set(err, EINVAL, "explain takes --bundle or a container's id, not both");
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(invocation_open(call, &container, err));
	TRY(container_plan(&container, err));
	return print_plan(call, container.plan, err);
}

static const struct flag flags[] = {
	{ "bundle", 'b', "DIR", "the bundle (default: the current folder)", COMPLETE_FILE },
	{ "format", 'f', "text|json", "how to print the plan (default: text)", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_explain = {
	.name = "explain",
	.summary = "show how a bundle would be contained, or how a container is",
	.operands = "[ID]",
	.description = "Prints the plan that comes of the config and the profile. Nothing is created.",
	.flags = { flags },
	.max_operands = 1,
	.completion = COMPLETE_CONTAINER,
	.run = run_explain,
};
