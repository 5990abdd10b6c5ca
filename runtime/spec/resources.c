#include "spec/resources.h"

#include <inttypes.h>
#include <limits.h>
#include <net/if.h>

#include "spec/readers.h"

#define SWAPPINESS_MAX 100
/* The first minor version of the runtime-spec in which a pids limit of 0 is a limit. */
#define PIDS_ZERO_SINCE 3

/* 0 is not given, and -1 is unlimited. */
static int read_limit(const struct cursor *at, void *out)
{
	struct optional_i64 *limit = out;
	TRY(decode_signed(at, -1, INT64_MAX, &limit->value));
	limit->set = limit->value != 0;
	return 0;
}

/* Engines write any negative number for no limit. */
static int read_count(const struct cursor *at, void *out)
{
	struct optional_i64 *count = out;
	TRY(decode_optional_i64(at, count));
	count->value = count->value < 0 ? -1 : count->value;
	return 0;
}

static int read_quota(const struct cursor *at, void *out)
{
	struct optional_i64 *quota = out;
	TRY(read_count(at, quota));
	quota->set = quota->value != 0;
	return 0;
}

static int read_nonzero_up_to(const struct cursor *at, uint64_t max, struct optional_u64 *out)
{
	TRY(decode_unsigned(at, max, &out->value));
	out->set = out->value != 0;
	return 0;
}

static int read_nonzero(const struct cursor *at, void *out)
{
	return read_nonzero_up_to(at, UINT64_MAX, out);
}

static int read_weight(const struct cursor *at, void *out)
{
	return read_nonzero_up_to(at, UINT16_MAX, out);
}

static int read_optional_u32(const struct cursor *at, void *out)
{
	struct optional_u64 *number = out;
	number->set = true;
	return decode_unsigned(at, UINT32_MAX, &number->value);
}

static int read_rule_type(const struct cursor *at, void *out)
{
	const char *type;
	TRY(decode_string(at, &type));
	if (type && (type[1] || !strchr("abc", type[0])))
		return decode_mismatch(at, "a, b or c");
	if (type)
		*(char *)out = type[0];
	return 0;
}

static int read_rule_number(const struct cursor *at, void *out)
{
	return decode_signed(at, -1, UINT32_MAX, out);
}

static int read_rule_access(const struct cursor *at, void *out)
{
	const char *letters;
	TRY(decode_text(at, &letters));
	bool known = !letters[strspn(letters, "rwm")];
	if (!known && ((struct device_rule *)out)->allow)
		return decode_mismatch(at, "some of the letters r, w and m");
	/* runc passes over other letters. In a rule that denies, we take them for all. */
	letters = known ? letters : "rwm";
	((struct device_rule *)out)->access = (strchr(letters, 'r') ? DEVICE_READ : 0U) |
	                                      (strchr(letters, 'w') ? DEVICE_WRITE : 0U) |
	                                      (strchr(letters, 'm') ? DEVICE_MKNOD : 0U);
	return 0;
}

static int read_device_rule(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD("allow", struct device_rule, allow) },
		{ FIELD_READ("type", struct device_rule, type, read_rule_type) },
		{ FIELD_READ("major", struct device_rule, major, read_rule_number) },
		{ FIELD_READ("minor", struct device_rule, minor, read_rule_number) },
		{ .key = "access", .read = read_rule_access },
		{ 0 },
	};
	struct device_rule *rule = out;
	*rule = (struct device_rule){ .type = 'a', .major = -1, .minor = -1 };
	TRY(decode_object(at, fields, rule));
	/* The spec does not say what no access means. To deny everything is safe; to allow everything is a guess. */
	if (rule->access == 0 && rule->allow)
		return decode_fail(at, "a rule that allows needs an access, such as \"rwm\"");
	rule->access = rule->access != 0 ? rule->access : DEVICE_ANY_ACCESS;
	return 0;
}

static int read_swappiness(const struct cursor *at, void *out)
{
	struct optional_u64 *swappiness = out;
	/* Docker's "not given" is -1, cast to an unsigned number. */
	if (at->json->type == JSON_NUMBER && streq(at->json->text, "18446744073709551615"))
		return 0;
	swappiness->set = true;
	return decode_unsigned(at, SWAPPINESS_MAX, &swappiness->value);
}

static const struct field memory_fields[] = {
	{ FIELD_READ("limit", struct spec_memory, limit, read_limit) },
	{ FIELD_READ("reservation", struct spec_memory, reservation, read_limit) },
	{ FIELD_READ("swap", struct spec_memory, swap, read_limit) },
	{ FIELD_READ("kernel", struct spec_memory, kernel, read_limit) },
	{ FIELD_READ("kernelTCP", struct spec_memory, kernel_tcp, read_limit) },
	{ FIELD_READ("swappiness", struct spec_memory, swappiness, read_swappiness) },
	{ FIELD("disableOOMKiller", struct spec_memory, disable_oom_killer) },
	{ FIELD("useHierarchy", struct spec_memory, use_hierarchy) },
	{ FIELD("checkBeforeUpdate", struct spec_memory, check_before_update) },
	{ 0 },
};

static int check_memory(const struct cursor *at, void *out)
{
	const struct spec_memory *memory = out;
	if (memory->swap.value > 0 && memory->swap.value < memory->limit.value)
		return decode_fail(at,
		                   "swap counts memory plus swap, so %" PRId64 " cannot be below the limit of %" PRId64,
		                   memory->swap.value, memory->limit.value);
	return 0;
}

static const struct field cpu_fields[] = {
	{ FIELD_READ("shares", struct spec_cpu, shares, read_nonzero) },
	{ FIELD_READ("quota", struct spec_cpu, quota, read_quota) },
	{ FIELD("burst", struct spec_cpu, burst) },
	{ FIELD_READ("period", struct spec_cpu, period, read_nonzero) },
	{ FIELD_READ("realtimeRuntime", struct spec_cpu, realtime_runtime, read_quota) },
	{ FIELD_READ("realtimePeriod", struct spec_cpu, realtime_period, read_nonzero) },
	{ FIELD_READ("cpus", struct spec_cpu, cpus, spec_read_name) },
	{ FIELD_READ("mems", struct spec_cpu, mems, spec_read_name) },
	{ FIELD("idle", struct spec_cpu, idle) },
	{ 0 },
};

static const struct field pids_fields[] = {
	{ FIELD_READ("limit", struct spec_resources, pids_limit, read_count) },
	{ 0 },
};

static const struct field weight_device_fields[] = {
	{ FIELD("major", struct spec_weight_device, major) },
	{ FIELD("minor", struct spec_weight_device, minor) },
	{ FIELD_READ("weight", struct spec_weight_device, weight, read_weight) },
	{ FIELD_READ("leafWeight", struct spec_weight_device, leaf_weight, read_weight) },
	{ 0 },
};

static const struct field throttle_fields[] = {
	{ FIELD("major", struct spec_throttle_device, major) },
	{ FIELD("minor", struct spec_throttle_device, minor) },
	{ FIELD("rate", struct spec_throttle_device, rate) },
	{ 0 },
};

#define THROTTLE(name, kind) FIELD_LIST(name, struct spec_block_io, throttles[kind]), .fields = throttle_fields

static const struct field block_io_fields[] = {
	{ FIELD_READ("weight", struct spec_block_io, weight, read_weight) },
	{ FIELD_READ("leafWeight", struct spec_block_io, leaf_weight, read_weight) },
	{ FIELD_LIST("weightDevice", struct spec_block_io, weight_devices), .fields = weight_device_fields },
	{ THROTTLE("throttleReadBpsDevice", THROTTLE_READ_BPS) },
	{ THROTTLE("throttleWriteBpsDevice", THROTTLE_WRITE_BPS) },
	{ THROTTLE("throttleReadIOPSDevice", THROTTLE_READ_IOPS) },
	{ THROTTLE("throttleWriteIOPSDevice", THROTTLE_WRITE_IOPS) },
	{ 0 },
};

/* It becomes part of a file's name. */
static int read_page_size(const struct cursor *at, void *out)
{
	const char **size = out;
	TRY(decode_text(at, size));
	size_t digits = strspn(*size, "0123456789");
	const char *unit = *size + digits;
	if (digits == 0 || digits > 10 || !(streq(unit, "KB") || streq(unit, "MB") || streq(unit, "GB")))
		return decode_mismatch(at, "a size such as 64KB, 2MB or 1GB");
	return 0;
}

static const struct field hugepage_fields[] = {
	{ FIELD_READ("pageSize", struct spec_hugepage_limit, page_size, read_page_size), .required = true },
	{ FIELD("limit", struct spec_hugepage_limit, limit) },
	{ 0 },
};

/* It becomes the first word of a line in a control file. */
static int check_device_name(const struct cursor *at, const char *name, size_t max)
{
	if (!*name || strlen(name) > max || strpbrk(name, " \t\n\v\f\r"))
		return decode_fail(at, "a device's name has 1 to %zu bytes and no space, got \"%.64s\"", max, name);
	return 0;
}

static int read_interface(const struct cursor *at, void *out)
{
	const char **name = out;
	TRY(decode_text(at, name));
	return check_device_name(at, *name, IFNAMSIZ - 1);
}

static const struct field priority_fields[] = {
	{ FIELD_READ("name", struct spec_network_priority, name, read_interface), .required = true },
	{ FIELD("priority", struct spec_network_priority, priority) },
	{ 0 },
};

static int read_class_id(const struct cursor *at, void *out)
{
	return read_nonzero_up_to(at, UINT32_MAX, out);
}

static const struct field network_fields[] = {
	{ FIELD_READ("classID", struct spec_resources, network_class_id, read_class_id) },
	{ FIELD_LIST("priorities", struct spec_resources, network_priorities), .fields = priority_fields },
	{ 0 },
};

static int read_rdma_limit(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD_READ("hcaHandles", struct spec_rdma_limit, hca_handles, read_optional_u32) },
		{ FIELD_READ("hcaObjects", struct spec_rdma_limit, hca_objects, read_optional_u32) },
		{ 0 },
	};
	struct spec_rdma_limit *limit = out;
	limit->device = at->key;
	TRY(check_device_name(at, limit->device, NAME_MAX));
	return decode_object(at, fields, limit);
}

static int read_rdma(const struct cursor *at, void *out)
{
	return decode_map(at, read_rdma_limit, out, sizeof(struct spec_rdma_limit));
}

static int read_unified_file(const struct cursor *at, void *out)
{
	const char *dot = strchr(at->key, '.');
	if (!dot || dot == at->key || !dot[1] || strchr(at->key, '/') || strlen(at->key) > NAME_MAX)
		return decode_fail(at, "the key must be a file name of the form controller.name, such as memory.high");
	return spec_read_pair(at, out);
}

static int read_unified(const struct cursor *at, void *out)
{
	return decode_map(at, read_unified_file, out, sizeof(struct pair));
}

static const struct field resources_fields[] = {
	{ FIELD_LIST("devices", struct spec_resources, devices), .read = read_device_rule },
	{ FIELD_READ("memory", struct spec_resources, memory, check_memory), .fields = memory_fields },
	{ FIELD_AT("cpu", struct spec_resources, cpu), .fields = cpu_fields },
	{ .key = "pids", .fields = pids_fields },
	{ FIELD_AT("blockIO", struct spec_resources, block_io), .fields = block_io_fields },
	{ FIELD_LIST("hugepageLimits", struct spec_resources, hugepage_limits), .fields = hugepage_fields },
	{ .key = "network", .fields = network_fields },
	{ FIELD_READ("rdma", struct spec_resources, rdma, read_rdma) },
	{ FIELD_READ("unified", struct spec_resources, unified, read_unified) },
	{ 0 },
};

int spec_read_resources(const struct cursor *at, void *out)
{
	return decode_object(at, resources_fields, out);
}

void spec_date_resources(struct spec_resources *resources, const char *version)
{
	if (resources->pids_limit.value == 0 && spec_minor_version(version) < PIDS_ZERO_SINCE)
		resources->pids_limit.set = false;
}

int spec_parse_resources(struct arena *arena, struct bytes text, const char *version, struct spec_resources *out,
                         struct error *err)
{
	struct cursor top;
	struct spec_resources resources = { 0 };
	TRY(spec_open_document(arena, text, &top, err));
	TRY(spec_read_resources(&top, &resources));
	spec_date_resources(&resources, version);
	*out = resources;
	return 0;
}
