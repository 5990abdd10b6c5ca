/* Layers applied without the confined child, so that the paths alone have to hold. */
#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "task/layer_tree.h"

/* Every path of up to three components from "a" and "b", numbered as a heap is: the parent of N is N / 2. */
#define NODES 16

struct fixture {
	struct arena arena;
	const char *scratch;
	int scratch_fd;
};

static int set_up(void **state)
{
	struct arena arena = { 0 };
	struct fixture *fixture = ARENA_NEW(&arena, struct fixture);
	fixture->scratch = scratch_make(&arena);
	fixture->scratch_fd = open(fixture->scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	fixture->arena = arena;
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture fixture = *(struct fixture *)*state;
	fd_close(&fixture.scratch_fd);
	scratch_remove(fixture.scratch);
	arena_free(&fixture.arena);
	return 0;
}

static int fresh_root(const struct fixture *fixture)
{
	struct error err;
	assert_int_equal(file_remove_tree(fixture->scratch_fd, "root", &err), 0);
	assert_int_equal(mkdirat(fixture->scratch_fd, "root", 0700), 0);
	return openat(fixture->scratch_fd, "root", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int fill_with_zeros(void *context, int fd, uint64_t size, struct error *err)
{
	(void)context;
	return ftruncate(fd, (off_t)size) < 0 ? error_from_errno(err, "truncate") : 0;
}

static int add(struct tree *tree, const char *path, mode_t type, uint64_t size)
{
	struct error err;
	struct tree_entry entry = { .path = path, .mode = type | 0700, .size = size, .copy_content = fill_with_zeros };
	return tree_apply(tree, &entry, &err);
}

static const char *node_path(struct arena *arena, size_t node)
{
	return node == 1 ? "." : arena_printf(arena, "%s/%c", node_path(arena, node / 2), node % 2 ? 'b' : 'a');
}

static bool is_beneath(size_t node, size_t top)
{
	while (node > top)
		node /= 2;
	return node == top;
}

struct step {
	const char *path;
	mode_t type;
};

/* A layer as a builder makes it. `model` follows the specification: whiteouts first, then the rest. */
static size_t plan_layer(struct arena *arena, uint64_t *seed, mode_t model[NODES], struct step *steps,
                         size_t *whiteouts)
{
	size_t count = 0;
	for (size_t node = 2; node < NODES; node++) {
		size_t kind = random_below(seed, 8);
		const char *path = node_path(arena, node);
		if (kind > 1 || (kind == 1 && model[node] != S_IFDIR) || model[node / 2] != S_IFDIR)
			continue;
		steps[count++] = (struct step){
			kind ? arena_printf(arena, "%s/.wh..wh..opq", path)
			     : arena_printf(arena, "%s/.wh.%s", path_parent(arena, path), path_name(path)),
			S_IFREG,
		};
		for (size_t other = node + kind; other < NODES; other++)
			model[other] = is_beneath(other, node) ? 0 : model[other];
	}
	*whiteouts = count;
	bool listed[NODES] = { [1] = true };
	for (size_t node = 2; node < NODES; node++) {
		if (!listed[node / 2] || model[node / 2] != S_IFDIR || random_below(seed, 4) == 0)
			continue;
		listed[node] = true;
		model[node] = random_below(seed, 3) ? S_IFDIR : S_IFREG;
		steps[count++] = (struct step){ node_path(arena, node), model[node] };
		for (size_t other = node + 1; model[node] == S_IFREG && other < NODES; other++)
			model[other] = is_beneath(other, node) ? 0 : model[other];
	}
	return count;
}

static void test_whiteouts_mean_the_same_wherever_they_come_in_a_layer(void **state)
{
	struct fixture *fixture = *state;
	uint64_t seed = 1;
	for (int round = 0; round < 100; round++) {
		AUTO_CLOSE int root_fd = fresh_root(fixture);
		mode_t model[NODES] = { [1] = S_IFDIR };
		for (int layer = 0; layer < 4; layer++) {
			struct step steps[2 * NODES];
			size_t whiteouts, count = plan_layer(&fixture->arena, &seed, model, steps, &whiteouts);
			struct tree tree = { .root_fd = root_fd, .left = LAYER_BUDGET };
			for (size_t hiding = 0, making = whiteouts; hiding < whiteouts || making < count;) {
				bool hide = making == count || (hiding < whiteouts && random_below(&seed, 4) == 0);
				const struct step *step = &steps[hide ? hiding++ : making++];
				assert_int_equal(add(&tree, step->path, step->type, 0), 0);
			}
			tree_free(&tree);
			for (size_t node = 2; node < NODES; node++) {
				struct stat status;
				bool there = fstatat(root_fd, node_path(&fixture->arena, node), &status, 0) == 0;
				assert_int_equal(there ? status.st_mode & S_IFMT : 0, model[node]);
			}
		}
	}
}

static const char *hostile_path(struct fixture *fixture, uint64_t *seed)
{
	const char *const parts[] = { "a", "b", "..", "canary", ".wh.canary", ".wh..wh..opq", fixture->scratch };
	const char *path = parts[random_below(seed, COUNT_OF(parts))];
	for (size_t more = random_below(seed, 3); more > 0; more--)
		path = arena_printf(&fixture->arena, "%s/%s", path, parts[random_below(seed, COUNT_OF(parts))]);
	return path;
}

static void test_no_sequence_of_entries_changes_what_is_outside(void **state)
{
	struct fixture *fixture = *state;
	static const mode_t types[] = { S_IFREG, S_IFDIR, S_IFLNK, S_IFLNK, S_IFIFO, S_IFCHR, 0 };
	struct error err;
	struct stat planted, now;
	assert_int_equal(file_create(fixture->scratch_fd, "canary", (struct bytes){ "alive", 5 }, 0644, &err), 0);
	assert_int_equal(fstatat(fixture->scratch_fd, "canary", &planted, 0), 0);

	uint64_t seed = 2;
	size_t within_reach = 0;
	for (int round = 0; round < 200; round++) {
		AUTO_CLOSE int root_fd = fresh_root(fixture);
		struct tree tree = { .root_fd = root_fd, .left = LAYER_BUDGET };
		for (int i = 0; i < 30; i++) {
			mode_t type = types[random_below(&seed, COUNT_OF(types))];
			struct tree_entry entry = { .mode = type | 0700, .copy_content = fill_with_zeros };
			entry.path = hostile_path(fixture, &seed);
			entry.symbolic_link = hostile_path(fixture, &seed);
			entry.hard_link = type ? NULL : entry.symbolic_link;
			/* The control: resolved in the usual way, some of these paths are the canary. */
			bool reaches = fstatat(root_fd, entry.path, &now, 0) == 0 && now.st_ino == planted.st_ino;
			within_reach += tree_apply(&tree, &entry, &err) == 0 && reaches;
		}
		tree_date_folders(&tree);
		tree_free(&tree);
	}
	assert_true(within_reach > 20);

	assert_int_equal(fstatat(fixture->scratch_fd, "canary", &now, AT_SYMLINK_NOFOLLOW), 0);
	assert_memory_equal(&now.st_ctim, &planted.st_ctim, sizeof(now.st_ctim));
	AUTO_CLOSEDIR DIR *scratch = fd_open_directory(fixture->scratch_fd, ".");
	for (struct dirent *entry; (entry = fd_next_entry(scratch));)
		assert_true(streq(entry->d_name, "root") || streq(entry->d_name, "canary"));
}

static void test_bytes_and_entries_are_bounded(void **state)
{
	AUTO_CLOSE int root_fd = fresh_root(*state);
	struct tree tree = { .root_fd = root_fd, .left = { .bytes = 10, .entries = 6 } };
	assert_int_equal(add(&tree, "a", S_IFREG, 10), 0);
	assert_int_equal(add(&tree, "b", S_IFREG, 1), -EFBIG);
	/* Folders that are only implied count too. */
	assert_int_equal(add(&tree, "c/d/e/f", S_IFREG, 0), 0);
	assert_int_equal(add(&tree, "g", S_IFDIR, 0), -EFBIG);
	tree_free(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_whiteouts_mean_the_same_wherever_they_come_in_a_layer, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(test_no_sequence_of_entries_changes_what_is_outside, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_bytes_and_entries_are_bounded, set_up, tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
