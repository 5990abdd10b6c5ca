/* What a level adds to a plan: what it refuses, what it cannot see, and the room that its engine needs. */
#include <inttypes.h>
#include <linux/mount.h>
#include <sys/personality.h>

#include "policy/planner.h"
#include "policy/vm_size.h"
#include "spec/resources.h"

#define MIB (UINT64_C(1) << 20)

/* Beyond the workload's own limit, which each function is given. */
struct overhead {
	uint64_t (*memory)(uint64_t limit);
	uint64_t (*pids)(uint64_t limit);
};

/* gVisor's kernel, its file server and the monitor. */
static uint64_t gvisor_memory(uint64_t limit)
{
	return 48 * MIB + limit / 16;
}

/* Each of its processes has a host thread for every thread of gVisor's that has run it. */
static uint64_t gvisor_pids(uint64_t limit)
{
	return 512 + 32 * limit;
}

static uint64_t vm_memory(uint64_t limit)
{
	uint64_t guest = vm_guest_memory((struct optional_u64){ true, limit });
	/* The host has two page tables and an index for those pages, each 1/512 of them; rounded up. */
	return guest - limit + guest / 128 + VM_HOST_MEMORY;
}

static uint64_t vm_pids(uint64_t limit)
{
	(void)limit;
	return VM_HOST_PIDS;
}

static const struct overhead overheads[LEVEL_COUNT] = {
	[LEVEL_GVISOR] = { gvisor_memory, gvisor_pids },
	[LEVEL_VM] = { vm_memory, vm_pids },
};

static int refuse(enum level level, const char *what, struct error *err)
{
	return error_set(err, ENOTSUP, "level %s cannot have %s; leave that out, or use level container",
	                 level_name(level), what);
}

static const char *namespace_obstacle(struct arena *arena, const struct spec *spec)
{
	static const enum namespace_kind needed[] = { NAMESPACE_MOUNT, NAMESPACE_PID, NAMESPACE_NETWORK, NAMESPACE_IPC,
		                                      NAMESPACE_UTS };
	FOR_EACH_IN_TABLE(kind, needed) {
		const char *name = namespace_info[*kind].name;
		if (!spec->namespaces[*kind].listed)
			return arena_printf(arena, "the host's %s namespace", name);
		if (spec->namespaces[*kind].path && (*kind == NAMESPACE_MOUNT || *kind == NAMESPACE_PID))
			return arena_printf(arena, "another container's %s namespace", name);
	}
	return spec->monotonic_offset.set || spec->boottime_offset.set ? "clock offsets (linux.timeOffsets)" : NULL;
}

static const char *file_obstacle(struct arena *arena, const struct spec *spec)
{
	FOR_EACH(device, spec->devices)
		if (!plan_is_default_device(device->path))
			return arena_printf(arena, "the device %.256s", device->path);
	FOR_EACH(mount, spec->mounts)
		if (streq(mount->destination, "/") || (mount->bind && streq(mount->destination, "/dev")))
			return arena_printf(arena, "this mount at %s", mount->destination);
	return spec->root_propagation & MS_SHARED ? "shared mounts (linux.rootfsPropagation)" : NULL;
}

static const char *obstacle(struct arena *arena, const struct plan *plan)
{
	const struct spec *spec = &plan->spec;
	if (spec->net_devices.count > 0)
		return "network devices of the host's (linux.netDevices)";
	if (spec->seccomp && spec->seccomp->listener_path)
		return "a seccomp agent (linux.seccomp.listenerPath)";
	if (spec->hooks[HOOK_START_CONTAINER].count > 0)
		return "a startContainer hook, which would run the image's program on the host's kernel";
	if (spec->personality.set && spec->personality.value != PER_LINUX)
		return "another personality (linux.personality)";
	if (pairs_find(spec->resources.unified, "memory.max") || pairs_find(spec->resources.unified, "pids.max"))
		return "memory.max or pids.max in linux.resources.unified";
	if (plan->supervision.enabled && plan->profile->supervisor.on_escape == PROFILE_RESPONSE_SNAPSHOT)
		return "the response \"snapshot\" (supervisor.on_escape)";
	if (plan->level == LEVEL_GVISOR && plan->profile->apparmor == PROFILE_APPARMOR_REQUIRED)
		return "a required AppArmor profile, which would keep runsc from mounting";
	/* The other engines follow links by themselves. */
	FOR_EACH(mount, spec->mounts)
		if (plan->level != LEVEL_VM &&
		    ((mount->attributes.set | mount->recursive_attributes.set) & MOUNT_ATTR_NOSYMFOLLOW))
			return arena_printf(arena, "the option nosymfollow at %.256s", mount->destination);
	const char *what = namespace_obstacle(arena, spec);
	return what ? what : file_obstacle(arena, spec);
}

static struct optional_u64 amount(struct optional_i64 limit)
{
	return (struct optional_u64){ limit.set && limit.value >= 0, (uint64_t)limit.value };
}

static void raise_by(struct optional_i64 *limit, uint64_t room)
{
	if (amount(*limit).set)
		limit->value = room > (uint64_t)(INT64_MAX - limit->value) ? INT64_MAX : limit->value + (int64_t)room;
}

/* The kernel takes no higher limit, and has no more pids than this. */

static void add_overhead(enum level level, struct spec_resources *resources)
{
	const struct overhead *overhead = &overheads[level];
	struct optional_u64 memory = amount(resources->memory.limit);
	struct optional_u64 pids = amount(resources->pids_limit);
	if (memory.set) {
		raise_by(&resources->memory.limit, overhead->memory(memory.value));
		raise_by(&resources->memory.swap, overhead->memory(memory.value));
	}
	if (pids.set && pids.value < PIDS_MAX) {
		uint64_t total = pids.value + overhead->pids(pids.value);
		resources->pids_limit.value = total < PIDS_MAX ? (int64_t)total : PIDS_MAX;
	}
}

static void go_without(const struct planner *planner, const char *what)
{
	*LIST_PUSH(planner->arena, planner->plan->unenforced) = what;
}

/* runsc has to mount, which Landlock and every container's label forbid, and gVisor has none of the three. */
static void plan_gvisor(const struct planner *planner)
{
	struct plan *plan = planner->plan;
	const struct spec_process *process = plan->process ? &plan->process->spec : NULL;
	plan->shipped_apparmor = false;
	plan->landlock = (struct landlock_plan){ 0 };
	if (process && process->apparmor_profile && !streq(process->apparmor_profile, "unconfined"))
		go_without(planner, "apparmor");
	if (process && process->selinux_label)
		go_without(planner, "selinux");
	/* gVisor does not tell a denied call's arguments. See monitor/gvisor_watch.h for when they are seen. */
	if (plan->seccomp.notify && process &&
	    !level_gvisor_denies_escapes(process->capabilities->bounding | process->capabilities->permitted))
		go_without(planner, "denials");
}

int plan_level(const struct planner *planner)
{
	struct plan *plan = planner->plan;
	if (plan->level == LEVEL_CONTAINER)
		return 0;
	const char *what = obstacle(planner->arena, plan);
	if (what)
		return refuse(plan->level, what, planner->err);
	if (!level_has_guest(plan->level))
		return 0;

	struct spec_resources *resources = &plan->cgroup.resources;
	plan->guest = (struct guest_plan){ amount(resources->memory.limit), amount(resources->pids_limit) };
	add_overhead(plan->level, resources);
	if (plan->level == LEVEL_GVISOR)
		plan_gvisor(planner);
	return 0;
}

static bool changes(struct optional_i64 request, struct optional_u64 planned)
{
	struct optional_u64 wanted = amount(request);
	return request.set && (wanted.set != planned.set || (wanted.set && wanted.value != planned.value));
}

int plan_level_update(const struct plan *plan, struct spec_resources *resources, struct error *err)
{
	if (!level_has_guest(plan->level))
		return 0;
	bool of_memory = plan->level == LEVEL_VM && changes(resources->memory.limit, plan->guest.memory);
	if (of_memory || changes(resources->pids_limit, plan->guest.pids))
		return error_set(err, ENOTSUP, "level %s fixes the limit on %s at the start; make a new container",
		                 level_name(plan->level), of_memory ? "memory" : "pids");
	if (pairs_find(resources->unified, "memory.max") || pairs_find(resources->unified, "pids.max"))
		return refuse(plan->level, "memory.max or pids.max in linux.resources.unified", err);
	if (resources->memory.swap.set && !resources->memory.limit.set)
		return error_set(err, EINVAL, "at level %s, give the memory limit with that on swap",
		                 level_name(plan->level));
	add_overhead(plan->level, resources);
	return 0;
}

struct guest_plan plan_level_overhead(const struct plan *plan)
{
	const struct spec_resources *resources = &plan->cgroup.resources;
	struct guest_plan overhead = plan->guest;
	overhead.memory.value = (uint64_t)resources->memory.limit.value - plan->guest.memory.value;
	overhead.pids.value = (uint64_t)resources->pids_limit.value - plan->guest.pids.value;
	return overhead;
}
