#include "spec_support.h"

static struct spec_resources parse(struct arena *arena, const char *version, const char *text)
{
	struct spec_resources resources = { 0 };
	struct error err;
	assert_int_equal(spec_parse_resources(arena, requoted(arena, text), version, &resources, &err), 0);
	return resources;
}

static void a_pids_limit_of_zero_is_real_from_version_1_3(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	assert_false(parse(&arena, "1.0.2-dev", "{'pids':{'limit':0}}").pids_limit.set);
	assert_false(parse(&arena, "1.2.1", "{'pids':{'limit':0}}").pids_limit.set);
	assert_true(parse(&arena, "1.3.0", "{'pids':{'limit':0}}").pids_limit.set);
	assert_true(parse(&arena, "1.10.0", "{'pids':{'limit':0}}").pids_limit.set);
	assert_false(parse(&arena, "1.3.0", "{'pids':{}}").pids_limit.set);
	assert_int_equal(parse(&arena, "1.0.0", "{'pids':{'limit':-1}}").pids_limit.value, -1);
	assert_false(config_with(&arena, "'ociVersion':'1.2.0','linux':{'resources':{'pids':{'limit':0}}}")
	                     ->resources.pids_limit.set);
}

static void the_zeros_that_engines_send_are_not_limits(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_resources got = parse(&arena, "1.3.0",
	                                  "{'memory':{'limit':0,'swap':0,'kernel':0,'swappiness':18446744073709551615},"
	                                  "'cpu':{'shares':0,'quota':0,'period':0,'cpus':''},'blockIO':{'weight':0}}");
	assert_false(got.memory.limit.set || got.memory.swap.set || got.memory.kernel.set || got.memory.swappiness.set);
	assert_false(got.cpu.shares.set || got.cpu.quota.set || got.cpu.period.set || got.block_io.weight.set);
	assert_null(got.cpu.cpus);

	got = parse(&arena, "1.3.0", "{'memory':{'swappiness':0,'disableOOMKiller':false},'cpu':{'burst':0,'idle':0}}");
	assert_true(got.memory.swappiness.set && got.memory.disable_oom_killer.set);
	assert_true(got.cpu.burst.set && got.cpu.idle.set);
}

static void each_controller_gets_its_values(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_resources got = parse(
		&arena, "1.3.0",
		"{'memory':{'limit':1048576,'swap':-1},'cpu':{'shares':262144,'quota':-5,'mems':'0'},"
		"'blockIO':{'weightDevice':[{'major':8,'minor':1,'weight':10}],"
		"'throttleWriteIOPSDevice':[{'major':8,'rate':9}]},'hugepageLimits':[{'pageSize':'2MB','limit':4}],"
		"'network':{'classID':5,'priorities':[{'name':'lo','priority':6}]},"
		"'rdma':{'mlx':{'hcaHandles':0}},'unified':{'memory.high':'max'}}");
	assert_true(got.memory.limit.value == 1048576 && got.memory.swap.value == -1);
	assert_true(got.cpu.shares.value == 262144 && got.cpu.quota.value == -1);
	assert_int_equal(got.block_io.weight_devices.items[0].weight.value, 10);
	assert_int_equal(got.block_io.throttles[THROTTLE_WRITE_IOPS].items[0].rate, 9);
	assert_int_equal(got.block_io.throttles[THROTTLE_READ_IOPS].count, 0);
	assert_string_equal(got.hugepage_limits.items[0].page_size, "2MB");
	assert_true(got.network_class_id.value == 5 && got.network_priorities.items[0].priority == 6);
	assert_true(got.rdma.items[0].hca_handles.set && !got.rdma.items[0].hca_objects.set);
	assert_string_equal(pairs_find(got.unified, "memory.high"), "max");
}

static void a_device_rule_matches_all_that_it_leaves_out(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const struct device_rule *rules =
		parse(&arena, "1.3.0", "{'devices':[{},{'allow':true,'type':'c','major':0,'access':'mr'}]}")
			.devices.items;
	assert_true(!rules[0].allow && rules[0].type == 'a' && rules[0].major == -1 && rules[0].minor == -1);
	assert_int_equal(rules[0].access, DEVICE_ANY_ACCESS);
	assert_true(rules[1].allow && rules[1].type == 'c' && rules[1].major == 0 && rules[1].minor == -1);
	assert_int_equal(rules[1].access, DEVICE_READ | DEVICE_MKNOD);
}

static void bad_resources_are_refused(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "'memory':{'limit':'512m'}", "linux.resources.memory.limit: expected an integer, got \"512m\"" },
		{ "'memory':{'limit':-2}", "from -1 to" },
		{ "'memory':{'limit':2,'swap':1}", "memory plus swap" },
		{ "'memory':{'swappiness':101}", "from 0 to 100" },
		{ "'devices':[{'allow':true}]", "needs an access" },
		{ "'devices':[{'type':'cb'}]", "expected a, b or c" },
		{ "'devices':[{'allow':true,'access':'rx'}]", "r, w and m" },
		{ "'hugepageLimits':[{'pageSize':'2MB/../x'}]", "pageSize: expected a size" },
		{ "'network':{'priorities':[{'name':'a 1'}]}", "no space" },
		{ "'rdma':{'a b':{}}", "no space" },
		{ "'unified':{'../cgroup.procs':'1'}", "must be a file name" },
		{ "'unified':{'..':'1'}", "must be a file name" },
		{ "'unified':{'tasks':'1'}", "must be a file name" },
	};
	assert_refusals("'linux':{'resources':{", "}}", cases, COUNT_OF(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pids_limit_of_zero_is_real_from_version_1_3),
		cmocka_unit_test(the_zeros_that_engines_send_are_not_limits),
		cmocka_unit_test(each_controller_gets_its_values),
		cmocka_unit_test(a_device_rule_matches_all_that_it_leaves_out),
		cmocka_unit_test(bad_resources_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
