#include "shim/metrics.h"

#include "proto/metrics.pb-c.h"

#define NS_IN_US 1000

/* A message whose fields have the kernel's names. Counters that it has no field for are left out. */
static void *from_counters(struct arena *arena, const ProtobufCMessageDescriptor *type, struct cgroup_counters counters)
{
	char *message = message_new(arena, type);
	FOR_EACH(counter, counters) {
		const ProtobufCFieldDescriptor *field =
			protobuf_c_message_descriptor_get_field_by_name(type, counter->name);
		if (field && field->type == PROTOBUF_C_TYPE_UINT64)
			memcpy(message + field->offset, &counter->value, sizeof(counter->value));
	}
	return message;
}

static Pb__Pids *pids(struct arena *arena, const struct cgroup_stats *stats)
{
	Pb__Pids *out = message_new(arena, &pb__pids__descriptor);
	out->current = stats->pids.current;
	out->limit = !stats->unified && stats->pids.limit == CGROUP_UNLIMITED ? 0 : stats->pids.limit;
	return out;
}

static Pb__V1Cpu *v1_cpu(struct arena *arena, const struct cgroup_cpu_stats *cpu)
{
	Pb__V1Cpu *out = message_new(arena, &pb__v1_cpu__descriptor);
	out->usage = message_new(arena, &pb__v1_cpu_usage__descriptor);
	out->usage->total_ns = cpu->total_ns;
	out->usage->system_ns = cpu->system_ns;
	out->usage->user_ns = cpu->user_ns;
	out->usage->per_cpu_ns = cpu->per_cpu_ns.items;
	out->usage->n_per_cpu_ns = cpu->per_cpu_ns.count;
	out->throttling = message_new(arena, &pb__v1_throttling__descriptor);
	out->throttling->periods = cpu->periods;
	out->throttling->throttled_periods = cpu->throttled_periods;
	out->throttling->throttled_ns = cpu->throttled_ns;
	return out;
}

static Pb__V1Counter *v1_counter(struct arena *arena, const struct cgroup_memory_counter *counter)
{
	Pb__V1Counter *out = message_new(arena, &pb__v1_counter__descriptor);
	out->limit = counter->limit;
	out->usage = counter->usage;
	out->peak = counter->peak;
	out->failcnt = counter->failcnt;
	return out;
}

static Pb__V1Memory *v1_memory(struct arena *arena, const struct cgroup_memory_stats *memory)
{
	Pb__V1Memory *out = from_counters(arena, &pb__v1_memory__descriptor, memory->raw);
	out->memory = v1_counter(arena, &memory->memory);
	out->memory_and_swap = v1_counter(arena, &memory->memory_and_swap);
	out->kernel = v1_counter(arena, &memory->kernel);
	out->kernel_tcp = v1_counter(arena, &memory->kernel_tcp);
	return out;
}

static Pb__V1IoEntry **v1_entries(struct arena *arena, struct cgroup_io_entries entries, size_t *count)
{
	Pb__V1IoEntry **list = arena_alloc(arena, entries.count, sizeof(*list));
	FOR_EACH(entry, entries) {
		Pb__V1IoEntry *out = list[(*count)++] = message_new(arena, &pb__v1_io_entry__descriptor);
		out->operation = pb_text(entry->operation);
		out->major = entry->major;
		out->minor = entry->minor;
		out->value = entry->value;
	}
	return list;
}

static Pb__V1Io *v1_io(struct arena *arena, const struct cgroup_io_stats *io)
{
	Pb__V1Io *out = message_new(arena, &pb__v1_io__descriptor);
	out->service_bytes = v1_entries(arena, io->service_bytes, &out->n_service_bytes);
	out->serviced = v1_entries(arena, io->serviced, &out->n_serviced);
	out->queued = v1_entries(arena, io->queued, &out->n_queued);
	out->service_time = v1_entries(arena, io->service_time, &out->n_service_time);
	out->wait_time = v1_entries(arena, io->wait_time, &out->n_wait_time);
	out->merged = v1_entries(arena, io->merged, &out->n_merged);
	out->time = v1_entries(arena, io->time, &out->n_time);
	out->sectors = v1_entries(arena, io->sectors, &out->n_sectors);
	return out;
}

static struct bytes encode_v1(struct arena *arena, const struct cgroup_stats *stats)
{
	Pb__V1Metrics metrics = PB__V1_METRICS__INIT;
	metrics.pids = pids(arena, stats);
	metrics.cpu = v1_cpu(arena, &stats->cpu);
	metrics.memory = v1_memory(arena, &stats->memory);
	metrics.oom = from_counters(arena, &pb__v1_oom__descriptor, stats->memory.events);
	metrics.io = v1_io(arena, &stats->io);
	metrics.hugetlb = arena_alloc(arena, stats->hugetlb.count, sizeof(*metrics.hugetlb));
	FOR_EACH(pages, stats->hugetlb) {
		Pb__V1Hugetlb *out = metrics.hugetlb[metrics.n_hugetlb++] =
			message_new(arena, &pb__v1_hugetlb__descriptor);
		out->usage = pages->usage;
		out->peak = pages->peak;
		out->failcnt = pages->failcnt;
		out->page_size = pb_text(pages->page_size);
	}
	return message_pack(arena, &metrics);
}

static Pb__PressureLine *pressure_line(struct arena *arena, const struct cgroup_pressure_line *line)
{
	Pb__PressureLine *out = message_new(arena, &pb__pressure_line__descriptor);
	out->avg10 = line->avg10;
	out->avg60 = line->avg60;
	out->avg300 = line->avg300;
	out->total_us = line->total_us;
	return out;
}

static Pb__Pressure *pressure(struct arena *arena, const struct cgroup_pressure *given)
{
	if (!given->set)
		return NULL;
	Pb__Pressure *out = message_new(arena, &pb__pressure__descriptor);
	out->some = pressure_line(arena, &given->some);
	out->full = pressure_line(arena, &given->full);
	return out;
}

static Pb__V2Cpu *v2_cpu(struct arena *arena, const struct cgroup_cpu_stats *cpu)
{
	Pb__V2Cpu *out = message_new(arena, &pb__v2_cpu__descriptor);
	out->total_us = cpu->total_ns / NS_IN_US;
	out->user_us = cpu->user_ns / NS_IN_US;
	out->system_us = cpu->system_ns / NS_IN_US;
	out->periods = cpu->periods;
	out->throttled_periods = cpu->throttled_periods;
	out->throttled_us = cpu->throttled_ns / NS_IN_US;
	out->pressure = pressure(arena, &cpu->pressure);
	return out;
}

static Pb__V2Memory *v2_memory(struct arena *arena, const struct cgroup_memory_stats *memory)
{
	Pb__V2Memory *out = from_counters(arena, &pb__v2_memory__descriptor, memory->raw);
	out->usage = memory->memory.usage;
	out->limit = memory->memory.limit;
	out->peak = memory->memory.peak;
	out->swap_usage = memory->swap_only.usage;
	out->swap_limit = memory->swap_only.limit;
	out->swap_peak = memory->swap_only.peak;
	out->pressure = pressure(arena, &memory->pressure);
	return out;
}

static Pb__V2IoDevice *v2_device(struct arena *arena, Pb__V2Io *io, const struct cgroup_io_entry *entry)
{
	for (size_t index = 0; index < io->n_devices; index++)
		if (io->devices[index]->major == entry->major && io->devices[index]->minor == entry->minor)
			return io->devices[index];
	Pb__V2IoDevice *device = io->devices[io->n_devices++] = message_new(arena, &pb__v2_io_device__descriptor);
	device->major = entry->major;
	device->minor = entry->minor;
	return device;
}

static Pb__V2Io *v2_io(struct arena *arena, const struct cgroup_io_stats *io)
{
	Pb__V2Io *out = message_new(arena, &pb__v2_io__descriptor);
	out->devices = arena_alloc(arena, io->service_bytes.count + io->serviced.count, sizeof(*out->devices));
	FOR_EACH(entry, io->service_bytes) {
		Pb__V2IoDevice *device = v2_device(arena, out, entry);
		*(streq(entry->operation, "Read") ? &device->read_bytes : &device->written_bytes) = entry->value;
	}
	FOR_EACH(entry, io->serviced) {
		Pb__V2IoDevice *device = v2_device(arena, out, entry);
		*(streq(entry->operation, "Read") ? &device->reads : &device->writes) = entry->value;
	}
	out->pressure = pressure(arena, &io->pressure);
	return out;
}

static struct bytes encode_v2(struct arena *arena, const struct cgroup_stats *stats)
{
	Pb__V2Metrics metrics = PB__V2_METRICS__INIT;
	metrics.pids = pids(arena, stats);
	metrics.cpu = v2_cpu(arena, &stats->cpu);
	metrics.memory = v2_memory(arena, &stats->memory);
	metrics.memory_events = from_counters(arena, &pb__v2_memory_events__descriptor, stats->memory.events);
	metrics.io = v2_io(arena, &stats->io);
	metrics.hugetlb = arena_alloc(arena, stats->hugetlb.count, sizeof(*metrics.hugetlb));
	FOR_EACH(pages, stats->hugetlb) {
		Pb__V2Hugetlb *out = metrics.hugetlb[metrics.n_hugetlb++] =
			message_new(arena, &pb__v2_hugetlb__descriptor);
		out->usage = pages->usage;
		out->limit = pages->limit;
		out->failcnt = pages->failcnt;
		out->page_size = pb_text(pages->page_size);
	}
	return message_pack(arena, &metrics);
}

Pb__Any *metrics_encode(struct arena *arena, const struct cgroup_stats *stats)
{
	if (stats->unified)
		return message_any(arena, "io.containerd.cgroups.v2.Metrics", encode_v2(arena, stats));
	return message_any(arena, "io.containerd.cgroups.v1.Metrics", encode_v1(arena, stats));
}
