#include "sandbox/hooks.h"

#include <limits.h>
#include <unistd.h>

#include "base/process.h"

static const struct stage {
	const char *status;
	bool in_bundle; /* it runs in the bundle, not in our working directory */
} stages[HOOK_KINDS] = {
	[HOOK_PRESTART] = { "creating", true },          [HOOK_CREATE_RUNTIME] = { "creating", true },
	[HOOK_CREATE_CONTAINER] = { "creating", false }, [HOOK_START_CONTAINER] = { "created", false },
	[HOOK_POSTSTART] = { "running", true },          [HOOK_POSTSTOP] = { "stopped", false },
};

void hooks_write_state(struct json_writer *writer, const char *key, const struct plan *plan, const char *status,
                       pid_t pid)
{
	json_begin_object(writer, key);
	json_put_string(writer, "ociVersion", SPEC_VERSION);
	json_put_string(writer, "id", plan->id);
	json_put_string(writer, "status", status);
	if (pid > 0)
		json_put_i64(writer, "pid", pid);
	json_put_string(writer, "bundle", plan->spec.bundle);
	if (plan->spec.annotations.count > 0) {
		json_begin_object(writer, "annotations");
		FOR_EACH(annotation, plan->spec.annotations)
			json_put_string(writer, annotation->key, annotation->value);
		json_end_object(writer);
	}
	json_end_object(writer);
}

int hooks_run(const struct plan *plan, enum hook_kind kind, pid_t pid, struct strings environment, struct error *err)
{
	const struct spec_hooks *hooks = &plan->spec.hooks[kind];
	if (hooks->count == 0)
		return 0;
	AUTO_ARENA struct arena arena = { 0 };
	struct json_writer state = { .text.arena = &arena };
	hooks_write_state(&state, NULL, plan, stages[kind].status, pid);

	int result = 0;
	FOR_EACH(hook, *hooks) {
		int64_t seconds = hook->timeout.set ? hook->timeout.value : 0;
		struct command command = {
			.path = hook->path,
			.argv = arena_vector(&arena,
			                     hook->args.count > 0 ? hook->args : (struct strings){ &hook->path, 1 }),
			.envp = arena_vector(&arena, hook->env.count > 0 ? hook->env : environment),
			.directory = stages[kind].in_bundle ? plan->spec.bundle : NULL,
			.input = json_written(&state),
			.timeout_ms = seconds > INT_MAX / 1000 ? INT_MAX : (int)seconds * 1000,
		};
		struct error failure;
		if (process_run(&command, &failure) < 0 && result == 0) {
			*err = failure;
			result = error_wrap(err, "error running %s hook #%td", hook_names[kind], hook - hooks->items);
		}
		if (result < 0 && kind != HOOK_POSTSTOP)
			break;
	}
	return result;
}

struct strings hooks_our_environment(void)
{
	struct strings ours = { (const char **)environ, 0 };
	while (environ[ours.count])
		ours.count++;
	return ours;
}
