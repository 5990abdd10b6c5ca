/* A config's "linux" section, but for the parts that have a file of their own. */
#include <limits.h>
#include <linux/mempolicy.h>
#include <net/if.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/stat.h>

#include "base/path.h"
#include "spec/readers.h"

/* What the kernel's dev_t has room for. */
#define DEVICE_MAJOR_MAX 0xfff
#define DEVICE_MINOR_MAX 0xfffff
#define NANOSECONDS_MAX 999999999
/* MPOL_WEIGHTED_INTERLEAVE, of Linux 6.9. An enumerator, so #ifndef cannot tell whether the headers have it. */
#define POLICY_WEIGHTED_INTERLEAVE 6

const struct namespace_info namespace_info[NAMESPACE_KINDS] = {
	[NAMESPACE_USER] = { "user", "user", CLONE_NEWUSER },
	[NAMESPACE_MOUNT] = { "mount", "mnt", CLONE_NEWNS },
	[NAMESPACE_PID] = { "pid", "pid", CLONE_NEWPID },
	[NAMESPACE_NETWORK] = { "network", "net", CLONE_NEWNET },
	[NAMESPACE_IPC] = { "ipc", "ipc", CLONE_NEWIPC },
	[NAMESPACE_UTS] = { "uts", "uts", CLONE_NEWUTS },
	[NAMESPACE_CGROUP] = { "cgroup", "cgroup", CLONE_NEWCGROUP },
	[NAMESPACE_TIME] = { "time", "time", CLONE_NEWTIME },
};

struct namespace_entry {
	uint32_t kind;
	const char *path;
};

static int read_namespace_kind(const struct cursor *at, void *out)
{
	struct choice kinds[NAMESPACE_KINDS + 1] = { 0 };
	for (uint32_t kind = 0; kind < NAMESPACE_KINDS; kind++)
		kinds[kind] = (struct choice){ namespace_info[kind].name, kind };
	return decode_choice(at, kinds, out);
}

static int read_namespace_path(const struct cursor *at, void *out)
{
	const char **path = out;
	TRY(decode_string(at, path));
	return *path ? spec_read_absolute_path(at, path) : 0;
}

static int read_namespace(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD_READ("type", struct namespace_entry, kind, read_namespace_kind), .required = true },
		{ FIELD_READ("path", struct namespace_entry, path, read_namespace_path) },
		{ 0 },
	};
	struct spec_namespace *namespaces = out;
	struct namespace_entry entry = { 0 };
	TRY(decode_object(at, fields, &entry));
	if (namespaces[entry.kind].listed)
		return decode_fail(at, "the %s namespace is listed twice", namespace_info[entry.kind].name);
	namespaces[entry.kind] = (struct spec_namespace){ .listed = true, .path = entry.path };
	return 0;
}

static int read_namespaces(const struct cursor *at, void *out)
{
	return decode_each(at, read_namespace, out);
}

static int read_path_in_root(const struct cursor *at, void *out)
{
	const char **path = out;
	TRY(spec_read_absolute_path(at, path));
	*path = path_clean(at->arena, *path);
	return 0;
}

static int read_device_type(const struct cursor *at, void *out)
{
	static const struct choice types[] = {
		{ "c", S_IFCHR }, { "b", S_IFBLK }, { "u", S_IFCHR }, { "p", S_IFIFO }, { 0 },
	};
	return decode_choice(at, types, out);
}

static int read_device(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD_READ("path", struct spec_device, path, read_path_in_root), .required = true },
		{ FIELD_READ("type", struct spec_device, type, read_device_type), .required = true },
		{ FIELD("major", struct spec_device, major) },
		{ FIELD("minor", struct spec_device, minor) },
		{ FIELD("fileMode", struct spec_device, mode) },
		{ FIELD_READ("uid", struct spec_device, uid, decode_id) },
		{ FIELD_READ("gid", struct spec_device, gid, decode_id) },
		{ 0 },
	};
	struct spec_device *device = out;
	device->mode = 0666;
	TRY(decode_object(at, fields, device));
	/* Engines pass on the whole mode of the host's node, with the kernel's type bits or with Go's. */
	device->mode &= ACCESSPERMS;
	if (device->major > DEVICE_MAJOR_MAX || device->minor > DEVICE_MINOR_MAX)
		return decode_fail(at, "%u:%u is beyond the highest device number, %d:%d", device->major, device->minor,
		                   DEVICE_MAJOR_MAX, DEVICE_MINOR_MAX);
	return streq(device->path, "/") ? decode_fail(at, "the root cannot be a device") : 0;
}

static int check_interface_name(const struct cursor *at, const char *name)
{
	size_t size = strlen(name);
	if (size > 0 && size < IFNAMSIZ && !strpbrk(name, "/: \t\n\v\f\r") && !streq(name, ".") && !streq(name, ".."))
		return 0;
	return decode_fail(at, "invalid network device name \"%.64s\"; use 1 to %d bytes, and no slash, colon or space",
	                   name, IFNAMSIZ - 1);
}

static int read_net_device(const struct cursor *at, void *out)
{
	static const struct field fields[] = { { FIELD("name", struct pair, value) }, { 0 } };
	struct pair *names = out;
	if (at->json->type != JSON_NULL)
		TRY(decode_object(at, fields, names));
	names->key = at->key;
	names->value = names->value ? names->value : names->key;
	TRY(check_interface_name(at, names->key));
	return check_interface_name(at, names->value);
}

static int read_net_devices(const struct cursor *at, void *out)
{
	return decode_map(at, read_net_device, out, sizeof(struct pair));
}

static int read_root_propagation(const struct cursor *at, void *out)
{
	const char *name;
	uint32_t flags = 0;
	TRY(decode_string(at, &name));
	if (name)
		TRY(decode_choice(at, spec_propagations, &flags));
	*(unsigned long *)out = flags;
	return 0;
}

static int read_clos_id(const struct cursor *at, void *out)
{
	const char **id = out;
	TRY(decode_bounded(at, NAME_MAX, id));
	if (*id && !streq(*id, "/") && (strpbrk(*id, "/\n") || streq(*id, ".") || streq(*id, "..")))
		return decode_mismatch(at, "the name of one folder, or \"/\"");
	return 0;
}

static int read_schema_line(const struct cursor *at, void *out)
{
	const char **line = out;
	TRY(decode_text(at, line));
	return strchr(*line, '\n') ? decode_fail(at, "must be one line") : 0;
}

static int read_bandwidth_schema(const struct cursor *at, void *out)
{
	const char **schema = out;
	TRY(decode_string(at, schema));
	if (*schema && (!starts_with(*schema, "MB:") || strchr(*schema, '\n')))
		return decode_mismatch(at, "one line that starts with MB:");
	return 0;
}

static const struct field intel_rdt_fields[] = {
	{ FIELD_READ("closID", struct spec_intel_rdt, clos_id, read_clos_id) },
	{ FIELD("l3CacheSchema", struct spec_intel_rdt, l3_cache_schema) },
	{ FIELD_READ("memBwSchema", struct spec_intel_rdt, memory_bandwidth_schema, read_bandwidth_schema) },
	{ FIELD_LIST("schemata", struct spec_intel_rdt, schemata), .read = read_schema_line },
	{ FIELD("enableMonitoring", struct spec_intel_rdt, enable_monitoring) },
	{ 0 },
};

const struct choice spec_memory_policy_modes[] = {
	{ "MPOL_BIND", MPOL_BIND },
	{ "MPOL_DEFAULT", MPOL_DEFAULT },
	{ "MPOL_INTERLEAVE", MPOL_INTERLEAVE },
	{ "MPOL_LOCAL", MPOL_LOCAL },
	{ "MPOL_PREFERRED", MPOL_PREFERRED },
	{ "MPOL_PREFERRED_MANY", MPOL_PREFERRED_MANY },
	{ "MPOL_WEIGHTED_INTERLEAVE", POLICY_WEIGHTED_INTERLEAVE },
	{ 0 },
};

const struct choice spec_memory_policy_flags[] = {
	{ "MPOL_F_NUMA_BALANCING", MPOL_F_NUMA_BALANCING },
	{ "MPOL_F_RELATIVE_NODES", MPOL_F_RELATIVE_NODES },
	{ "MPOL_F_STATIC_NODES", MPOL_F_STATIC_NODES },
	{ 0 },
};

struct policy_entry {
	const char *mode;
	const char *nodes;
	struct strings flags;
};

static int check_memory_policy(const struct cursor *at, uint32_t mode, uint32_t flags, size_t nodes)
{
	bool nodeless = mode == MPOL_DEFAULT || mode == MPOL_LOCAL;
	if (nodeless && nodes > 0)
		return decode_fail(at, "this mode requires 0 nodes but got %zu", nodes);
	if (!nodeless && mode != MPOL_PREFERRED && nodes == 0)
		return decode_fail(at, "this mode requires at least one node");
	if (flags & MPOL_F_RELATIVE_NODES && flags & MPOL_F_STATIC_NODES)
		return decode_fail(at, "MPOL_F_RELATIVE_NODES and MPOL_F_STATIC_NODES exclude each other");
	return 0;
}

static int read_memory_policy(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD_READ("mode", struct policy_entry, mode, decode_text) },
		{ FIELD_READ("nodes", struct policy_entry, nodes, decode_text) },
		{ FIELD("flags", struct policy_entry, flags) },
		{ 0 },
	};
	struct spec_memory_policy *policy = out;
	struct policy_entry entry = { .mode = "", .nodes = "" };
	TRY(decode_object(at, fields, &entry));

	const struct choice *mode = choice_find(spec_memory_policy_modes, entry.mode);
	if (!mode)
		return decode_fail(at, "invalid memory policy mode \"%.64s\"; `runberm features` lists them",
		                   entry.mode);
	uint32_t flags = 0;
	FOR_EACH(name, entry.flags) {
		const struct choice *flag = choice_find(spec_memory_policy_flags, *name);
		if (!flag)
			return decode_fail(at, "invalid memory policy flag \"%.64s\"; `runberm features` lists them",
			                   *name);
		flags |= flag->value;
	}
	if (number_parse_bitmap(entry.nodes, &policy->nodes, at->err) < 0)
		return decode_fail(at, "invalid memory policy nodes: %s", at->err->message);
	policy->mode = (int)(mode->value | flags);
	return check_memory_policy(at, mode->value, flags, bitmap_count(&policy->nodes));
}

static int read_personality_domain(const struct cursor *at, void *out)
{
	static const struct choice domains[] = { { "LINUX", PER_LINUX }, { "LINUX32", PER_LINUX32 }, { 0 } };
	uint32_t domain;
	TRY(decode_choice(at, domains, &domain));
	*(struct optional_u64 *)out = (struct optional_u64){ true, domain };
	return 0;
}

static int refuse_personality_flags(const struct cursor *at, void *out)
{
	(void)out;
	struct strings flags;
	TRY(decode_strings(at, &flags));
	return flags.count > 0 ? decode_fail(at, "the runtime-spec defines none; leave the list empty") : 0;
}

static const struct field personality_fields[] = {
	{ FIELD_READ("domain", struct spec, personality, read_personality_domain), .required = true },
	{ .key = "flags", .read = refuse_personality_flags },
	{ 0 },
};

static int read_time_offset(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD("secs", struct spec_time_offset, seconds) },
		{ FIELD("nanosecs", struct spec_time_offset, nanoseconds) },
		{ 0 },
	};
	struct spec_time_offset *offset = out;
	TRY(decode_object(at, fields, offset));
	offset->set = true;
	return offset->nanoseconds > NANOSECONDS_MAX ? decode_fail(at, "nanosecs must be below one second") : 0;
}

static int read_time_offsets(const struct cursor *at, void *out)
{
	static const struct field clocks[] = {
		{ FIELD_READ("monotonic", struct spec, monotonic_offset, read_time_offset) },
		{ FIELD_READ("boottime", struct spec, boottime_offset, read_time_offset) },
		{ 0 },
	};
	TRY(decode_object(at, clocks, out));
	/* These keys are data, not fields: to ignore one would leave a clock as it is. */
	FOR_EACH(clock, at->json->children)
		if (!streq(clock->key, clocks[0].key) && !streq(clock->key, clocks[1].key))
			return decode_fail(at, "unknown clock \"%.64s\"; use monotonic or boottime", clock->key);
	return 0;
}

static const struct field linux_fields[] = {
	{ FIELD_READ("namespaces", struct spec, namespaces, read_namespaces) },
	{ FIELD_READ("uidMappings", struct spec, uid_maps, spec_read_id_maps) },
	{ FIELD_READ("gidMappings", struct spec, gid_maps, spec_read_id_maps) },
	{ FIELD_READ("sysctl", struct spec, sysctls, spec_read_sysctls) },
	{ FIELD_READ("resources", struct spec, resources, spec_read_resources) },
	{ FIELD_READ("cgroupsPath", struct spec, cgroups_path, spec_read_path) },
	{ FIELD_LIST("devices", struct spec, devices), .read = read_device },
	{ FIELD_READ("netDevices", struct spec, net_devices, read_net_devices) },
	{ FIELD_READ("seccomp", struct spec, seccomp, spec_read_seccomp) },
	{ FIELD_READ("rootfsPropagation", struct spec, root_propagation, read_root_propagation) },
	{ FIELD_LIST("maskedPaths", struct spec, masked_paths), .read = read_path_in_root },
	{ FIELD_LIST("readonlyPaths", struct spec, readonly_paths), .read = read_path_in_root },
	{ FIELD_READ("mountLabel", struct spec, mount_label, spec_read_name) },
	{ FIELD_POINTER("intelRdt", struct spec, intel_rdt), .fields = intel_rdt_fields },
	{ FIELD_POINTER("memoryPolicy", struct spec, memory_policy), .read = read_memory_policy },
	{ .key = "personality", .fields = personality_fields },
	{ .key = "timeOffsets", .read = read_time_offsets },
	{ 0 },
};

int spec_read_linux(const struct cursor *at, void *out)
{
	return decode_object(at, linux_fields, out);
}
