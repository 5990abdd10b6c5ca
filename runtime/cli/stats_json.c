#include "cli/stats_json.h"

static void put_nonzero(struct json_writer *writer, const char *key, uint64_t value)
{
	if (value != 0)
		json_put_u64(writer, key, value);
}

static void put_numbers(struct json_writer *writer, const char *key, struct cgroup_numbers numbers)
{
	if (numbers.count == 0)
		return;
	json_begin_array(writer, key);
	FOR_EACH(number, numbers)
		json_put_u64(writer, NULL, *number);
	json_end_array(writer);
}

static void put_pressure_line(struct json_writer *writer, const char *key, const struct cgroup_pressure_line *line)
{
	struct arena *arena = writer->text.arena;
	json_begin_object(writer, key);
	json_put_raw(writer, "avg10", arena_printf(arena, "%g", line->avg10));
	json_put_raw(writer, "avg60", arena_printf(arena, "%g", line->avg60));
	json_put_raw(writer, "avg300", arena_printf(arena, "%g", line->avg300));
	json_put_u64(writer, "total", line->total_us);
	json_end_object(writer);
}

static void put_pressure(struct json_writer *writer, const struct cgroup_pressure *pressure)
{
	if (!pressure->set)
		return;
	json_begin_object(writer, "psi");
	put_pressure_line(writer, "some", &pressure->some);
	put_pressure_line(writer, "full", &pressure->full);
	json_end_object(writer);
}

static void put_cpu(struct json_writer *writer, const struct cgroup_cpu_stats *cpu)
{
	json_begin_object(writer, "cpu");
	json_begin_object(writer, "usage");
	put_nonzero(writer, "total", cpu->total_ns);
	put_numbers(writer, "percpu", cpu->per_cpu_ns);
	put_numbers(writer, "percpu_kernel", cpu->per_cpu_system_ns);
	put_numbers(writer, "percpu_user", cpu->per_cpu_user_ns);
	json_put_u64(writer, "kernel", cpu->system_ns);
	json_put_u64(writer, "user", cpu->user_ns);
	json_end_object(writer);
	json_begin_object(writer, "throttling");
	put_nonzero(writer, "periods", cpu->periods);
	put_nonzero(writer, "throttledPeriods", cpu->throttled_periods);
	put_nonzero(writer, "throttledTime", cpu->throttled_ns);
	json_end_object(writer);
	put_pressure(writer, &cpu->pressure);
	json_end_object(writer);
}

static void put_cpuset(struct json_writer *writer, const struct cgroup_cpuset_stats *cpuset)
{
	json_begin_object(writer, "cpuset");
	put_numbers(writer, "cpus", cpuset->cpus);
	json_put_u64(writer, "cpu_exclusive", cpuset->cpu_exclusive);
	put_numbers(writer, "mems", cpuset->mems);
	json_put_u64(writer, "mem_hardwall", cpuset->mem_hardwall);
	json_put_u64(writer, "mem_exclusive", cpuset->mem_exclusive);
	json_put_u64(writer, "memory_migrate", cpuset->memory_migrate);
	json_put_u64(writer, "memory_spread_page", cpuset->memory_spread_page);
	json_put_u64(writer, "memory_spread_slab", cpuset->memory_spread_slab);
	json_put_u64(writer, "memory_pressure", cpuset->memory_pressure);
	json_put_u64(writer, "sched_load_balance", cpuset->sched_load_balance);
	json_put_i64(writer, "sched_relax_domain_level", cpuset->sched_relax_domain_level);
	json_end_object(writer);
}

static void put_memory_counter(struct json_writer *writer, const char *key, const struct cgroup_memory_counter *counter)
{
	json_begin_object(writer, key);
	json_put_u64(writer, "limit", counter->limit);
	put_nonzero(writer, "usage", counter->usage);
	put_nonzero(writer, "max", counter->peak);
	json_put_u64(writer, "failcnt", counter->failcnt);
	json_end_object(writer);
}

static void put_memory(struct json_writer *writer, const struct cgroup_memory_stats *memory)
{
	json_begin_object(writer, "memory");
	put_nonzero(writer, "cache", memory->cache);
	put_memory_counter(writer, "usage", &memory->memory);
	put_memory_counter(writer, "swap", &memory->memory_and_swap);
	put_memory_counter(writer, "kernel", &memory->kernel);
	put_memory_counter(writer, "kernelTCP", &memory->kernel_tcp);
	if (memory->raw.count > 0) {
		json_begin_object(writer, "raw");
		FOR_EACH(counter, memory->raw)
			json_put_u64(writer, counter->name, counter->value);
		json_end_object(writer);
	}
	put_pressure(writer, &memory->pressure);
	json_end_object(writer);
}

static void put_pids(struct json_writer *writer, const struct cgroup_pids_stats *pids)
{
	json_begin_object(writer, "pids");
	put_nonzero(writer, "current", pids->current);
	put_nonzero(writer, "limit", pids->limit == CGROUP_UNLIMITED ? 0 : pids->limit);
	json_end_object(writer);
}

static void put_io_entries(struct json_writer *writer, const char *key, struct cgroup_io_entries entries)
{
	if (entries.count == 0)
		return;
	json_begin_array(writer, key);
	FOR_EACH(entry, entries) {
		json_begin_object(writer, NULL);
		put_nonzero(writer, "major", entry->major);
		put_nonzero(writer, "minor", entry->minor);
		if (*entry->operation)
			json_put_string(writer, "op", entry->operation);
		put_nonzero(writer, "value", entry->value);
		json_end_object(writer);
	}
	json_end_array(writer);
}

static void put_io(struct json_writer *writer, const struct cgroup_io_stats *io)
{
	json_begin_object(writer, "blkio");
	put_io_entries(writer, "ioServiceBytesRecursive", io->service_bytes);
	put_io_entries(writer, "ioServicedRecursive", io->serviced);
	put_io_entries(writer, "ioQueueRecursive", io->queued);
	put_io_entries(writer, "ioServiceTimeRecursive", io->service_time);
	put_io_entries(writer, "ioWaitTimeRecursive", io->wait_time);
	put_io_entries(writer, "ioMergedRecursive", io->merged);
	put_io_entries(writer, "ioTimeRecursive", io->time);
	put_io_entries(writer, "sectorsRecursive", io->sectors);
	put_pressure(writer, &io->pressure);
	json_end_object(writer);
}

static void put_hugetlb(struct json_writer *writer, const struct cgroup_stats *stats)
{
	json_begin_object(writer, "hugetlb");
	FOR_EACH(pages, stats->hugetlb) {
		json_begin_object(writer, pages->page_size);
		put_nonzero(writer, "usage", pages->usage);
		put_nonzero(writer, "max", pages->peak);
		json_put_u64(writer, "failcnt", pages->failcnt);
		json_end_object(writer);
	}
	json_end_object(writer);
}

void stats_write_json(struct json_writer *writer, const char *key, const struct cgroup_stats *stats)
{
	json_begin_object(writer, key);
	put_cpu(writer, &stats->cpu);
	put_cpuset(writer, &stats->cpuset);
	put_memory(writer, &stats->memory);
	put_pids(writer, &stats->pids);
	put_io(writer, &stats->io);
	put_hugetlb(writer, stats);
	/* We measure neither. These are the values that runc prints when it has nothing to say. */
	json_put_raw(writer, "intel_rdt", "{}");
	json_put_raw(writer, "network_interfaces", "null");
	json_end_object(writer);
}
