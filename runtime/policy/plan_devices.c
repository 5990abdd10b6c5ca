/* The device nodes that a container gets, and the rules of its device filter. */
#include <inttypes.h>
#include <sys/stat.h>

#include "policy/planner.h"

#define ANY (-1)
#define TUN_MAJOR 10
#define TUN_MINOR 200

static const struct standard_device {
	const char *path; /* NULL: usable, but no node is made for it */
	int64_t major;
	int64_t minor;
} standard_devices[] = {
	{ "/dev/null", 1, 3 },    { "/dev/zero", 1, 5 }, { "/dev/full", 1, 7 }, { "/dev/random", 1, 8 },
	{ "/dev/urandom", 1, 9 }, { "/dev/tty", 5, 0 },  { NULL, 5, 2 }, /* /dev/ptmx is a link into the container's own
	                                                                    devpts */
	{ NULL, 136, ANY },                                              /* and these are its terminals */
};

bool plan_is_default_device(const char *path)
{
	FOR_EACH_IN_TABLE(device, standard_devices)
		if (device->path && streq(device->path, path))
			return true;
	return false;
}

const char *plan_device_name(struct arena *arena, const struct device_rule *rule)
{
	const char *major = rule->major == ANY ? "*" : arena_printf(arena, "%" PRId64, rule->major);
	const char *minor = rule->minor == ANY ? "*" : arena_printf(arena, "%" PRId64, rule->minor);
	return arena_printf(arena, "%c %s:%s", rule->type, major, minor);
}

static bool is_permitted(const struct planner *planner, struct device_rule rule)
{
	struct profile_set permitted = planner->profile->permit.devices;
	if (permitted.all)
		return true;
	FOR_EACH_IN_TABLE(device, standard_devices)
		if (rule.type == 'c' && rule.major == device->major &&
		    (device->minor == ANY || rule.minor == device->minor))
			return true;
	if (profile_set_has(permitted, plan_device_name(planner->arena, &rule)))
		return true;
	rule.minor = ANY;
	return profile_set_has(permitted, plan_device_name(planner->arena, &rule));
}

/* Docker and containerd allow the host's console and tun without being asked, and make a node for neither. */
static bool is_engine_default(const struct device_rule *rule)
{
	return rule->type == 'c' &&
	       ((rule->major == 5 && rule->minor == 1) || (rule->major == TUN_MAJOR && rule->minor == TUN_MINOR));
}

static int plan_rules(const struct planner *planner)
{
	struct arena *arena = planner->arena;
	struct device_rules rules = { 0 };
	*LIST_PUSH(arena, rules) = (struct device_rule){ false, 'a', ANY, ANY, DEVICE_ANY_ACCESS };

	FOR_EACH(rule, planner->plan->spec.resources.devices) {
		/* On cgroup v1 a rule of type "a" opens everything, whatever access it names. */
		bool only_mknod = rule->access == DEVICE_MKNOD && rule->type != 'a';
		if (!rule->allow || only_mknod || is_permitted(planner, *rule))
			*LIST_PUSH(arena, rules) = *rule;
		else if (rule->major == ANY)
			return planner_refuse(planner->profile, planner->err, "permit.devices",
			                      "a rule that allows all devices (%s)", plan_device_name(arena, rule));
		else if (!is_engine_default(rule))
			return planner_refuse(planner->profile, planner->err, "permit.devices", "the host device %s",
			                      plan_device_name(arena, rule));
	}

	/* Making a node is harmless while opening it is denied, and package managers do make them. */
	*LIST_PUSH(arena, rules) = (struct device_rule){ true, 'c', ANY, ANY, DEVICE_MKNOD };
	*LIST_PUSH(arena, rules) = (struct device_rule){ true, 'b', ANY, ANY, DEVICE_MKNOD };
	FOR_EACH_IN_TABLE(device, standard_devices)
		*LIST_PUSH(arena, rules) =
			(struct device_rule){ true, 'c', device->major, device->minor, DEVICE_ANY_ACCESS };
	/* runc allows it unasked, and a VPN in a pod, which can name no device, relies on that. */
	if (planner->profile->permit.devices.all)
		*LIST_PUSH(arena, rules) = (struct device_rule){ true, 'c', TUN_MAJOR, TUN_MINOR, DEVICE_ANY_ACCESS };
	planner->plan->cgroup.resources.devices = rules;
	return 0;
}

static bool has_node(struct spec_devices devices, const char *path)
{
	FOR_EACH(device, devices)
		if (streq(device->path, path))
			return true;
	return false;
}

static bool dev_is_bound(const struct spec *spec)
{
	bool bound = false;
	FOR_EACH(mount, spec->mounts)
		if (streq(mount->destination, "/dev") && !mount->remount)
			bound = mount->bind;
	return bound;
}

static int plan_nodes(const struct planner *planner)
{
	struct spec *spec = &planner->plan->spec;
	struct spec_devices nodes = { 0 };
	FOR_EACH_IN_TABLE(device, standard_devices)
		if (device->path && !has_node(spec->devices, device->path))
			*LIST_PUSH(planner->arena, nodes) = (struct spec_device){
				device->path, S_IFCHR, (uint32_t)device->major, (uint32_t)device->minor, .mode = 0666,
			};

	FOR_EACH(device, spec->devices) {
		struct device_rule rule = { true, device->type == S_IFBLK ? 'b' : 'c', device->major, device->minor,
			                    0 };
		if (streq(device->path, "/dev/ptmx"))
			continue;
		if (device->type != S_IFIFO && !is_permitted(planner, rule))
			return planner_refuse(planner->profile, planner->err, "permit.devices",
			                      "the host device %.256s (%s)", device->path,
			                      plan_device_name(planner->arena, &rule));
		*LIST_PUSH(planner->arena, nodes) = *device;
	}
	/* A /dev that is bound from the host is not ours to fill. */
	spec->devices = dev_is_bound(spec) ? (struct spec_devices){ 0 } : nodes;
	return 0;
}

int plan_devices(const struct planner *planner)
{
	planner->plan->bind_devices = planner_in_user_namespace(planner);
	TRY(plan_nodes(planner));
	return plan_rules(planner);
}
