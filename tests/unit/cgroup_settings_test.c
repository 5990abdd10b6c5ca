/* Resources, as a config writes them, against the files and values that they become. */
#include <math.h>

#include "sandbox/cgroup_settings.h"
#include "unit.h"

#include "base/text.h"

/* "file=value" for each setting, with "?" after an optional one; or the error. JSON is written with ' for ". */
static const char *translate(struct arena *arena, const char *json, enum cgroup_version version)
{
	char *text = arena_strdup(arena, json);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	struct error err;
	struct spec_resources resources;
	struct cgroup_settings settings;
	if (spec_parse_resources(arena, (struct bytes){ text, strlen(text) }, "1.3.0", &resources, &err) < 0 ||
	    cgroup_translate(arena, &resources, version, &settings, &err) < 0)
		return arena_printf(arena, "error: %s", err.message);

	struct text out = { .arena = arena };
	FOR_EACH(setting, settings) {
		assert_true(starts_with(setting->file, arena_printf(arena, "%s.", setting->controller)));
		text_printf(&out, "%s%s%s=%s", out.size ? ", " : "", setting->file,
		            setting->flags & SETTING_OPTIONAL ? "?" : "", setting->value);
		if (setting->fallback_file)
			text_printf(&out, " or %s=%s", setting->fallback_file, setting->fallback_value);
	}
	return text_string(&out);
}

/* An expectation that begins with "!" is a part of an error. */
static const struct example {
	const char *resources, *v1, *v2;
} examples[] = {
	{ "{}", "", "" },
	{ "{'cpu':{'shares':2}}", "cpu.shares=2", "cpu.weight=1" },
	{ "{'cpu':{'shares':1024}}", "cpu.shares=1024", "cpu.weight=100" },
	{ "{'cpu':{'shares':262144}}", "cpu.shares=262144", "cpu.weight=10000" },
	{ "{'cpu':{'shares':262145}}", "!cpu.shares: expected 2 to 262144", "cpu.weight=10000" },
	{ "{'cpu':{'quota':5000,'period':20000,'burst':100}}",
	  "cpu.cfs_period_us=20000, cpu.cfs_quota_us=5000, cpu.cfs_burst_us=100",
	  "cpu.max=5000 20000, cpu.max.burst=100" },
	{ "{'cpu':{'quota':5000}}", "cpu.cfs_quota_us=5000", "cpu.max=5000" },
	{ "{'cpu':{'quota':-1}}", "cpu.cfs_quota_us=-1", "cpu.max=max" },
	{ "{'cpu':{'period':20000}}", "cpu.cfs_period_us=20000", "cpu.max=max 20000" },
	{ "{'cpu':{'shares':0,'quota':0,'period':0,'realtimeRuntime':0,'realtimePeriod':0,'cpus':''}}", "", "" },
	{ "{'cpu':{'idle':1}}", "cpu.idle=1", "cpu.idle=1" },
	{ "{'cpu':{'cpus':'0-1','mems':'0'}}", "cpuset.cpus=0-1, cpuset.mems=0", "cpuset.cpus=0-1, cpuset.mems=0" },
	{ "{'cpu':{'realtimePeriod':900,'realtimeRuntime':300}}", "cpu.rt_period_us=900, cpu.rt_runtime_us=300",
	  "!cpu.realtimePeriod: cgroup v2 has no such setting" },

	{ "{'memory':{'limit':1048576}}", "memory.limit_in_bytes=1048576", "memory.max=1048576" },
	{ "{'memory':{'limit':1000,'swap':3000}}", "memory.limit_in_bytes=1000, memory.memsw.limit_in_bytes=3000",
	  "memory.swap.max=2000, memory.max=1000" },
	{ "{'memory':{'limit':1000,'swap':1000}}", "memory.limit_in_bytes=1000, memory.memsw.limit_in_bytes=1000",
	  "memory.swap.max=0, memory.max=1000" },
	{ "{'memory':{'limit':1000,'swap':-1}}", "memory.limit_in_bytes=1000, memory.memsw.limit_in_bytes?=-1",
	  "memory.swap.max?=max, memory.max=1000" },
	{ "{'memory':{'limit':-1}}", "memory.limit_in_bytes=-1, memory.memsw.limit_in_bytes?=-1",
	  "memory.swap.max?=max, memory.max=max" },
	{ "{'memory':{'limit':1000,'swap':999}}", "!swap", "!swap" },
	{ "{'memory':{'swap':3000}}", "memory.memsw.limit_in_bytes=3000", "!set memory.limit too" },
	{ "{'memory':{'reservation':500}}", "memory.soft_limit_in_bytes=500", "memory.low=500" },
	{ "{'memory':{'swappiness':0}}", "memory.swappiness=0", "!memory.swappiness: cgroup v2 has no" },
	{ "{'memory':{'swappiness':18446744073709551615,'disableOOMKiller':false}}", "", "" },
	{ "{'memory':{'disableOOMKiller':true}}", "memory.oom_control=1", "!memory.disableOOMKiller" },

	{ "{'pids':{'limit':64}}", "pids.max=64", "pids.max=64" },
	{ "{'pids':{'limit':0}}", "pids.max=1", "pids.max=1" },
	{ "{'pids':{'limit':-1}}", "pids.max?=max", "pids.max?=max" },

	{ "{'blockIO':{'weight':750}}", "blkio.bfq.weight=750", "io.bfq.weight=750 or io.weight=7475" },
	{ "{'blockIO':{'weightDevice':[{'major':8,'minor':0,'weight':10}]}}", "blkio.bfq.weight_device=8:0 10",
	  "io.bfq.weight=8:0 10 or io.weight=8:0 1" },
	{ "{'blockIO':{'throttleReadBpsDevice':[{'major':8,'minor':0,'rate':7}],"
	  "'throttleWriteIOPSDevice':[{'major':8,'minor':16,'rate':0}]}}",
	  "blkio.throttle.read_bps_device=8:0 7, blkio.throttle.write_iops_device=8:16 0",
	  "io.max=8:0 rbps=7, io.max=8:16 wiops=max" },
	{ "{'hugepageLimits':[{'pageSize':'2MB','limit':0}]}",
	  "hugetlb.2MB.limit_in_bytes=0, hugetlb.2MB.rsvd.limit_in_bytes?=0",
	  "hugetlb.2MB.max=0, hugetlb.2MB.rsvd.max?=0" },
	{ "{'network':{'classID':7,'priorities':[{'name':'lo','priority':3}]}}",
	  "net_cls.classid=7, net_prio.ifpriomap=lo 3", "!network.classID" },
	{ "{'rdma':{'mlx5_0':{'hcaHandles':2,'hcaObjects':9}}}", "rdma.max=mlx5_0 hca_handle=2 hca_object=9",
	  "rdma.max=mlx5_0 hca_handle=2 hca_object=9" },

	{ "{'unified':{'pids.max':'9'},'pids':{'limit':5}}", "!invalid configuration", "pids.max=5, pids.max=9" },
	{ "{'unified':{'io.max':'7:0 riops=1\\n7:1 riops=2\\n'}}", "!unified",
	  "io.max=7:0 riops=1, io.max=7:1 riops=2" },
	{ "{'unified':{'../pids.max':'9'}}", "!unified", "!unified" },
	{ "{'unified':{'cgroup.procs':'1'}}", "!unified", "!cgroup.procs" },
};

static void check_examples(enum cgroup_version version)
{
	FOR_EACH_IN_TABLE(example, examples) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *expected = version == CGROUP_VERSION_1 ? example->v1 : example->v2;
		const char *got = translate(&arena, example->resources, version);
		if (expected[0] == '!' ? !starts_with(got, "error: ") || !strstr(got, expected + 1)
		                       : !streq(got, expected))
			fail_msg("%s: expected \"%s\", got \"%s\"", example->resources, expected, got);
	}
}

static void resources_become_v1_files(void **state)
{
	(void)state;
	check_examples(CGROUP_VERSION_1);
}

static void resources_become_v2_files(void **state)
{
	(void)state;
	check_examples(CGROUP_VERSION_2);
}

static void every_share_gets_the_weight_that_libm_computes(void **state)
{
	(void)state;
	for (uint64_t shares = 3; shares < 262144; shares++) {
		long double bits = log2l((long double)shares);
		long double weight = powl(10, (bits * bits + 125 * bits - 126) / 612);
		assert_int_equal(cgroup_weight_from_shares(shares), (uint64_t)ceill(weight));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(resources_become_v1_files),
		cmocka_unit_test(resources_become_v2_files),
		cmocka_unit_test(every_share_gets_the_weight_that_libm_computes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
