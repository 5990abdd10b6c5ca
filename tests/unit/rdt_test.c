/* A tmpfs stands in for resctrl, so a new group comes without its files. */
#include "isolated.h"

#include <fcntl.h>
#include <stdlib.h>

#include "sandbox/rdt.h"
#include "sandbox/rdt_group.h"

static struct rdt_group make_group(const struct spec_intel_rdt *rdt)
{
	isolated_enter_tmpfs();
	isolated_shell("mkdir -p mon_groups gold/mon_groups && touch tasks gold/tasks && echo L3:0=0f >gold/schemata");
	return (struct rdt_group){ open(".", O_PATH | O_CLOEXEC), rdt, "box" };
}

static void schemata_are_compared_by_meaning(void **state)
{
	(void)state;
	const char *present = "    L3:0=0ff;1=7f0\n    MB:0= 20;1=100\n";
	static const char *const same[] = { "", "L3:1=7F0", "L3:0=0xff;1=7f0;\nMB:0=20\n", "L3:0=1\nL3:0=ff" };
	static const char *const other[] = {
		"L3:0=f", "L3:2=ff", "L2:0=ff", "L3:0=ff\nL3:0=1", "MB:0=2", "L3", "L3:0"
	};
	FOR_EACH_IN_TABLE(wanted, same)
		assert_true(rdt_schemata_match(present, *wanted));
	FOR_EACH_IN_TABLE(wanted, other)
		assert_false(rdt_schemata_match(present, *wanted));
}

ISOLATED_TEST(without_resctrl_the_field_is_an_error)
{
	if (system("grep -q resctrl /proc/self/mounts") == 0)
		isolated_shell("umount -a -t resctrl");
	const struct spec_intel_rdt rdt = { 0 };
	struct error err;
	assert_ok(rdt_create(NULL, "box", &err), err);
	assert_int_equal(rdt_create(&rdt, "box", &err), -EOPNOTSUPP);
	assert_contains(err.message, "linux.intelRdt: resctrl is not mounted");
	assert_ok(rdt_destroy(&rdt, "box", &err), err);
}

ISOLATED_TEST(a_group_named_for_the_container_comes_and_goes_with_it)
{
	struct spec_intel_rdt rdt = { 0 };
	struct rdt_group group = make_group(&rdt);
	struct error err;
	assert_ok(rdt_group_check(&group, &err), err);
	assert_ok(rdt_group_create(&group, &err), err);
	assert_int_equal(rdt_group_check(&group, &err), -EEXIST);
	assert_ok(rdt_group_destroy(&group, &err), err);
	assert_ok(rdt_group_destroy(&group, &err), err);
	isolated_shell("test ! -e box");

	rdt.l3_cache_schema = "L3:0=f";
	assert_true(rdt_group_create(&group, &err) < 0);
	assert_contains(err.message, "L3:0=f");
	isolated_shell("test ! -e box");
}

ISOLATED_TEST(a_shared_class_is_compared_and_kept)
{
	struct spec_intel_rdt rdt = { .clos_id = "gold", .l3_cache_schema = "L3:0=f0", .enable_monitoring = true };
	struct rdt_group group = make_group(&rdt);
	struct error err;
	assert_int_equal(rdt_group_create(&group, &err), -EEXIST);
	rdt.schemata = (struct strings){ (const char *[]){ "L3:0=f" }, 1 };
	assert_ok(rdt_group_create(&group, &err), err);
	isolated_shell("touch gold/mon_groups/box/tasks");
	assert_ok(rdt_group_add_process(&group, 42, &err), err);
	isolated_shell(
		"grep -qx 42 gold/tasks && grep -qx 42 gold/mon_groups/box/tasks && rm gold/mon_groups/box/tasks");
	assert_ok(rdt_group_destroy(&group, &err), err);
	isolated_shell("test ! -e gold/mon_groups/box && grep -qx L3:0=0f gold/schemata");
}

ISOLATED_TEST(a_class_without_schemata_must_exist)
{
	struct spec_intel_rdt rdt = { .clos_id = "silver" };
	struct rdt_group group = make_group(&rdt);
	struct error err;
	assert_int_equal(rdt_group_create(&group, &err), -ENOENT);
	rdt.clos_id = "/";
	assert_ok(rdt_group_create(&group, &err), err);
	assert_ok(rdt_group_add_process(&group, 42, &err), err);
	isolated_shell("grep -qx 42 tasks && test ! -e silver");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(schemata_are_compared_by_meaning),
		cmocka_unit_test(without_resctrl_the_field_is_an_error),
		cmocka_unit_test(a_group_named_for_the_container_comes_and_goes_with_it),
		cmocka_unit_test(a_shared_class_is_compared_and_kept),
		cmocka_unit_test(a_class_without_schemata_must_exist),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
