#include "sandbox/cgroup_settings.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

#define SHARES_MIN 2
#define SHARES_MAX 262144
#define WEIGHT_MAX 10000
#define BLOCK_WEIGHT_MIN 10
#define BLOCK_WEIGHT_MAX 1000
#define SWAPPINESS_MAX 100
#define SERIES_TERMS 48

enum field {
	MEMORY_LIMIT,
	MEMORY_SWAP,
	MEMORY_RESERVATION,
	MEMORY_KERNEL_TCP,
	MEMORY_SWAPPINESS,
	MEMORY_NO_OOM_KILLER,
	CPU_SHARES,
	CPU_IDLE,
	CPU_PERIOD,
	CPU_QUOTA,
	CPU_BURST,
	CPU_REALTIME_PERIOD,
	CPU_REALTIME_RUNTIME,
	CPU_CPUS,
	CPU_MEMS,
	PIDS_LIMIT,
	IO_WEIGHT,
	IO_LEAF_WEIGHT,
	IO_DEVICE_WEIGHT,
	IO_DEVICE_LEAF_WEIGHT,
	IO_READ_BPS,
	IO_WRITE_BPS,
	IO_READ_IOPS,
	IO_WRITE_IOPS,
	NETWORK_CLASS_ID,
	NETWORK_PRIORITIES,
	RDMA,
};

static const struct field_files {
	const char *name;
	const char *file[2]; /* by version; NULL where it has none */
	unsigned flags;
	const char *limit;
} fields[] = {
	[MEMORY_LIMIT] = { "memory.limit", { "memory.limit_in_bytes", "memory.max" }, SETTING_DEPENDENT, "memory" },
	[MEMORY_SWAP] = { "memory.swap", { "memory.memsw.limit_in_bytes", "memory.swap.max" }, SETTING_SWAP, "memory" },
	[MEMORY_RESERVATION] = { "memory.reservation", { "memory.soft_limit_in_bytes", "memory.low" }, 0, NULL },
	[MEMORY_KERNEL_TCP] = { "memory.kernelTCP", { "memory.kmem.tcp.limit_in_bytes", NULL }, 0, NULL },
	[MEMORY_SWAPPINESS] = { "memory.swappiness", { "memory.swappiness", NULL }, 0, NULL },
	[MEMORY_NO_OOM_KILLER] = { "memory.disableOOMKiller", { "memory.oom_control", NULL }, 0, NULL },
	[CPU_SHARES] = { "cpu.shares", { "cpu.shares", "cpu.weight" }, SETTING_DEPENDENT, NULL },
	[CPU_IDLE] = { "cpu.idle", { "cpu.idle", "cpu.idle" }, 0, NULL },
	[CPU_PERIOD] = { "cpu.period", { "cpu.cfs_period_us", "cpu.max" }, SETTING_DEPENDENT, "cpus" },
	[CPU_QUOTA] = { "cpu.quota", { "cpu.cfs_quota_us", "cpu.max" }, SETTING_DEPENDENT, "cpus" },
	[CPU_BURST] = { "cpu.burst", { "cpu.cfs_burst_us", "cpu.max.burst" }, SETTING_DEPENDENT, NULL },
	[CPU_REALTIME_PERIOD] = { "cpu.realtimePeriod", { "cpu.rt_period_us", NULL }, SETTING_DEPENDENT, NULL },
	[CPU_REALTIME_RUNTIME] = { "cpu.realtimeRuntime", { "cpu.rt_runtime_us", NULL }, 0, NULL },
	[CPU_CPUS] = { "cpu.cpus", { "cpuset.cpus", "cpuset.cpus" }, 0, NULL },
	[CPU_MEMS] = { "cpu.mems", { "cpuset.mems", "cpuset.mems" }, 0, NULL },
	[PIDS_LIMIT] = { "pids.limit", { "pids.max", "pids.max" }, 0, "pids" },
	[IO_WEIGHT] = { "blockIO.weight", { "blkio.bfq.weight", "io.bfq.weight" }, 0, NULL },
	[IO_LEAF_WEIGHT] = { "blockIO.leafWeight", { "blkio.leaf_weight", NULL }, 0, NULL },
	[IO_DEVICE_WEIGHT] = { "blockIO.weightDevice", { "blkio.bfq.weight_device", "io.bfq.weight" }, 0, NULL },
	[IO_DEVICE_LEAF_WEIGHT] = { "blockIO.weightDevice.leafWeight", { "blkio.leaf_weight_device", NULL }, 0, NULL },
	[IO_READ_BPS] = { "blockIO.throttleReadBpsDevice", { "blkio.throttle.read_bps_device", "io.max" }, 0, NULL },
	[IO_WRITE_BPS] = { "blockIO.throttleWriteBpsDevice", { "blkio.throttle.write_bps_device", "io.max" }, 0, NULL },
	[IO_READ_IOPS] = { "blockIO.throttleReadIOPSDevice", { "blkio.throttle.read_iops_device", "io.max" }, 0, NULL },
	[IO_WRITE_IOPS] = { "blockIO.throttleWriteIOPSDevice",
	                    { "blkio.throttle.write_iops_device", "io.max" },
	                    0,
	                    NULL },
	[NETWORK_CLASS_ID] = { "network.classID", { "net_cls.classid", NULL }, 0, NULL },
	[NETWORK_PRIORITIES] = { "network.priorities", { "net_prio.ifpriomap", NULL }, 0, NULL },
	[RDMA] = { "rdma", { "rdma.max", "rdma.max" }, 0, NULL },
};

static const struct throttle {
	enum field field;
	const char *key; /* in io.max */
} throttles[THROTTLE_KINDS] = {
	[THROTTLE_READ_BPS] = { IO_READ_BPS, "rbps" },
	[THROTTLE_WRITE_BPS] = { IO_WRITE_BPS, "wbps" },
	[THROTTLE_READ_IOPS] = { IO_READ_IOPS, "riops" },
	[THROTTLE_WRITE_IOPS] = { IO_WRITE_IOPS, "wiops" },
};

struct translation {
	struct arena *arena;
	const struct spec_resources *resources;
	bool v2;
	struct cgroup_settings settings;
};

/* A setting without a file stands for a field that this version lacks; cgroup_translate refuses it. */
static struct cgroup_setting *add_file(struct translation *t, const char *field, const char *file, const char *value)
{
	struct cgroup_setting *setting = LIST_PUSH(t->arena, t->settings);
	*setting = (struct cgroup_setting){ .field = field, .file = file, .value = value };
	if (file)
		setting->controller = arena_copy(t->arena, file, strcspn(file, "."));
	return setting;
}

static struct cgroup_setting *add(struct translation *t, enum field field, const char *value)
{
	const struct field_files *row = &fields[field];
	struct cgroup_setting *setting = add_file(t, row->name, row->file[t->v2], value);
	setting->flags = row->flags;
	setting->limit = row->limit;
	return setting;
}

static const char *number(const struct translation *t, uint64_t value)
{
	return arena_printf(t->arena, "%" PRIu64, value);
}

static const char *number_or_unlimited(const struct translation *t, int64_t value)
{
	return value == -1 && t->v2 ? "max" : arena_printf(t->arena, "%" PRId64, value);
}

static void add_number(struct translation *t, enum field field, struct optional_u64 value)
{
	if (value.set)
		add(t, field, number(t, value.value));
}

static void add_limit(struct translation *t, enum field field, struct optional_i64 value)
{
	if (value.set)
		add(t, field, number_or_unlimited(t, value.value));
}

static int translate_swap(struct translation *t, struct error *err)
{
	struct optional_i64 limit = t->resources->memory.limit;
	struct optional_i64 swap = t->resources->memory.swap;
	bool limited = limit.set && limit.value != -1;

	/* Lifting the memory limit lifts the sum of memory and swap with it. */
	if (swap.set ? swap.value == -1 : limit.set && !limited) {
		add(t, MEMORY_SWAP, number_or_unlimited(t, -1))->flags |= SETTING_OPTIONAL;
		return 0;
	}
	if (!swap.set)
		return 0;
	if (limited && (limit.value < 0 || swap.value < limit.value))
		return error_set(err, EINVAL,
		                 "linux.resources.memory.swap: %" PRId64 " is less than the memory limit of %" PRId64
		                 "; it counts memory and swap together",
		                 swap.value, limit.value);
	if (t->v2 && !limit.set)
		return error_set(
			err, EINVAL,
			"linux.resources.memory.swap: it counts memory and swap together; set memory.limit too");
	add(t, MEMORY_SWAP, number_or_unlimited(t, t->v2 && limited ? swap.value - limit.value : swap.value));
	return 0;
}

/* memory.kernel and memory.useHierarchy have no effect on current kernels: memory.limit covers both. */
static int translate_memory(struct translation *t, struct error *err)
{
	const struct spec_memory *memory = &t->resources->memory;
	/* v1 wants the memory limit to be the lower one. On v2, a lower limit must not first push pages out to swap. */
	if (!t->v2)
		add_limit(t, MEMORY_LIMIT, memory->limit);
	TRY(translate_swap(t, err));
	if (t->v2)
		add_limit(t, MEMORY_LIMIT, memory->limit);
	add_limit(t, MEMORY_RESERVATION, memory->reservation);

	/* v2 counts socket buffers as memory. */
	if (!t->v2)
		add_limit(t, MEMORY_KERNEL_TCP, memory->kernel_tcp);
	/* Engines send -1, as an unsigned number, for the default. */
	if (memory->swappiness.set && memory->swappiness.value != UINT64_MAX) {
		if (memory->swappiness.value > SWAPPINESS_MAX)
			return error_set(err, EINVAL,
			                 "linux.resources.memory.swappiness: expected 0 to %d, got %" PRIu64,
			                 SWAPPINESS_MAX, memory->swappiness.value);
		add_number(t, MEMORY_SWAPPINESS, memory->swappiness);
	}
	if (memory->disable_oom_killer.set && memory->disable_oom_killer.value)
		add(t, MEMORY_NO_OOM_KILLER, "1");
	return 0;
}

/* Two short series, because linking libm would slow every start. `x` is at least 1. */
static double binary_logarithm(double x)
{
	unsigned whole = 0;
	while (x >= 2) {
		x /= 2;
		whole++;
	}
	double ratio = (x - 1) / (x + 1);
	double sum = 0;
	double power = ratio;
	for (unsigned n = 1; n < SERIES_TERMS; n += 2) {
		sum += power / n;
		power *= ratio * ratio;
	}
	return whole + 2 * sum / M_LN2;
}

/* `x` is from 0 to 4. */
static double power_of_ten(double x)
{
	double sum = 1;
	double term = 1;
	for (unsigned n = 1; n < SERIES_TERMS; n++) {
		term *= x * M_LN10 / n;
		sum += term;
	}
	return sum;
}

uint64_t cgroup_weight_from_shares(uint64_t shares)
{
	if (shares <= SHARES_MIN)
		return 1;
	if (shares >= SHARES_MAX)
		return WEIGHT_MAX;
	double bits = binary_logarithm((double)shares);
	double weight = power_of_ten((bits - 1) * (bits + 126) / 612);
	/* Rounded up, but not on account of a rounding error. */
	return (uint64_t)(weight - 1e-9) + 1;
}

static void translate_bandwidth(struct translation *t)
{
	const struct spec_cpu *cpu = &t->resources->cpu;
	const char *quota = number_or_unlimited(t, cpu->quota.set && cpu->quota.value > 0 ? cpu->quota.value : -1);
	if (t->v2 && cpu->period.set) {
		add(t, cpu->quota.set ? CPU_QUOTA : CPU_PERIOD,
		    arena_printf(t->arena, "%s %" PRIu64, quota, cpu->period.value));
	} else {
		add_number(t, CPU_PERIOD, cpu->period);
		if (cpu->quota.set)
			add(t, CPU_QUOTA, quota);
	}
	if (cpu->burst.set)
		add(t, CPU_BURST, number(t, cpu->burst.value))->flags |= cpu->burst.value == 0 ? SETTING_OPTIONAL : 0;
}

static int translate_cpu(struct translation *t, struct error *err)
{
	const struct spec_cpu *cpu = &t->resources->cpu;
	if (cpu->shares.set) {
		uint64_t shares = cpu->shares.value;
		/* The kernel would take another value in silence. */
		if (!t->v2 && (shares < SHARES_MIN || shares > SHARES_MAX))
			return error_set(err, EINVAL, "linux.resources.cpu.shares: expected %d to %d, got %" PRIu64,
			                 SHARES_MIN, SHARES_MAX, shares);
		add(t, CPU_SHARES, number(t, t->v2 ? cgroup_weight_from_shares(shares) : shares));
	}
	if (cpu->idle.set)
		add(t, CPU_IDLE, arena_printf(t->arena, "%" PRId64, cpu->idle.value))->flags |=
			cpu->idle.value == 0 ? SETTING_OPTIONAL : 0;
	translate_bandwidth(t);
	if (cpu->realtime_period.value != 0)
		add_number(t, CPU_REALTIME_PERIOD, cpu->realtime_period);
	if (cpu->realtime_runtime.value != 0)
		add_limit(t, CPU_REALTIME_RUNTIME, cpu->realtime_runtime);
	if (cpu->cpus && *cpu->cpus)
		add(t, CPU_CPUS, cpu->cpus);
	if (cpu->mems && *cpu->mems)
		add(t, CPU_MEMS, cpu->mems);
	return 0;
}

static void translate_pids(struct translation *t)
{
	struct optional_i64 limit = t->resources->pids_limit;
	if (!limit.set)
		return;
	/* With 0 the init itself could not be born in the cgroup; with 1 it cannot fork, which is what 0 asks. */
	if (limit.value < 0)
		add(t, PIDS_LIMIT, "max")->flags |= SETTING_OPTIONAL;
	else
		add(t, PIDS_LIMIT, number(t, limit.value == 0 ? 1 : (uint64_t)limit.value));
}

/* `device` is "" or "MAJOR:MINOR ". Without BFQ, v2 has io.weight, on a scale of its own. */
static void add_weight(struct translation *t, enum field field, const char *device, struct optional_u64 weight)
{
	if (!weight.set)
		return;
	struct cgroup_setting *setting = add(t, field, arena_printf(t->arena, "%s%" PRIu64, device, weight.value));
	if (!t->v2 || weight.value > BLOCK_WEIGHT_MAX)
		return;
	uint64_t above_least = weight.value > BLOCK_WEIGHT_MIN ? weight.value - BLOCK_WEIGHT_MIN : 0;
	setting->fallback_file = "io.weight";
	setting->fallback_value =
		arena_printf(t->arena, "%s%" PRIu64, device,
	                     1 + above_least * (WEIGHT_MAX - 1) / (BLOCK_WEIGHT_MAX - BLOCK_WEIGHT_MIN));
}

static void translate_block_io(struct translation *t)
{
	const struct spec_block_io *io = &t->resources->block_io;
	add_weight(t, IO_WEIGHT, "", io->weight);
	add_weight(t, IO_LEAF_WEIGHT, "", io->leaf_weight);
	FOR_EACH(device, io->weight_devices) {
		const char *name = arena_printf(t->arena, "%u:%u ", device->major, device->minor);
		add_weight(t, IO_DEVICE_WEIGHT, name, device->weight);
		add_weight(t, IO_DEVICE_LEAF_WEIGHT, name, device->leaf_weight);
	}
	for (size_t kind = 0; kind < THROTTLE_KINDS; kind++) {
		FOR_EACH(device, io->throttles[kind]) {
			const char *rate = number(t, device->rate);
			if (t->v2)
				rate = arena_printf(t->arena, "%s=%s", throttles[kind].key,
				                    device->rate ? rate : "max");
			add(t, throttles[kind].field,
			    arena_printf(t->arena, "%u:%u %s", device->major, device->minor, rate));
		}
	}
}

static void translate_hugepages(struct translation *t)
{
	const char *suffix = t->v2 ? "max" : "limit_in_bytes";
	FOR_EACH(limit, t->resources->hugepage_limits) {
		const char *value = number(t, limit->limit);
		add_file(t, "hugepageLimits", arena_printf(t->arena, "hugetlb.%s.%s", limit->page_size, suffix), value);
		/* With reservations limited too, mmap fails, instead of a later touch raising SIGBUS. */
		const char *reserved = arena_printf(t->arena, "hugetlb.%s.rsvd.%s", limit->page_size, suffix);
		add_file(t, "hugepageLimits", reserved, value)->flags = SETTING_OPTIONAL;
	}
}

static void translate_network(struct translation *t)
{
	if (t->resources->network_class_id.value != 0)
		add_number(t, NETWORK_CLASS_ID, t->resources->network_class_id);
	FOR_EACH(priority, t->resources->network_priorities)
		add(t, NETWORK_PRIORITIES, arena_printf(t->arena, "%s %u", priority->name, priority->priority));
	FOR_EACH(limit, t->resources->rdma) {
		struct text value = { .arena = t->arena };
		if (limit->hca_handles.set)
			text_printf(&value, " hca_handle=%" PRIu64, limit->hca_handles.value);
		if (limit->hca_objects.set)
			text_printf(&value, " hca_object=%" PRIu64, limit->hca_objects.value);
		if (value.size > 0)
			add(t, RDMA, arena_printf(t->arena, "%s%s", limit->device, text_string(&value)));
	}
}

static int translate_unified(struct translation *t, struct error *err)
{
	FOR_EACH(pair, t->resources->unified) {
		if (!t->v2)
			return error_set(
				err, EINVAL,
				"linux.resources.unified: invalid configuration for a host whose controllers are on "
				"cgroup v1; use the other fields of linux.resources");
		const char *field = arena_printf(t->arena, "unified[\"%s\"]", pair->key);
		if (pair->key[0] == '.' || !strchr(pair->key, '.') || strchr(pair->key, '/'))
			return error_set(err, EINVAL, "linux.resources.%s: expected a name such as memory.high", field);
		if (streq(pair->key, "cgroup.procs") || streq(pair->key, "cgroup.threads"))
			return error_set(
				err, EINVAL,
				"linux.resources.%s: it would move the host's processes into the container; remove it",
				field);
		/* The kernel takes one line with each write, and does not see a write of nothing. */
		struct strings lines = text_split(t->arena, pair->value, "\n");
		FOR_EACH(line, lines)
			add_file(t, field, pair->key, *line);
		if (lines.count == 0)
			add_file(t, field, pair->key, "\n");
	}
	return 0;
}

int cgroup_translate(struct arena *arena, const struct spec_resources *resources, enum cgroup_version version,
                     struct cgroup_settings *out, struct error *err)
{
	struct translation t = { .arena = arena, .resources = resources, .v2 = version == CGROUP_VERSION_2 };
	translate_pids(&t);
	TRY(translate_memory(&t, err));
	TRY(translate_cpu(&t, err));
	translate_block_io(&t);
	translate_hugepages(&t);
	translate_network(&t);
	/* Last, so that it overrides the others. */
	TRY(translate_unified(&t, err));

	FOR_EACH(setting, t.settings)
		if (!setting->file)
			return error_set(err, ENOTSUP, "linux.resources.%s: cgroup v2 has no such setting; remove it",
			                 setting->field);
	*out = t.settings;
	return 0;
}
