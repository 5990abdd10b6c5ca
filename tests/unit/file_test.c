#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "unit.h"

static int open_folder(int dir_fd, const char *path)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	assert_true(fd >= 0);
	return fd;
}

static void a_file_is_created_once_and_replaced_whole(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *scratch = scratch_make(&arena);
	AUTO_CLOSE int dir_fd = open_folder(AT_FDCWD, scratch);
	struct error err;
	struct bytes content;
	assert_int_equal(file_create(dir_fd, "f", (struct bytes){ "first", 5 }, 0600, &err), 0);
	assert_int_equal(file_create(dir_fd, "f", (struct bytes){ "x", 1 }, 0600, &err), -EEXIST);
	assert_int_equal(file_replace(dir_fd, "f", (struct bytes){ "new", 3 }, 0600, &err), 0);
	assert_int_equal(file_read(&arena, dir_fd, "f", 3, &content, &err), 0);
	assert_string_equal(content.data, "new");
	assert_int_equal(file_read(&arena, dir_fd, "f", 2, &content, &err), -EFBIG);
	assert_int_equal(file_set(dir_fd, "missing", "1", &err), -ENOENT);
	assert_string_equal(err.message, "open missing: no such file or directory");
	scratch_remove(scratch);
}

static void a_failed_replacement_leaves_no_draft(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *scratch = scratch_make(&arena);
	const char *folder = arena_printf(&arena, "%s/folder", scratch);
	struct error err;
	assert_int_equal(mkdir(folder, 0700), 0);
	assert_int_equal(file_replace(AT_FDCWD, folder, (struct bytes){ "x", 1 }, 0600, &err), -EISDIR);
	assert_int_equal(rmdir(folder), 0);
	assert_int_equal(rmdir(scratch), 0);
}

static void a_stream_is_read_up_to_the_limit(void **state)
{
	(void)state;
	static const size_t sizes[] = { 0, 1, 4095, 4096, 4097 };
	FOR_EACH_IN_TABLE(size, sizes) {
		AUTO_ARENA struct arena arena = { 0 };
		struct bytes content;
		struct error err;
		int ends[2];
		assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
		assert_int_equal(fd_write_all(ends[1], memset(arena_alloc(&arena, *size, 1), 'x', *size), *size), 0);
		close(ends[1]);
		assert_int_equal(file_read_fd(&arena, ends[0], "pipe", *size, &content, &err), 0);
		assert_true(content.size == *size && strlen(content.data) == *size);
		close(ends[0]);
		assert_int_equal(file_read(&arena, AT_FDCWD, "/dev/zero", *size, &content, &err), -EFBIG);
	}
}

static void folders_are_made_but_not_beneath_a_file(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *scratch = scratch_make(&arena);
	AUTO_CLOSE int dir_fd = open_folder(AT_FDCWD, scratch);
	struct error err;
	assert_int_equal(file_make_directories(dir_fd, "a//b/c/", 0700, &err), 0);
	assert_int_equal(file_make_directories(dir_fd, "a/b/c", 0700, &err), 0);
	assert_int_equal(file_create(dir_fd, "a/b/c/f", (struct bytes){ "", 0 }, 0600, &err), 0);
	assert_int_equal(file_make_directories(dir_fd, "a/b/c/f/g", 0700, &err), -ENOTDIR);
	scratch_remove(scratch);
}

static void a_very_deep_tree_is_removed_without_following_its_links(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	const char *scratch = scratch_make(&arena);
	AUTO_CLOSE int dir_fd = open_folder(AT_FDCWD, scratch);
	struct error err;
	assert_int_equal(file_make_directories(dir_fd, "kept/canary", 0700, &err), 0);
	assert_int_equal(file_make_directories(dir_fd, "tree/.removed-0/.removed-1", 0700, &err), 0);

	/* Deeper than PATH_MAX and the usual limit on descriptors, and with no permission left. AppArmor allows no path
	 * over 8 KiB. */
	int fd = open_folder(dir_fd, "tree");
	for (int depth = 0; depth < 4000; depth++) {
		assert_int_equal(mkdirat(fd, "d", 0700), 0);
		if (depth % 1000 == 0)
			assert_int_equal(symlinkat(arena_printf(&arena, "%s/kept", scratch), fd, "link"), 0);
		int next = open_folder(fd, "d");
		assert_int_equal(fchmod(fd, 0), 0);
		close(fd);
		fd = next;
	}
	close(fd);

	assert_int_equal(file_remove_tree(dir_fd, "tree", &err), 0);
	assert_int_equal(faccessat(dir_fd, "tree", F_OK, 0), -1);
	assert_int_equal(faccessat(dir_fd, "kept/canary", F_OK, 0), 0);
	assert_int_equal(file_remove_tree(dir_fd, "tree", &err), 0);
	scratch_remove(scratch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_created_once_and_replaced_whole),
		cmocka_unit_test(a_failed_replacement_leaves_no_draft),
		cmocka_unit_test(a_stream_is_read_up_to_the_limit),
		cmocka_unit_test(folders_are_made_but_not_beneath_a_file),
		cmocka_unit_test(a_very_deep_tree_is_removed_without_following_its_links),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
