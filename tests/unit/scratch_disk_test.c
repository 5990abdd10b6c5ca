#include "isolated.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "sandbox/scratch_disk.h"

#define MIB ((uint64_t)1024 * 1024)

static struct overlay_plan prepare(uint64_t size, uint64_t inodes)
{
	if (access("/dev/loop-control", W_OK) < 0)
		isolated_skip("needs loop devices");
	isolated_enter_tmpfs();
	return (struct overlay_plan){ OVERLAY_DISK, size, inodes, "/tmp/disks", false };
}

static int open_disk(struct overlay_plan plan)
{
	struct error err;
	int fd = scratch_disk_open(&plan, &err);
	assert_ok(fd, err);
	return fd;
}

static uint64_t host_bytes(void)
{
	struct statvfs status;
	assert_int_equal(statvfs("/tmp", &status), 0);
	return (status.f_blocks - status.f_bfree) * status.f_frsize;
}

/* A loop device holds its file, so no bytes means no device either. The kernel may let go in the background. */
static void assert_nothing_left(void)
{
	for (int tries = 0; tries < 1000 && host_bytes() > 0; tries++)
		usleep(10000);
	assert_int_equal(host_bytes(), 0);
	isolated_shell("test -z \"$(find /tmp ! -type d)\"");
}

/* Tries to write 32 MiB, and returns how much fitted. */
static uint64_t fill(int disk_fd)
{
	static const char block[65536] = "data";
	AUTO_CLOSE int fd = openat(disk_fd, "big", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	uint64_t total = 0;
	int result = 0;
	while (total < 32 * MIB && (result = fd_write_all(fd, block, sizeof(block))) == 0)
		total += sizeof(block);
	assert_true(result == 0 || result == -ENOSPC);
	assert_int_equal(fsync(fd), 0);
	return total;
}

ISOLATED_TEST(the_size_binds_and_nothing_is_left)
{
	struct overlay_plan plan = prepare(16 * MIB, 0);
	int fd = open_disk(plan);
	AUTO_CLOSEDIR DIR *root = fd_open_directory(fd, ".");
	assert_null(fd_next_entry(root));
	fd_close_directory(&root);
	assert_in_range(fill(fd), 12 * MIB, 16 * MIB);
	assert_in_range(host_bytes(), 12 * MIB, 16 * MIB);
	close(fd);
	assert_nothing_left();

	plan.size = 64 * MIB;
	assert_int_equal(fill(open_disk(plan)), 32 * MIB);
}

ISOLATED_TEST(the_number_of_inodes_binds)
{
	int fd = open_disk(prepare(16 * MIB, 128));
	int made = 0;
	for (char name[16]; made < 1000; made++) {
		snprintf(name, sizeof(name), "%d", made);
		AUTO_CLOSE int file_fd = openat(fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
		if (file_fd < 0)
			break;
	}
	assert_int_equal(errno, ENOSPC);
	assert_in_range(made, 100, 128);
}

ISOLATED_TEST(a_large_disk_starts_sparse)
{
	open_disk(prepare(MIB * 1024 * 64, 0));
	assert_in_range(host_bytes(), 1, 16 * MIB);
}

ISOLATED_TEST(disks_made_at_once_by_processes_that_die_leave_nothing)
{
	struct overlay_plan plan = prepare(4 * MIB, 0);
	for (int i = 0; i < 6; i++) {
		if (fork() == 0) {
			open_disk(plan);
			raise(SIGKILL);
		}
	}
	for (int i = 0, status; i < 6; i++)
		assert_true(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	assert_nothing_left();
}

ISOLATED_TEST(a_full_host_or_a_tiny_size_is_one_line)
{
	struct overlay_plan plan = prepare(4096, 0);
	struct error err;
	assert_int_equal(scratch_disk_open(&plan, &err), -EINVAL);
	assert_contains(err.message, "at least 1MiB");

	isolated_shell("mount -t tmpfs -o size=8k tmpfs /tmp");
	plan.size = 64 * MIB;
	assert_true(scratch_disk_open(&plan, &err) < 0);
	assert_contains(err.message, "mkfs.ext4 failed in /tmp/disks");
	assert_null(strchr(err.message, '\n'));
	assert_nothing_left();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_size_binds_and_nothing_is_left),
		cmocka_unit_test(the_number_of_inodes_binds),
		cmocka_unit_test(a_large_disk_starts_sparse),
		cmocka_unit_test(disks_made_at_once_by_processes_that_die_leave_nothing),
		cmocka_unit_test(a_full_host_or_a_tiny_size_is_one_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
