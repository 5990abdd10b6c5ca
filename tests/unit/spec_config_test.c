#include <linux/mempolicy.h>
#include <linux/mount.h>
#include <sys/personality.h>
#include <sys/stat.h>

#include "spec_support.h"

static void paths_are_resolved_against_the_bundle(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec *spec = config_with(&arena, "'hostname':''");
	assert_string_equal(spec->root_path, "/bundle/rootfs");
	assert_string_equal(spec->bundle, "/bundle");
	assert_null(spec->hostname);
	assert_null(spec->process);
	assert_string_equal(config_with(&arena, "'root':{'path':'/a//b/'}")->root_path, "/a/b");
}

static void a_config_is_read_as_go_reads_it(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec *spec = config_with(&arena, "'ROOT':{'ReadOnly':true},'mounts':null,'future':[1],'windows':{},"
	                                        "'annotations':{'a':'1','A':null},'annotations':{'a':'2'}");
	assert_string_equal(spec->root_path, "/bundle/rootfs");
	assert_true(spec->root_readonly);
	assert_int_equal(spec->annotations.count, 2);
	assert_string_equal(pairs_find(spec->annotations, "a"), "2");
	assert_string_equal(pairs_find(spec->annotations, "A"), "");
}

static void a_bom_and_crlf_change_nothing(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec *spec;
	struct error err;
	const char *text = "\xef\xbb\xbf{\r\n'ociVersion':'1.0.2-dev',\r\n'root':{'path':'r'}\r\n}\r\n";
	assert_int_equal(spec_parse(&arena, requoted(&arena, text), "/b", &spec, &err), 0);
	assert_string_equal(spec->version, "1.0.2-dev");
	assert_string_equal(spec->root_path, "/b/r");
}

static void a_document_that_is_no_config_is_refused(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "null", "expected an object, got null" },
		{ "[]", "expected an object, got an array" },
		{ "{}", "ociVersion: is required" },
		{ "{'ociVersion':'1.0.0'}", "root: is required" },
		{ "{'ociVersion':'1.0.0','root':{}}", "root.path: is required" },
	};
	FOR_EACH_IN_TABLE(refusal, cases) {
		AUTO_ARENA struct arena arena = { 0 };
		struct spec *spec;
		struct error err;
		assert_int_equal(spec_parse(&arena, requoted(&arena, refusal->input), "/b", &spec, &err), -EINVAL);
		assert_string_equal(err.message, refusal->message);
	}
}

static void bad_top_level_fields_are_refused(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "'ociVersion':'2.0.0'", "ociVersion: expected a version 1.x" },
		{ "'ociVersion':'1.x'", "ociVersion: expected" },
		{ "'root':{'path':''}", "root.path: expected a path" },
		{ "'hostname':'a'", "hostname: needs a uts namespace" },
		{ "'domainname':'a'", "domainname: needs a uts namespace" },
		{ "'hostname':'a\\u0000b'", "hostname: a string may not contain a NUL" },
		{ "'hostname':'12345678901234567890123456789012345678901234567890123456789012345'", "limit of 64" },
		{ "'annotations':{'a':1}", "annotations.a: expected a string, got 1" },
		{ "'windows':{'layerFolders':[]}", "windows: runberm runs only Linux" },
		{ "'vm':{'kernel':{}}", "vm: runberm runs only Linux" },
		{ "'hooks':{'poststop':[{'path':'x'}]}", "hooks.poststop[0].path: expected an absolute path" },
		{ "'hooks':{'prestart':[{}]}", "hooks.prestart[0].path: is required" },
		{ "'hooks':{'prestart':[{'path':'/x','timeout':0}]}", "timeout: expected an integer from 1" },
	};
	assert_refusals("", "", cases, COUNT_OF(cases));
}

static void each_kind_of_hook_keeps_its_arguments_as_given(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	for (size_t kind = 0; kind < HOOK_KINDS; kind++) {
		const char *members = arena_printf(
			&arena, "'hooks':{'%s':[{'path':'/bin/x','args':['other',''],'timeout':3}]}", hook_names[kind]);
		struct spec *spec = config_with(&arena, members);
		for (size_t other = 0; other < HOOK_KINDS; other++)
			assert_int_equal(spec->hooks[other].count, other == kind);
		assert_string_equal(spec->hooks[kind].items[0].args.items[0], "other");
		assert_string_equal(spec->hooks[kind].items[0].args.items[1], "");
		assert_int_equal(spec->hooks[kind].items[0].timeout.value, 3);
	}
}

static void the_linux_section_becomes_the_kernels_numbers(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec *spec = config_with(
		&arena,
		"'linux':{'namespaces':[{'type':'mount','path':''},{'type':'network','path':'/n'},{'type':'time'}],"
		"'rootfsPropagation':'rslave','personality':{'domain':'LINUX32'},'maskedPaths':['/a/../b/'],"
		"'timeOffsets':{'boottime':{'secs':-5,'nanosecs':7}},'netDevices':{'a':{},'b':{'name':'e%d'}},"
		"'memoryPolicy':{'mode':'MPOL_BIND','nodes':'0,2-3','flags':['MPOL_F_STATIC_NODES']},"
		"'intelRdt':{'closID':'/','schemata':['L2:0=f'],'enableMonitoring':true}}");
	assert_true(spec->namespaces[NAMESPACE_MOUNT].listed);
	assert_null(spec->namespaces[NAMESPACE_MOUNT].path);
	assert_string_equal(spec->namespaces[NAMESPACE_NETWORK].path, "/n");
	assert_false(spec->namespaces[NAMESPACE_PID].listed);
	assert_int_equal(spec->root_propagation, MS_SLAVE | MS_REC);
	assert_int_equal(spec->personality.value, PER_LINUX32);
	assert_string_equal(spec->masked_paths.items[0], "/b");
	assert_false(spec->monotonic_offset.set);
	assert_true(spec->boottime_offset.seconds == -5 && spec->boottime_offset.nanoseconds == 7);
	assert_string_equal(pairs_find(spec->net_devices, "a"), "a");
	assert_string_equal(pairs_find(spec->net_devices, "b"), "e%d");
	assert_int_equal(spec->memory_policy->mode, MPOL_BIND | MPOL_F_STATIC_NODES);
	assert_int_equal(spec->memory_policy->nodes.words[0], 0xd);
	assert_string_equal(spec->intel_rdt->schemata.items[0], "L2:0=f");
	assert_true(spec->intel_rdt->enable_monitoring);
}

static void a_device_keeps_only_permission_bits(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec *spec = config_with(&arena, "'linux':{'devices':[{'path':'/dev/a','type':'u','major':1,'minor':3,"
	                                        "'fileMode':8624,'gid':5},{'path':'/dev//b','type':'p'},"
	                                        "{'path':'/c','type':'b','fileMode':0}]}");
	const struct spec_device *devices = spec->devices.items;
	assert_true(devices[0].type == S_IFCHR && devices[0].major == 1 && devices[0].minor == 3 &&
	            devices[0].gid == 5);
	assert_int_equal(devices[0].mode, 0660);
	assert_string_equal(devices[1].path, "/dev/b");
	assert_true(devices[1].type == S_IFIFO && devices[1].mode == 0666);
	assert_true(devices[2].type == S_IFBLK && devices[2].mode == 0);
}

static void sysctls_become_paths(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec *spec = config_with(&arena, "'linux':{'namespaces':[{'type':'network'},{'type':'ipc'}],'sysctl':{"
	                                        "'net.ipv4.conf.eth0/1.forwarding':'0','kernel.sem':'1 2 3 4',"
	                                        "'net/ipv4/conf/eth0.1/forwarding':'1','fs.mqueue.msg_max':'9'}}");
	assert_int_equal(spec->sysctls.count, 3);
	assert_string_equal(pairs_find(spec->sysctls, "net/ipv4/conf/eth0.1/forwarding"), "1");
	assert_string_equal(pairs_find(spec->sysctls, "kernel/sem"), "1 2 3 4");
}

static void a_sysctl_that_would_reach_the_host_is_refused(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "kernel.core_pattern", "linux.sysctl.kernel/core_pattern: is not in a separate kernel namespace" },
		{ "kernel.semx", "not in a separate" },
		{ "network.x", "not in a separate" },
		{ "net", "not in a separate" },
		{ "kernel.shmmax", "there is no ipc namespace" },
		{ "user.max_user_namespaces", "there is no user namespace" },
		{ "kernel.hostname", "hostname field" },
		{ "net/../kernel/core_pattern", "not the name of a sysctl" },
		{ "net.//.kernel.core_pattern", "not the name of a sysctl" },
		{ "/net/core/x", "not the name of a sysctl" },
		{ "net..x", "not the name of a sysctl" },
		{ "", "not the name of a sysctl" },
	};
	assert_refusals("'linux':{'namespaces':[{'type':'network'},{'type':'uts'}],'sysctl':{'", "':'1'}}", cases,
	                COUNT_OF(cases));
}

#define ONE_ID "[{'containerID':0,'hostID':1000,'size':1}]"

static void bad_linux_fields_are_refused(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "'namespaces':[{'type':'pid'},{'type':'pid'}]",
		  "linux.namespaces[1]: the pid namespace is listed twice" },
		{ "'namespaces':[{'type':'net'}]", "expected user, mount, pid, network, ipc, uts, cgroup or time" },
		{ "'namespaces':[{'type':'pid','path':'x'}]", "path: expected an absolute path" },
		{ "'namespaces':[{'type':'user'}],'uidMappings':" ONE_ID,
		  "needs linux.uidMappings and linux.gidMappings" },
		{ "'gidMappings':" ONE_ID, "linux.gidMappings: needs a user namespace" },
		{ "'uidMappings':[{'size':0}]", "size must be at least 1" },
		{ "'uidMappings':[{'hostID':4294967294,'size':2}]", "runs past the highest id" },
		{ "'uidMappings':[{'size':2},{'containerID':1,'hostID':9,'size':1}]", "ranges 0 and 1 overlap" },
		{ "'timeOffsets':{'monotonic':{}}", "needs a time namespace" },
		{ "'timeOffsets':{'monotonic':{}},'namespaces':[{'type':'time','path':'/t'}]", "offsets or a path" },
		{ "'timeOffsets':{'realtime':{}}", "unknown clock \"realtime\"" },
		{ "'timeOffsets':{'boottime':{'nanosecs':1000000000}}", "below one second" },
		{ "'maskedPaths':['/a']", "linux.maskedPaths: needs a mount namespace" },
		{ "'readonlyPaths':['/a']", "linux.readonlyPaths: needs a mount namespace" },
		{ "'maskedPaths':['a']", "linux.maskedPaths[0]: expected an absolute path" },
		{ "'sysctl':{'net.core.somaxconn':'1'}", "there is no network namespace" },
		{ "'netDevices':{'eth0':{}}", "needs a network namespace" },
		{ "'netDevices':{'a/b':{}}", "invalid network device name" },
		{ "'netDevices':{'a':{'name':'0123456789abcdef'}}", "invalid network device name" },
		{ "'devices':[{'path':'/a','type':'x'}]", "linux.devices[0].type: expected c, b, u or p" },
		{ "'devices':[{'path':'/a','type':'c','major':4096}]", "highest device number" },
		{ "'devices':[{'path':'/a','type':'c','uid':-1}]", "uid: expected an integer from 0" },
		{ "'rootfsPropagation':'ro'", "linux.rootfsPropagation: expected private" },
		{ "'personality':{'domain':'BSD'}", "expected LINUX or LINUX32" },
		{ "'personality':{'domain':'LINUX','flags':['x']}", "defines none" },
		{ "'memoryPolicy':{}", "invalid memory policy mode" },
		{ "'memoryPolicy':{'mode':'MPOL_DEFAULT','nodes':'0-7'}", "mode requires 0 nodes but got 8" },
		{ "'memoryPolicy':{'mode':'MPOL_BIND'}", "at least one node" },
		{ "'memoryPolicy':{'mode':'MPOL_BIND','nodes':'0-99999'}", "invalid memory policy nodes: expected" },
		{ "'memoryPolicy':{'mode':'MPOL_LOCAL','flags':['x']}", "invalid memory policy flag" },
		{ "'intelRdt':{'closID':'../x'}", "closID: expected the name of one folder" },
		{ "'intelRdt':{'memBwSchema':'L3:0=1'}", "starts with MB:" },
		{ "'intelRdt':{'schemata':['a\\nb']}", "schemata[0]: must be one line" },
	};
	assert_refusals("'linux':{", "}", cases, COUNT_OF(cases));
}

static void the_user_must_be_mapped_in_a_new_user_namespace(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	static const struct refusal cases[] = {
		{ "'uid':1", "process.user.uid: 1 is not mapped by linux.uidMappings" },
		{ "'gid':1", "process.user.gid: 1 is not mapped by linux.gidMappings" },
	};
	assert_refusals("'linux':{'namespaces':[{'type':'user'}],'uidMappings':" ONE_ID ",'gidMappings':" ONE_ID "},"
	                "'process':{'args':['x'],'cwd':'/','user':{",
	                "}}", cases, COUNT_OF(cases));
	struct spec *joined = config_with(&arena, "'linux':{'namespaces':[{'type':'user','path':'/u'}]},"
	                                          "'process':{'args':['x'],'cwd':'/','user':{'uid':1}}");
	assert_int_equal(joined->process->uid, 1);
}

static void both_examples_parse(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec *spec;
	struct error err;
	assert_int_equal(spec_parse(&arena, spec_example(&arena, false, 7, 8), "/b", &spec, &err), 0);
	assert_string_equal(spec->hostname, "runberm");
	assert_true(spec->namespaces[NAMESPACE_NETWORK].listed && !spec->namespaces[NAMESPACE_USER].listed);
	assert_int_equal(spec->resources.devices.count, 1);

	assert_int_equal(spec_parse(&arena, spec_example(&arena, true, 7, 8), "/b", &spec, &err), 0);
	assert_true(spec->namespaces[NAMESPACE_NETWORK].listed && spec->namespaces[NAMESPACE_USER].listed);
	assert_true(spec->uid_maps.items[0].host_id == 7 && spec->gid_maps.items[0].host_id == 8);
	assert_true(spec->mounts.items[5].bind && spec->mounts.items[5].recursive);
}

static void assert_each_is_accepted(struct arena *arena, const struct json *words, const char *before,
                                    const char *after)
{
	assert_true(words->children.count > 0);
	FOR_EACH(word, words->children)
		config_with(arena, arena_printf(arena, "%s%s%s", before, word->text, after));
}

static void what_the_features_list_is_accepted(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct json_writer writer = { .text.arena = &arena };
	const struct json *features;
	struct error err;
	spec_write_features(&writer, "9.9");
	assert_int_equal(json_parse(&arena, json_written(&writer), JSON_STRICT, &features, &err), 0);

	const struct json *section = json_member(features, "linux");
	const struct json *seccomp = json_member(section, "seccomp");
	assert_each_is_accepted(&arena, json_member(section, "namespaces"),
	                        "'linux':{'namespaces':[{'path':'/n','type':'", "'}]}");
	assert_each_is_accepted(&arena, json_member(seccomp, "archs"), "'linux':{'seccomp':{'architectures':['",
	                        "']}}");
	assert_each_is_accepted(&arena, json_member(seccomp, "knownFlags"), "'linux':{'seccomp':{'flags':['", "']}}");
	assert_int_equal(json_member(seccomp, "supportedFlags")->children.count, 3);
	assert_string_equal(json_member(section, "capabilities")->children.items[40].text, "CAP_CHECKPOINT_RESTORE");
	assert_true(json_member(json_member(json_member(section, "mountExtensions"), "idmap"), "enabled")->boolean);
}

static size_t collect_values(const struct json *value, struct json **values, size_t count)
{
	values[count++] = (struct json *)value;
	if (value->type == JSON_ARRAY || value->type == JSON_OBJECT)
		FOR_EACH(child, value->children)
			count = collect_values(child, values, count);
	return count;
}

static void any_value_in_any_place_is_taken_or_refused_in_one_line(void **state)
{
	(void)state;
	uint64_t seed = 1;
	size_t accepted = 0;
	const size_t rounds = 2000;
	for (size_t round = 0; round < rounds; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		const struct json *config;
		const struct json *strangers;
		struct error err;
		struct json *values[256];
		assert_int_equal(json_parse(&arena, spec_example(&arena, round % 2, 1, 1), JSON_STRICT, &config, &err),
		                 0);
		struct bytes odd = requoted(&arena, "[null,true,-1,1.5,4294967295,1e99,'','..','/',[],[null],{},[{}]]");
		assert_int_equal(json_parse(&arena, odd, JSON_STRICT, &strangers, &err), 0);

		struct json *place = values[random_below(&seed, collect_values(config, values, 0))];
		const char *key = place->key;
		*place = strangers->children.items[random_below(&seed, strangers->children.count)];
		place->key = key;
		struct json_writer writer = { .text.arena = &arena };
		json_put_value(&writer, NULL, config);

		struct spec *spec;
		if (spec_parse(&arena, json_written(&writer), "/b", &spec, &err) < 0) {
			assert_true(err.code == EINVAL && err.message[0] && !strchr(err.message, '\n'));
			continue;
		}
		accepted++;
		assert_true(spec->root_path[0] == '/');
		assert_true(!spec->process || (spec->process->args.count > 0 && spec->process->uid != UINT32_MAX));
		FOR_EACH(mount, spec->mounts)
			assert_true(mount->destination[0] == '/' &&
			            (mount->bind ? mount->source[0] == '/' : !!mount->type));
	}
	assert_in_range(accepted, 1, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_resolved_against_the_bundle),
		cmocka_unit_test(a_config_is_read_as_go_reads_it),
		cmocka_unit_test(a_bom_and_crlf_change_nothing),
		cmocka_unit_test(a_document_that_is_no_config_is_refused),
		cmocka_unit_test(bad_top_level_fields_are_refused),
		cmocka_unit_test(each_kind_of_hook_keeps_its_arguments_as_given),
		cmocka_unit_test(the_linux_section_becomes_the_kernels_numbers),
		cmocka_unit_test(a_device_keeps_only_permission_bits),
		cmocka_unit_test(sysctls_become_paths),
		cmocka_unit_test(a_sysctl_that_would_reach_the_host_is_refused),
		cmocka_unit_test(bad_linux_fields_are_refused),
		cmocka_unit_test(the_user_must_be_mapped_in_a_new_user_namespace),
		cmocka_unit_test(both_examples_parse),
		cmocka_unit_test(what_the_features_list_is_accepted),
		cmocka_unit_test(any_value_in_any_place_is_taken_or_refused_in_one_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
