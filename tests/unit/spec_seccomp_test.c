#include <linux/seccomp.h>
#include <seccomp.h>

#include "spec_support.h"

static struct spec_seccomp *filter_with(struct arena *arena, const char *members)
{
	return config_with(arena, arena_printf(arena, "'linux':{'seccomp':{%s}}", members))->seccomp;
}

static void actions_carry_their_errno_which_is_eperm_unless_given(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_seccomp *filter = filter_with(
		&arena,
		"'defaultAction':'SCMP_ACT_ERRNO','defaultErrnoRet':38,'syscalls':["
		"{'names':['a'],'action':'SCMP_ACT_ERRNO'},{'names':['b'],'action':'SCMP_ACT_ERRNO','errnoRet':0},"
		"{'names':['c'],'action':'SCMP_ACT_TRACE'},{'names':['d'],'action':'SCMP_ACT_ALLOW','errnoRet':5}]");
	assert_int_equal(filter->default_action, SCMP_ACT_ERRNO(ENOSYS));
	assert_int_equal(filter->rules.items[0].action, SCMP_ACT_ERRNO(EPERM));
	assert_int_equal(filter->rules.items[1].action, SCMP_ACT_ERRNO(0));
	assert_int_equal(filter->rules.items[2].action, SCMP_ACT_TRACE(EPERM));
	assert_int_equal(filter->rules.items[3].action, SCMP_ACT_ALLOW);
	assert_int_equal(filter_with(&arena, "'defaultAction':'SCMP_ACT_KILL'")->default_action, SCMP_ACT_KILL);
}

static void a_rule_may_repeat_the_default_and_name_an_unknown_call(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_seccomp *filter = filter_with(
		&arena,
		"'defaultAction':'SCMP_ACT_ALLOW','architectures':['SCMP_ARCH_X32'],'syscalls':[{'names':['future'],"
		"'action':'SCMP_ACT_ALLOW','args':[{'index':5,'value':18446744073709551615,'valueTwo':2,"
		"'op':'SCMP_CMP_MASKED_EQ'}]}]");
	const struct spec_seccomp_argument *argument = filter->rules.items[0].arguments.items;
	assert_true(argument->index == 5 && argument->value == UINT64_MAX && argument->value_two == 2);
	assert_int_equal(argument->op, SCMP_CMP_MASKED_EQ);
	assert_int_equal(filter->architectures.items[0], SCMP_ARCH_X32);
}

static void no_flags_differ_from_an_empty_list_of_them(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	assert_false(filter_with(&arena, "'defaultAction':'SCMP_ACT_LOG'")->flags_given);
	assert_true(filter_with(&arena, "'defaultAction':'SCMP_ACT_LOG','flags':[]")->flags_given);
	struct spec_seccomp *filter = filter_with(
		&arena,
		"'defaultAction':'SCMP_ACT_LOG','flags':['SECCOMP_FILTER_FLAG_TSYNC','SECCOMP_FILTER_FLAG_LOG']");
	assert_int_equal(filter->flags, SECCOMP_FILTER_FLAG_LOG);
}

static void an_empty_section_is_no_filter_but_an_empty_allow_list_is_an_error(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_seccomp *filter;
	struct error err;
	assert_null(filter_with(&arena, "'defaultAction':''"));
	assert_int_equal(spec_decode_seccomp(&arena, &(struct json){ .type = JSON_OBJECT }, &filter, &err), -EINVAL);
}

static void bad_filters_are_refused(void **state)
{
	(void)state;
#define NOTIFY(call) "'syscalls':[{'names':['" call "'],'action':'SCMP_ACT_NOTIFY'}]"
	static const struct refusal cases[] = {
		{ "'defaultAction':'SCMP_ACT_NOTIFY'", "cannot be used as default action" },
		{ "'defaultAction':'ALLOW'", "linux.seccomp.defaultAction: expected SCMP_ACT_ALLOW" },
		{ "'defaultAction':''," NOTIFY("mkdir"), "no defaultAction" },
		{ NOTIFY("mkdir"), "needs a listenerPath" },
		{ "'listenerPath':'/s'," NOTIFY("write"), "SCMP_ACT_NOTIFY cannot be used for the write syscall" },
		{ "'listenerPath':'/s'," NOTIFY("sendmsg"), "for the sendmsg syscall" },
		{ "'architectures':['SCMP_ARCH_VAX']", "got \"SCMP_ARCH_VAX\"" },
		{ "'flags':['SECCOMP_FILTER_FLAG_NEW_LISTENER']", "flags[0]: expected" },
		{ "'syscalls':[{'names':['a']}]", "syscalls[0].action: is required" },
		{ "'syscalls':[{'action':'SCMP_ACT_ERRNO','errnoRet':4095}]", "at most 4094" },
		{ "'syscalls':[{'action':'SCMP_ACT_ERRNO','errnoRet':2147418112}]", "errnoRet: expected an integer" },
		{ "'syscalls':[{'action':'SCMP_ACT_LOG','args':[{'index':6,'op':'SCMP_CMP_EQ'}]}]", "from 0 to 5" },
	};
	assert_refusals("'linux':{'seccomp':{'defaultAction':'SCMP_ACT_ALLOW',", "}}", cases, COUNT_OF(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(actions_carry_their_errno_which_is_eperm_unless_given),
		cmocka_unit_test(a_rule_may_repeat_the_default_and_name_an_unknown_call),
		cmocka_unit_test(no_flags_differ_from_an_empty_list_of_them),
		cmocka_unit_test(an_empty_section_is_no_filter_but_an_empty_allow_list_is_an_error),
		cmocka_unit_test(bad_filters_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
