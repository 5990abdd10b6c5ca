/* References, configs and users. */
#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "task/image_config.h"
#include "task/image_reference.h"

#define ZEROS "sha256:0000000000000000000000000000000000000000000000000000000000000000"

static void test_references_get_their_full_names(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "debian", "docker.io/library/debian:latest" },
		{ "debian:12", "docker.io/library/debian:12" },
		{ "docker://debian:12", "docker.io/library/debian:12" },
		{ "index.docker.io/debian", "docker.io/library/debian:latest" },
		{ "team/tool:V1.2", "docker.io/team/tool:V1.2" },
		{ "localhost/tool", "localhost/tool:latest" },
		{ "registry.example:5000/a/b", "registry.example:5000/a/b:latest" },
		{ "debian:12@" ZEROS, "docker.io/library/debian@" ZEROS },
		{ "oci:layout", "/here/layout" },
		{ "oci:../layout/:1", "/layout:1" },
		{ "docker-archive:/a.tar:debian:12", "/a.tar:debian:12" },
		{ "./with:colon", "/here/with:colon" },
		{ "saved.tar.gz", "/here/saved.tar.gz" },
		{ "" },
		{ "Debian" },
		{ "-flag" },
		{ "debian:" },
		{ "debian:-1" },
		{ "a//b" },
		{ "a/../b" },
		{ "a b" },
		{ "debian@sha256:00" },
		{ "oci::tag" },
	};
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(row, cases) {
		struct image_reference reference;
		struct error err;
		const char *expected = (*row)[1];
		int result = image_reference_parse(&arena, (*row)[0], "/here", &reference, &err);
		assert_string_equal(result < 0 ? "refused" : reference.name, expected ? expected : "refused");
		if (result == 0)
			assert_int_equal(reference.source, reference.name[0] == '/' ? IMAGE_LOCAL : IMAGE_REGISTRY);
	}
}

static void test_a_folder_stands_in_only_for_a_name_without_a_tag(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *scratch = scratch_make(&arena);
	static const char *const names[] = { "tool", "tool:1" };
	FOR_EACH_IN_TABLE(name, names) {
		struct error err;
		struct image_reference reference;
		const char *marker = arena_printf(&arena, "%s/%s/oci-layout", scratch, *name);
		assert_int_equal(file_make_directories(AT_FDCWD, marker, 0700, &err), 0);
		assert_int_equal(image_reference_parse(&arena, *name, scratch, &reference, &err), 0);
		assert_int_equal(reference.source, name == names ? IMAGE_LOCAL : IMAGE_REGISTRY);
	}
	scratch_remove(scratch);
}

static int parse(struct arena *arena, const char *text, struct image_config *out, struct error *err)
{
	return image_config_parse(arena, (struct bytes){ text, strlen(text) }, out, err);
}

static void test_a_config_gives_the_process(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct image_config config;
	struct error err;
	assert_int_equal(parse(&arena,
	                       "{\"rootfs\":{},\"config\":{\"Env\":[\"A=\"],\"Entrypoint\":[\"\"],\"Cmd\":[\"a\",\"\"],"
	                       "\"WorkingDir\":\"../app/\",\"User\":\"\",\"Volumes\":null}}",
	                       &config, &err),
	                 0);
	assert_string_equal(config.env.items[0], "A=");
	assert_int_equal(config.entrypoint.count, 0);
	assert_int_equal(config.command.count, 2);
	assert_string_equal(config.working_directory, "/app");
	assert_null(config.user);

	static const char *const refused[][2] = {
		{ "{}", "rootfs" },
		{ "{\"rootfs\":{\"diff_ids\":[\"sha256:../x\"]}}", "no SHA-256 digest" },
		{ "{\"rootfs\":{},\"config\":{\"Env\":[\"A\"]}}", "NAME=VALUE" },
		{ "{\"rootfs\":{},\"config\":{\"Cmd\":\"a\"}}", "config.Cmd" },
	};
	FOR_EACH_IN_TABLE(row, refused) {
		assert_true(parse(&arena, (*row)[0], &config, &err) < 0);
		assert_contains(err.message, (*row)[1]);
	}
}

static void test_users_are_found_by_name_or_number(void **state)
{
	(void)state;
	static const char passwd[] =
		"\n#app:x:1:1\nbroken\nwide:x:4294967296:0\n2000:x:0:0\napp:x:1000:1001::/:/bin/sh\n"
		"app:x:5:5\nlost:x:7:none\n";
	static const char group[] = "staff:x:50:other,app\napps:x:60:apple\n70:x:0:\nvideo:x:44:app";
	static const char *const cases[][2] = {
		{ "app", "1000:1001 50 44" },
		{ "1000", "1000:1001 50 44" },
		{ "app:", "1000:1001 50 44" },
		{ "app:staff", "1000:50" },
		{ "1000:70", "1000:70" },
		{ "2000", "2000:0" },
		{ ":staff", "0:50" },
		{ "root:root", "0:0" },
		{ "ghost" },
		{ "app:ghost" },
		{ "wide" },
		{ "lost" },
		{ "4294967295" },
		{ "4294967296" },
		{ "0:4294967296" },
		{ "-1" },
	};
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(row, cases) {
		struct image image = IMAGE_NONE;
		struct error err;
		int result = image_user_resolve(&arena, (*row)[0], passwd, group, &image, &err);
		const char *found = arena_printf(&arena, "%u:%u", image.uid, image.gid);
		FOR_EACH(gid, image.additional_gids)
			found = arena_printf(&arena, "%s %u", found, *gid);
		assert_string_equal(result < 0 ? "refused" : found, (*row)[1] ? (*row)[1] : "refused");
	}
}

static void test_passwd_is_read_only_if_it_is_a_small_regular_file_in_the_image(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct image image = { .root = scratch_make(&arena) };
	struct error err;
	const char *passwd = arena_printf(&arena, "%s/etc/passwd", image.root);
	const char *real = arena_printf(&arena, "%s/real", image.root);
	assert_int_equal(image_user_look_up(&arena, "12:13", &image, &err), 0);
	assert_int_equal(image.gid, 13);

	assert_int_equal(mkdir(arena_printf(&arena, "%s/etc", image.root), 0700), 0);
	assert_int_equal(mkfifo(passwd, 0600), 0);
	assert_int_equal(image_user_look_up(&arena, "app", &image, &err), -ENODEV);

	assert_int_equal(file_create(AT_FDCWD, real, (struct bytes){ "app:x:7:8", 9 }, 0600, &err), 0);
	assert_true(unlink(passwd) == 0 && symlink(real, passwd) == 0);
	assert_int_equal(image_user_look_up(&arena, "app", &image, &err), -ESRCH);
	assert_true(unlink(passwd) == 0 && symlink("/real", passwd) == 0);
	assert_int_equal(image_user_look_up(&arena, "app", &image, &err), 0);
	assert_int_equal(image.uid, 7);

	assert_int_equal(truncate(real, 1 << 30), 0);
	assert_int_equal(image_user_look_up(&arena, "app", &image, &err), -EFBIG);
	scratch_remove(image.root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_references_get_their_full_names),
		cmocka_unit_test(test_a_folder_stands_in_only_for_a_name_without_a_tag),
		cmocka_unit_test(test_a_config_gives_the_process),
		cmocka_unit_test(test_users_are_found_by_name_or_number),
		cmocka_unit_test(test_passwd_is_read_only_if_it_is_a_small_regular_file_in_the_image),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
