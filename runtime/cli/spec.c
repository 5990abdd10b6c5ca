/* `spec`: a config.json to start from. */
#include <fcntl.h>

#include "base/file.h"
#include "cli/invocation.h"

static int run_spec(const struct invocation *call, struct error *err)
{
	const char *bundle = arguments_value(call->arguments, "bundle");
	const char *path = bundle ? arena_printf(call->arena, "%s/config.json", bundle) : "config.json";
	const struct host *host = &call->runtime.host;
	bool rootless = arguments_switch(call->arguments, "rootless");
	int result = file_create(AT_FDCWD, path, spec_example(call->arena, rootless, host->uid, host->gid), 0666, err);
	return result == -EEXIST ? error_hint(err, "remove it first") : result;
}

static const struct flag flags[] = {
	{ "bundle", 'b', "DIR", "the bundle (default: the current folder)", COMPLETE_FILE },
	{ "rootless", 0, NULL, "write a config that a user other than root can run", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_spec = {
	.name = "spec",
	.summary = "write a config.json to start from",
	.description = "The config runs `sh` on a terminal, with the bundle's folder `rootfs` as its root.",
	.flags = { flags },
	.run = run_spec,
};
