#include "isolated.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/procfs.h"

#define DOMAIN_NAME "sys/kernel/domainname"

static void cover_with_canary(void)
{
	isolated_enter_tmpfs();
	isolated_shell("touch canary && chmod 666 canary && mount --bind canary /proc/" DOMAIN_NAME);
}

ISOLATED_TEST(a_mount_cannot_redirect_a_write)
{
	struct error err;
	char name[64];
	cover_with_canary();
	int fd = procfs_open(&err);
	assert_ok(fd, err);
	assert_ok(procfs_set(fd, DOMAIN_NAME, "example", &err), err);
	assert_int_equal(getdomainname(name, sizeof(name)), 0);
	assert_string_equal(name, "example");
	isolated_shell("test ! -s canary");

	assert_ok(file_set(AT_FDCWD, "/proc/" DOMAIN_NAME, "by path", &err), err);
	isolated_shell("test -s canary");
}

static void refuse_the_covered_file(void)
{
	struct error err;
	int fd = procfs_open(&err);
	assert_ok(fd, err);
	assert_ok(procfs_set(fd, "thread-self/comm", "renamed", &err), err);
	assert_int_equal(procfs_set(fd, DOMAIN_NAME, "example", &err), -EXDEV);
}

ISOLATED_TEST(the_fallback_crosses_no_mount)
{
	cover_with_canary();
	isolated_run_unprivileged(refuse_the_covered_file);
	isolated_shell("test ! -s canary");
}

static void refuse_proc(void)
{
	struct error err;
	assert_int_equal(procfs_open(&err), -EXDEV);
}

ISOLATED_TEST(the_fallback_takes_only_the_root_of_a_real_proc)
{
	assert_int_equal(mount("/proc/sys", "/proc", NULL, MS_BIND, NULL), 0);
	isolated_run_unprivileged(refuse_proc);
	assert_int_equal(mount("tmpfs", "/proc", "tmpfs", 0, NULL), 0);
	isolated_run_unprivileged(refuse_proc);
}

ISOLATED_TEST(no_path_leads_out_and_a_bad_value_is_named)
{
	struct error err;
	int fd = procfs_open(&err);
	assert_ok(procfs_open_file(fd, "thread-self/status", O_RDONLY, &err), err);
	static const char *const paths[] = { "self/root/etc", "self/exe", "../etc", "/etc" };
	FOR_EACH_IN_TABLE(path, paths) {
		int result = procfs_open_file(fd, *path, O_RDONLY, &err);
		assert_true(result == -ELOOP || result == -EXDEV);
	}
	assert_int_equal(procfs_set(fd, "sys/net/ipv4/ip_default_ttl", "many", &err), -EINVAL);
	assert_contains(err.message, "/proc/sys/net/ipv4/ip_default_ttl");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mount_cannot_redirect_a_write),
		cmocka_unit_test(the_fallback_crosses_no_mount),
		cmocka_unit_test(the_fallback_takes_only_the_root_of_a_real_proc),
		cmocka_unit_test(no_path_leads_out_and_a_bad_value_is_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
