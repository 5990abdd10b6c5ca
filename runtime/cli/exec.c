/* `exec`: one more process in a container. */
#include <fcntl.h>

#include "base/file.h"
#include "cli/launch.h"

#define EXIT_EXEC_FAILED 255

static int apply_user(struct arena *arena, const struct arguments *arguments, struct spec_process *process,
                      struct error *err)
{
	const char *user = arguments_value(arguments, "user");
	if (user) {
		const char *colon = strchrnul(user, ':');
		if (number_parse_id(arena_copy(arena, user, (size_t)(colon - user)), &process->uid, err) < 0)
			return error_wrap(err, "--user: bad uid");
		if (*colon && number_parse_id(colon + 1, &process->gid, err) < 0)
			return error_wrap(err, "--user: bad gid");
	}
	struct strings groups = arguments_values(arena, arguments, "additional-gids");
	LIST_CLONE(arena, process->additional_gids);
	FOR_EACH(group, groups)
		if (number_parse_id(*group, LIST_PUSH(arena, process->additional_gids), err) < 0)
			return error_wrap(err, "--additional-gids");
	return 0;
}

static int apply_capabilities(struct arena *arena, struct strings names, struct spec_process *process,
                              struct error *err)
{
	if (names.count == 0)
		return 0;
	struct spec_capabilities *sets = ARENA_NEW(arena, struct spec_capabilities);
	if (process->capabilities)
		*sets = *process->capabilities;
	process->capabilities = sets;
	FOR_EACH(name, names) {
		int number = spec_capability_number(*name);
		if (number < 0)
			return error_set(err, EINVAL,
			                 "--cap: unknown capability \"%.64s\"; give a name such as CAP_KILL", *name);
		uint64_t bit = UINT64_C(1) << number;
		sets->bounding |= bit;
		sets->effective |= bit;
		sets->permitted |= bit;
		/* The flag makes nothing inheritable (CVE-2022-29162), and only what is inheritable can be ambient. */
		sets->ambient |= bit & sets->inheritable;
	}
	return 0;
}

static int apply_environment(struct arena *arena, struct strings entries, struct spec_process *process,
                             struct error *err)
{
	LIST_CLONE(arena, process->env);
	FOR_EACH(entry, entries) {
		if (**entry == '=' || !strchr(*entry, '='))
			return error_set(err, EINVAL, "--env: invalid environment variable \"%.64s\"; write NAME=VALUE",
			                 *entry);
		*LIST_PUSH(arena, process->env) = *entry;
	}
	return 0;
}

static void override(const char **field, const char *value)
{
	if (value)
		*field = value;
}

/* The container's own process, as it was requested, with the flags applied. The profile is applied to it later. */
static int process_from_flags(const struct invocation *call, struct container *container, struct spec_process **out,
                              struct error *err)
{
	struct arena *arena = call->arena;
	const struct arguments *arguments = call->arguments;
	struct strings operands = arguments->operands;
	size_t skipped = operands.count > 1 && streq(operands.items[1], "--") ? 2 : 1;
	if (operands.count == skipped)
		return error_set(err, EINVAL, "exec args cannot be empty; give a command after the id, or --process");

	TRY(container_plan(container, err));
	if (!container->plan->spec.process)
		return error_set(err, EINVAL, "container %s has no process to take defaults from; give --process",
		                 container->id);
	struct spec_process *process = ARENA_NEW(arena, struct spec_process);
	*process = *container->plan->spec.process;
	process->args = (struct strings){ operands.items + skipped, operands.count - skipped };
	process->terminal = arguments_switch(arguments, "tty");
	override(&process->apparmor_profile, arguments_value(arguments, "apparmor"));
	override(&process->selinux_label, arguments_value(arguments, "process-label"));
	override(&process->cwd, arguments_value(arguments, "cwd"));
	if (process->cwd[0] != '/')
		return error_set(err, EINVAL, "--cwd must be an absolute path, got \"%.64s\"", process->cwd);
	if (arguments_value(arguments, "no-new-privs"))
		process->no_new_privileges = arguments_switch(arguments, "no-new-privs");
	TRY(apply_user(arena, arguments, process, err));
	TRY(apply_capabilities(arena, arguments_values(arena, arguments, "cap"), process, err));
	TRY(apply_environment(arena, arguments_values(arena, arguments, "env"), process, err));
	*out = process;
	return 0;
}

static int process_from_file(struct arena *arena, const char *path, struct spec_process **out, struct error *err)
{
	struct bytes text;
	TRY(file_read(arena, AT_FDCWD, path, INPUT_FILE_MAX, &text, err));
	return spec_parse_process(arena, text, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int exec(const struct invocation *call, struct error *err)
{
	const struct arguments *arguments = call->arguments;
	AUTO_CONTAINER struct container container = CONTAINER_NONE;
	TRY(invocation_open(call, &container, err));
	const char *path = arguments_value(arguments, "process");
	struct spec_process *process;
	TRY(path ? process_from_file(call->arena, path, &process, err)
	         : process_from_flags(call, &container, &process, err));

	struct exec_options options = {
		.process = process,
		.subgroups = arguments_values(call->arena, arguments, "cgroup"),
		.ignore_paused = arguments_switch(arguments, "ignore-paused"),
	};
	struct launch launch = { .detach = arguments_switch(arguments, "detach"), .terminal = process->terminal };
	TRY(launch_prepare(call, &launch, &options.launch, err));
	AUTO_LAUNCHED struct launched launched = LAUNCHED_NONE;
	int result = container_exec(&container, &options, &launched, err);
	return result < 0 ? launch_abandon(&launch, result) : launch_wait(&launch, &launched, err);
}

static int run_exec(const struct invocation *call, struct error *err)
{
	int status = exec(call, err);
	return status < 0 ? error_wrap(err, "exec failed") : status;
}

static const struct flag flags[] = {
	{ "process", 'p', "FILE", "the whole process, as a config's \"process\"", COMPLETE_FILE },
	{ "tty", 't', NULL, "give the command a terminal", COMPLETE_NOTHING },
	{ "cwd", 0, "DIR", "the folder to start in", COMPLETE_NOTHING },
	{ "env", 'e', "NAME=VALUE", "set a variable; may be repeated", COMPLETE_NOTHING },
	{ "user", 'u', "UID[:GID]", "the user, and the group, by number", COMPLETE_NOTHING },
	{ "additional-gids", 'g', "GID", "add a group; may be repeated", COMPLETE_NOTHING },
	{ "cap", 'c', "CAP_NAME", "add a capability that the profile allows; may be repeated", COMPLETE_NOTHING },
	{ "no-new-privs", 0, NULL, "let no program gain privilege", COMPLETE_NOTHING },
	{ "apparmor", 0, "PROFILE", "the AppArmor profile", COMPLETE_NOTHING },
	{ "process-label", 0, "LABEL", "the SELinux label", COMPLETE_NOTHING },
	{ "cgroup", 0, "[CONTROLLERS:]PATH", "enter a cgroup beneath the container's", COMPLETE_NOTHING },
	{ "ignore-paused", 0, NULL, "go ahead though the container is paused", COMPLETE_NOTHING },
	{ "detach", 'd', NULL, "return once the command runs", COMPLETE_NOTHING },
	{ 0 },
};

const struct command command_exec = {
	.name = "exec",
	.summary = "run another command in a container",
	.operands = "ID [COMMAND [ARGUMENT...]]",
	.description =
		"The command has the user, environment and limits of the container's own, but for what the options\n"
		"change. --process replaces COMMAND and those options. Options go before ID.\n"
		"The exit status is the command's, 128+N for signal N, or 255 if it could not be run.",
	.flags = { flags, launch_flags },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.completion = COMPLETE_CONTAINER,
	.flags_first = true,
	.launches = true,
	.failure_status = EXIT_EXEC_FAILED,
	.run = run_exec,
};
