#include "isolated.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "sandbox/lsm.h"

#define CONTEXT "system_u:system_r:container_t:s0"

static void hide_modules(void)
{
	assert_int_equal(mount("tmpfs", "/sys", "tmpfs", 0, NULL), 0);
}

ISOLATED_TEST(a_label_that_the_host_cannot_apply_names_its_field)
{
	static const struct {
		struct spec_process process;
		const char *mount_label, *message;
	} rows[] = {
		{ { .apparmor_profile = "web" }, NULL, "process.apparmorProfile: cannot apply \"web\"" },
		{ { .selinux_label = CONTEXT }, NULL, "process.selinuxLabel: cannot apply" },
		{ { 0 }, CONTEXT, "linux.mountLabel: cannot apply" },
		{ { 0 }, CONTEXT "\",suid", "linux.mountLabel: a label cannot hold a quote" },
	};
	hide_modules();
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(row, rows) {
		struct lsm_labels labels;
		struct error err;
		assert_true(lsm_prepare(&arena, &row->process, row->mount_label, &labels, &err) < 0);
		assert_contains(err.message, row->message);
	}
}

ISOLATED_TEST(unconfined_is_applied_only_where_there_is_apparmor)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct spec_process process = { .apparmor_profile = "unconfined" };
	struct lsm_labels labels;
	struct error err;
	hide_modules();
	assert_ok(lsm_prepare(&arena, &process, NULL, &labels, &err), err);
	assert_null(labels.apparmor_profile);
	assert_ok(lsm_label_exec(&labels, -1, &err), err);
	assert_ok(lsm_label_keyrings(&labels, -1, &err), err);
	assert_ok(lsm_label_mount(&labels, -1, &err), err);

	isolated_shell("mkdir -p /sys/module/apparmor/parameters && echo Y >/sys/module/apparmor/parameters/enabled");
	assert_ok(lsm_prepare(&arena, &process, NULL, &labels, &err), err);
	assert_string_equal(labels.apparmor_profile, "unconfined");
	/* This loads the library, which finds no policy to ask, and so leaves the profile for the kernel to judge. */
	assert_ok(lsm_prepare(&arena, &(struct spec_process){ .apparmor_profile = "web" }, NULL, &labels, &err), err);
	assert_string_equal(labels.apparmor_profile, "web");
}

ISOLATED_TEST(each_label_goes_to_its_own_file_or_is_an_error)
{
	const struct lsm_labels labels = { .apparmor_profile = "web", .selinux_process = CONTEXT };
	struct error err;
	isolated_enter_tmpfs();
	int fd = open(".", O_PATH | O_CLOEXEC);
	assert_int_equal(lsm_label_exec(&labels, fd, &err), -ENOENT);
	assert_contains(err.message, "process.apparmorProfile");

	isolated_shell(
		"mkdir -p thread-self/attr/apparmor && cd thread-self/attr && touch exec keycreate apparmor/exec");
	assert_ok(lsm_label_exec(&labels, fd, &err), err);
	assert_ok(lsm_label_keyrings(&labels, fd, &err), err);
	isolated_shell("cd thread-self/attr && grep -qx 'exec web' apparmor/exec && "
	               "grep -qx " CONTEXT " exec && grep -qx " CONTEXT " keycreate");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_label_that_the_host_cannot_apply_names_its_field),
		cmocka_unit_test(unconfined_is_applied_only_where_there_is_apparmor),
		cmocka_unit_test(each_label_goes_to_its_own_file_or_is_an_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
