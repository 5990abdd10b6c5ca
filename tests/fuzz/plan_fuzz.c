/* Whatever a config says, a plan that is made under "strict" keeps that profile's promises. */
#include "fuzz.h"

#include "policy/plan.h"
#include "policy/profile.h"

static void check_strict(const struct plan *plan)
{
	const struct spec_resources *resources = &plan->cgroup.resources;
	assert(plan->spec.root_readonly && plan->deny_egress && plan->seccomp.allow_list);
	assert(plan->overlay.backing == OVERLAY_TMPFS && plan->overlay.size > 0);
	assert(plan->spec.namespaces[NAMESPACE_NETWORK].listed && plan->spec.namespaces[NAMESPACE_MOUNT].listed);
	assert(resources->pids_limit.set && resources->pids_limit.value >= 0 && resources->pids_limit.value <= 64);
	assert(resources->memory.limit.value > 0 && resources->memory.limit.value <= 512 << 20);
	assert(resources->memory.swap.value > 0 && resources->memory.swap.value <= resources->memory.limit.value);
	assert(resources->cpu.quota.value > 0);
	assert((uint64_t)resources->cpu.quota.value <=
	       (resources->cpu.period.set ? resources->cpu.period.value : 100000));
	FOR_EACH(rule, resources->devices)
		assert(!rule->allow || rule->access == DEVICE_MKNOD || (rule->type == 'c' && rule->major > 0));
	if (plan->process) {
		const struct spec_capabilities *sets = plan->process->spec.capabilities;
		assert(!(sets->bounding | sets->permitted | sets->effective | sets->inheritable | sets->ambient));
		assert(plan->process->spec.no_new_privileges);
	}
}

static const struct plan *plan_under(struct arena *arena, const struct spec *spec, const char *name)
{
	static const struct host host = { .capabilities = UINT64_MAX, .bounding = UINT64_MAX, .kernel_major = 7 };
	struct error err;
	struct profile *profile = ARENA_NEW(arena, struct profile);
	int result = profile_load(arena, name, (struct strings){ 0 }, profile, &err);
	assert(result == 0);
	struct plan *plan;
	if (plan_make(arena, "id", spec, profile, &host, &plan, &err) < 0)
		return NULL;

	struct text text = { .arena = arena };
	plan_write_text(&text, plan);
	assert(!strchr(text.data, '\033'));
	struct json_writer writer = { .text.arena = arena };
	plan_write_json(&writer, plan);
	const struct json *document;
	result = json_parse(arena, json_written(&writer), JSON_STRICT, &document, &err);
	assert(result == 0);
	return plan;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct spec *spec;
	if (spec_parse(&arena, (struct bytes){ (const char *)data, size }, "/bundle", &spec, &err) < 0)
		return 0;
	const struct plan *loose = plan_under(&arena, spec, "compat");
	const struct plan *strict = plan_under(&arena, spec, "strict");
	if (strict) {
		assert(loose);
		check_strict(strict);
	}
	return 0;
}
