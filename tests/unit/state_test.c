#include "unit.h"

#include <fcntl.h>

#include "base/file.h"
#include "lifecycle/state.h"

/* As version 1 wrote it. It must open in every later release, so this file never changes. */
#define VERSION_1 "tests/fuzz/corpus/state/version-1.json"

static void assert_is_the_sample(const struct container *container)
{
	assert_string_equal(container->bundle, "/srv/bundle");
	assert_int_equal(container->pid, 4242);
	assert_int_equal(container->start_time, 987654);
	assert_int_equal(container->cgroup.hierarchies.count, 1);
	assert_string_equal(container->cgroup.hierarchies.items[0].controllers, "");
	assert_string_equal(container->cgroup.hierarchies.items[0].path, "/sys/fs/cgroup/sample");
	assert_string_equal(pairs_find(container->annotations, "empty"), "");

	struct error err;
	const struct profile *profile;
	assert_int_equal(policy_restore(container->arena, container->profile, &profile, &err), 0);
	assert_string_equal(policy_name(profile), "default");
}

static void version_1_opens_whole_and_survives_a_rewrite(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct bytes text;
	assert_int_equal(file_read(&arena, AT_FDCWD, source_path(&arena, VERSION_1), INPUT_FILE_MAX, &text, &err), 0);
	struct container first = { .arena = &arena };
	assert_int_equal(state_decode(&first, text, &err), 0);
	assert_is_the_sample(&first);

	struct container second = { .arena = &arena };
	assert_int_equal(state_decode(&second, state_encode(&first), &err), 0);
	assert_is_the_sample(&second);
}

static void a_later_version_is_refused(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;
	struct container container = { .arena = &arena };
	const char *text = "{\"version\": 2}";
	assert_int_equal(state_decode(&container, (struct bytes){ text, strlen(text) }, &err), -EINVAL);
	assert_contains(err.message, "newer runberm");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_opens_whole_and_survives_a_rewrite),
		cmocka_unit_test(a_later_version_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
