#include <linux/ioprio.h>
#include <linux/sched.h>
#include <sys/capability.h>
#include <sys/resource.h>

#include "spec_support.h"

static struct spec_process *process_with(struct arena *arena, const char *members)
{
	struct spec_process *process = NULL;
	struct error err;
	const char *text = arena_printf(arena, "{'args':['sh',''],'cwd':'/',%s}", members);
	assert_int_equal(spec_parse_process(arena, requoted(arena, text), &process, &err), 0);
	return process;
}

static void a_process_file_gives_its_values(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_process *process =
		process_with(&arena, "'consoleSize':{'height':30,'width':100},'env':['A=1','A=2','B='],'oomScoreAdj':0,"
	                             "'user':{'uid':1,'gid':3721906406,'umask':63,'additionalGids':[4294967294]},"
	                             "'rlimits':[{'type':'RLIMIT_CORE','soft':1,'hard':18446744073709551615}]");
	assert_true(process->console_height == 30 && process->console_width == 100);
	assert_int_equal(process->gid, 3721906406);
	assert_int_equal(process->additional_gids.items[0], 4294967294);
	assert_int_equal(process->umask.value, 0077);
	assert_int_equal(process->env.count, 3);
	assert_string_equal(process->args.items[1], "");
	assert_true(process->oom_score_adj.set);
	assert_int_equal(process->rlimits.items[0].resource, RLIMIT_CORE);
	assert_true(process->rlimits.items[0].hard == RLIM_INFINITY);
	assert_string_equal(spec_rlimit_name(RLIMIT_CORE), "RLIMIT_CORE");
	assert_null(process->capabilities);
}

static void a_later_null_does_not_turn_a_user_into_root(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	assert_int_equal(process_with(&arena, "'user':{'uid':7,'uid':null},'user':null,'user':{'gid':1}")->uid, 7);
}

static void capabilities_become_bits_and_unknown_ones_are_kept_once(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_capabilities *sets =
		process_with(&arena,
	                     "'capabilities':{'bounding':['CAP_CHOWN','CAP_NEW'],'effective':['cap_kill','CAP_NEW'],"
	                     "'inheritable':['CAP_BPF'],'permitted':['CAP_FOWNER'],'ambient':['CAP_SETUID']}")
			->capabilities;
	assert_int_equal(sets->bounding, 1 << CAP_CHOWN);
	assert_int_equal(sets->effective, 1 << CAP_KILL);
	assert_int_equal(sets->inheritable, UINT64_C(1) << CAP_BPF);
	assert_int_equal(sets->permitted, 1 << CAP_FOWNER);
	assert_int_equal(sets->ambient, 1 << CAP_SETUID);
	assert_int_equal(sets->unknown.count, 1);
	assert_string_equal(spec_capability_name(&arena, CAP_KILL), "CAP_KILL");

	static const char *const near_misses[] = {
		"", "21", "KILL", "CAP_", "CAP_KIL", "CAP_KILLS", "CAP_KILL,x", "all"
	};
	FOR_EACH_IN_TABLE(name, near_misses)
		assert_int_equal(spec_capability_number(*name), -1);
}

static void scheduling_becomes_the_kernels_numbers(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_process *process = process_with(
		&arena,
		"'scheduler':{'policy':'SCHED_DEADLINE','nice':19,'runtime':1,'deadline':2,'period':3,"
		"'flags':['SCHED_FLAG_RESET_ON_FORK','SCHED_FLAG_RECLAIM']},"
		"'ioPriority':{'class':'IOPRIO_CLASS_BE','priority':7},'execCPUAffinity':{'initial':'','final':'1-2'}");
	assert_int_equal(process->scheduler->policy, SCHED_DEADLINE);
	assert_int_equal(process->scheduler->flags, SCHED_FLAG_RESET_ON_FORK | SCHED_FLAG_RECLAIM);
	assert_true(process->scheduler->runtime == 1 && process->scheduler->deadline == 2 &&
	            process->scheduler->period == 3);
	assert_true(process->io_priority->class == IOPRIO_CLASS_BE && process->io_priority->level == 7);
	assert_null(process->initial_cpus);
	assert_int_equal(process->final_cpus->words[0], 6);
}

static void bad_process_fields_are_refused(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "'args':[]", "process.args: must not be empty" },
		{ "'args':'sh'", "process.args: expected an array, got \"sh\"" },
		{ "'cwd':'tmp'", "process.cwd: expected an absolute path" },
		{ "'cwd':''", "process.cwd: expected an absolute path" },
		{ "'env':['A=1','B']", "process.env[1]: expected NAME=VALUE" },
		{ "'env':['=1']", "the name is empty" },
		{ "'env':['']", "expected NAME=VALUE" },
		{ "'user':{'uid':4294967295}", "process.user.uid: expected an integer from 0 to 4294967294" },
		{ "'user':{'uid':4294967296}", "process.user.uid" },
		{ "'user':{'uid':-1}", "process.user.uid" },
		{ "'user':{'gid':1e3}", "process.user.gid" },
		{ "'user':{'gid':'0'}", "process.user.gid: expected an integer, got \"0\"" },
		{ "'user':{'additionalGids':[null]}", "additionalGids[0]: expected an integer, got null" },
		{ "'consoleSize':{'width':65536}", "width: expected an integer from 0 to 65535" },
		{ "'oomScoreAdj':1001", "from -1000 to 1000" },
		{ "'rlimits':[{'type':'RLIMIT_AS'},{'type':'RLIMIT_AS'}]", "rlimits[1]: RLIMIT_AS is listed twice" },
		{ "'rlimits':[{'type':'RLIMIT_X'}]", "got \"RLIMIT_X\"" },
		{ "'rlimits':[{'type':'RLIMIT_AS','soft':2,'hard':1}]", "above its hard limit" },
		{ "'rlimits':[{'type':'RLIMIT_AS','hard':18446744073709551616}]", "hard: expected an integer" },
		{ "'scheduler':{}", "scheduler.policy: is required" },
		{ "'scheduler':{'policy':'SCHED_OTHER','nice':20}", "nice must be" },
		{ "'scheduler':{'policy':'SCHED_IDLE','priority':1}", "priority is only" },
		{ "'scheduler':{'policy':'SCHED_RR','period':1}", "only for SCHED_DEADLINE" },
		{ "'ioPriority':{'class':'IOPRIO_CLASS_RT','priority':8}", "from 0 to 7" },
		{ "'execCPUAffinity':{'final':'3-1'}", "execCPUAffinity.final: expected a list" },
	};
	assert_refusals("'process':{'args':['sh'],'cwd':'/',", "}", cases, COUNT_OF(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_file_gives_its_values),
		cmocka_unit_test(a_later_null_does_not_turn_a_user_into_root),
		cmocka_unit_test(capabilities_become_bits_and_unknown_ones_are_kept_once),
		cmocka_unit_test(scheduling_becomes_the_kernels_numbers),
		cmocka_unit_test(bad_process_fields_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
