/* Statistics reach the field numbers of containerd's definitions, for the cgroup version that this host lacks too. */
#include "unit.h"

#include "shim/metrics.h"

static uint64_t take_number(struct bytes *data)
{
	uint64_t value = 0;
	for (unsigned shift = 0;; shift += 7) {
		assert_true(data->size > 0 && shift < 64);
		uint8_t byte = (uint8_t)*data->data++;
		data->size--;
		value |= (uint64_t)(byte & 127) << shift;
		if (byte < 128)
			return value;
	}
}

/* The number at a path of fields, which ends with 0. Reads the wire, not our own definitions. */
static uint64_t number_at(struct bytes data, const unsigned *path)
{
	while (data.size > 0) {
		uint64_t key = take_number(&data);
		uint64_t value = (key & 7) == 1 ? sizeof(double) : take_number(&data);
		if (key >> 3 == path[0])
			return path[1] ? number_at((struct bytes){ data.data, value }, path + 1) : value;
		size_t skipped = key & 7 ? value : 0;
		data = (struct bytes){ data.data + skipped, data.size - skipped };
	}
	return 0;
}

#define AT(any, ...) number_at(pb_bytes((any)->value), (const unsigned[]){ __VA_ARGS__, 0 })

static const Pb__Any *encode(struct arena *arena, bool unified)
{
	struct cgroup_counter raw[] = { { "inactive_file", 11 }, { "total_inactive_file", 12 }, { "unheard_of", 13 } };
	struct cgroup_io_entry bytes[] = { { 8, 1, "Read", 21 }, { 8, 1, "Write", 22 } };
	struct cgroup_stats stats = {
		.unified = unified,
		.cpu = { .total_ns = 5000,
		         .system_ns = 2000,
		         .throttled_ns = 9000,
		         .pressure = { .set = true, .some = { 1, 2, 3, 44 } } },
		.memory = { .memory = { .usage = 31, .limit = 32 },
		            .raw = { raw, COUNT_OF(raw) },
		            .events = { &(struct cgroup_counter){ "oom_kill", 3 }, 1 } },
		.pids = { .current = 4, .limit = CGROUP_UNLIMITED },
		.io.service_bytes = { bytes, COUNT_OF(bytes) },
	};
	return metrics_encode(arena, &stats);
}

static void v1_metrics_have_containerds_numbers(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const Pb__Any *any = encode(&arena, false);
	assert_string_equal(any->type_url, "io.containerd.cgroups.v1.Metrics");
	assert_int_equal(AT(any, 2, 1), 4);
	assert_int_equal(AT(any, 2, 2), 0);
	assert_int_equal(AT(any, 3, 1, 1), 5000);
	assert_int_equal(AT(any, 3, 1, 2), 2000);
	assert_int_equal(AT(any, 3, 2, 3), 9000);
	assert_int_equal(AT(any, 4, 13), 11);
	assert_int_equal(AT(any, 4, 30), 12);
	assert_int_equal(AT(any, 4, 33, 1), 32);
	assert_int_equal(AT(any, 4, 33, 2), 31);
	assert_int_equal(AT(any, 5, 1, 5), 21);
	assert_int_equal(AT(any, 9, 3), 3);
}

static void v2_metrics_have_containerds_numbers(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const Pb__Any *any = encode(&arena, true);
	assert_string_equal(any->type_url, "io.containerd.cgroups.v2.Metrics");
	assert_int_equal(AT(any, 1, 1), 4);
	assert_int_equal(AT(any, 1, 2), UINT64_MAX);
	assert_int_equal(AT(any, 2, 1), 5);
	assert_int_equal(AT(any, 2, 3), 2);
	assert_int_equal(AT(any, 2, 6), 9);
	assert_int_equal(AT(any, 2, 7, 1, 4), 44);
	assert_int_equal(AT(any, 4, 13), 11);
	assert_int_equal(AT(any, 4, 32), 31);
	assert_int_equal(AT(any, 4, 33), 32);
	assert_int_equal(AT(any, 6, 1, 3), 21);
	assert_int_equal(AT(any, 6, 1, 4), 22);
	assert_int_equal(AT(any, 8, 5), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(v1_metrics_have_containerds_numbers),
		cmocka_unit_test(v2_metrics_have_containerds_numbers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
