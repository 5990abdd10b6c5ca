#include <linux/mount.h>

#include "spec/readers.h"
#include "spec_support.h"

#define ALL_ATIME (MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME)
#define ONE_ID "[{'containerID':0,'hostID':1000,'size':1}]"

static struct spec_mount mount_with(struct arena *arena, const char *members)
{
	return config_with(arena, arena_printf(arena, "'mounts':[{'destination':'a/./b',%s}]", members))
	        ->mounts.items[0];
}

static struct spec_mount sorted(struct arena *arena, const char *options)
{
	struct spec_mount mount = { .type = "tmpfs" };
	struct error err;
	assert_int_equal(spec_mount_apply_options(arena, text_split(arena, options, " "), &mount, &err), 0);
	return mount;
}

static void a_bind_is_known_by_its_type_or_by_an_option(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_mount mount = mount_with(&arena, "'type':'bind','source':'data','options':['size=1m','sync']");
	assert_true(mount.bind && !mount.recursive && !mount.type);
	assert_string_equal(mount.source, "/bundle/data");
	assert_string_equal(mount.destination, "/a/b");
	assert_int_equal(mount.data.count, 0);

	mount = mount_with(&arena, "'type':'none','source':'/x','options':['rbind','bind']");
	assert_true(mount.bind && mount.recursive && !mount.type);
	assert_string_equal(mount_with(&arena, "'type':'tmpfs','source':'shm'").source, "shm");
	assert_true(mount_with(&arena, "'options':['remount','ro']").remount);
}

static void options_become_attributes(void **state)
{
	(void)state;
	static const struct {
		const char *options;
		struct mount_attributes top;
		struct mount_attributes tree;
	} cases[] = {
		{ "bind", { 0, 0 }, { 0, 0 } },
		{ "bind ro", { MOUNT_ATTR_RDONLY, 0 }, { 0, 0 } },
		{ "ro rw", { 0, MOUNT_ATTR_RDONLY }, { 0, 0 } },
		{ "dev nodev,exec", { MOUNT_ATTR_NODEV, MOUNT_ATTR_NOEXEC }, { 0, 0 } },
		{ "nosuid nosymfollow", { MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOSYMFOLLOW, 0 }, { 0, 0 } },
		{ "atime norelatime diratime nostrictatime", { 0, 0 }, { 0, 0 } },
		{ "noatime atime", { 0, 0 }, { 0, 0 } },
		{ "relatime", { MOUNT_ATTR_RELATIME, ALL_ATIME }, { 0, 0 } },
		{ "noatime relatime", { MOUNT_ATTR_NOATIME, ALL_ATIME }, { 0, 0 } },
		{ "strictatime noatime", { MOUNT_ATTR_STRICTATIME, ALL_ATIME }, { 0, 0 } },
		{ "nodiratime norelatime", { MOUNT_ATTR_NODIRATIME, MOUNT_ATTR__ATIME }, { 0, 0 } },
		{ "rro rsuid", { 0, 0 }, { MOUNT_ATTR_RDONLY, MOUNT_ATTR_NOSUID } },
		{ "rnoatime", { 0, 0 }, { MOUNT_ATTR_NOATIME, MOUNT_ATTR__ATIME } },
		{ "ratime", { 0, 0 }, { MOUNT_ATTR_RELATIME, MOUNT_ATTR__ATIME } },
		{ "rnodiratime", { 0, 0 }, { MOUNT_ATTR_NODIRATIME, 0 } },
	};
	FOR_EACH_IN_TABLE(expected, cases) {
		AUTO_ARENA struct arena arena = { 0 };
		struct spec_mount mount = sorted(&arena, expected->options);
		assert_memory_equal(&mount.attributes, &expected->top, sizeof(expected->top));
		assert_memory_equal(&mount.recursive_attributes, &expected->tree, sizeof(expected->tree));
	}
}

static void data_is_split_at_commas_outside_quotes(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct spec_mount mount =
		sorted(&arena, "defaults mode=755,,context=\"a:c1,ro\",sync silent rprivate shared tmpcopyup");
	assert_string_equal(text_join(&arena, mount.data, " "), "mode=755 context=\"a:c1,ro\" sync");
	assert_int_equal(mount.attributes.set, 0);
	assert_int_equal(mount.propagation.items[0], MS_PRIVATE | MS_REC);
	assert_int_equal(mount.propagation.items[1], MS_SHARED);
	assert_true(mount.copy_up);
}

static void maps_alone_make_a_mount_idmapped(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
#define MAPPED "'type':'bind','source':'/x','uidMappings':" ONE_ID ",'gidMappings':" ONE_ID
	assert_int_equal(mount_with(&arena, MAPPED).idmap, MOUNT_IDMAP_TOP);
	assert_int_equal(mount_with(&arena, MAPPED ",'options':['ridmap']").idmap, MOUNT_IDMAP_RECURSIVE);
}

static void bad_mounts_are_refused(void **state)
{
	(void)state;
	static const struct refusal cases[] = {
		{ "'destination':''", "mounts[0].destination: expected a path" },
		{ "'source':'/x'", "mounts[0]: needs a type" },
		{ "'type':'bind'", "needs a source" },
		{ "'type':'tmpfs','options':['ro',1]", "mounts[0].options[1]: expected a string, got 1" },
		{ "'type':'tmpfs','options':['context=\\'a,b']", "options[0]: a quote is not closed" },
		{ "'type':'tmpfs','options':['idmap']", "only a new bind mount" },
		{ "'type':'bind','source':'/x','options':['idmap']", "or a user namespace" },
		{ "'type':'bind','source':'/x','uidMappings':" ONE_ID, "both uidMappings and gidMappings" },
		{ "'type':'bind','source':'/x','gidMappings':" ONE_ID, "both uidMappings and gidMappings" },
	};
	assert_refusals("'mounts':[{'destination':'/a',", "}]", cases, COUNT_OF(cases));
}

/* The conditions under which mount_setattr does not answer EINVAL. */
static void assert_kernel_takes(struct mount_attributes attributes)
{
	uint64_t known = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC |
	                 MOUNT_ATTR_NOSYMFOLLOW | ALL_ATIME;
	uint64_t mode = attributes.set & MOUNT_ATTR__ATIME;
	assert_int_equal((attributes.set | attributes.clear) & ~known, 0);
	assert_int_equal(attributes.set & attributes.clear & ~(uint64_t)MOUNT_ATTR__ATIME, 0);
	assert_true(mode == MOUNT_ATTR_RELATIME || mode == MOUNT_ATTR_NOATIME || mode == MOUNT_ATTR_STRICTATIME);
	if (mode != 0 || attributes.clear & MOUNT_ATTR__ATIME)
		assert_int_equal(attributes.clear & MOUNT_ATTR__ATIME, MOUNT_ATTR__ATIME);
}

static void any_options_give_valid_attributes_and_lift_only_what_they_name(void **state)
{
	(void)state;
	uint64_t seed = 2;
	for (int round = 0; round < 3000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct strings names = spec_mount_option_names(&arena);
		struct strings options = { 0 };
		for (size_t left = random_below(&seed, 12); left > 0; left--)
			*LIST_PUSH(&arena, options) = names.items[random_below(&seed, names.count)];
		struct spec_mount mount = sorted(&arena, text_join(&arena, options, ","));
		assert_kernel_takes(mount.attributes);
		assert_kernel_takes(mount.recursive_attributes);
		assert_true(!(mount.attributes.clear & MOUNT_ATTR_RDONLY) || strings_contain(options, "rw"));
		assert_true(!(mount.attributes.clear & MOUNT_ATTR_NOSUID) || strings_contain(options, "suid"));
		assert_true(!(mount.attributes.clear & MOUNT_ATTR_NODEV) || strings_contain(options, "dev"));
		assert_true(!(mount.attributes.clear & MOUNT_ATTR_NOEXEC) || strings_contain(options, "exec"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bind_is_known_by_its_type_or_by_an_option),
		cmocka_unit_test(options_become_attributes),
		cmocka_unit_test(data_is_split_at_commas_outside_quotes),
		cmocka_unit_test(maps_alone_make_a_mount_idmapped),
		cmocka_unit_test(bad_mounts_are_refused),
		cmocka_unit_test(any_options_give_valid_attributes_and_lift_only_what_they_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
