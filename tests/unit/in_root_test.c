#include "unit.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/path.h"
#include "base/text.h"

/* A root, and beside it a folder that nothing may ever appear in. */
struct scene {
	struct arena arena;
	const char *top;
	const char *root;
	const char *outside;
	int root_fd;
};

static void scene_open(struct scene *scene)
{
	*scene = (struct scene){ 0 };
	scene->top = scratch_make(&scene->arena);
	scene->root = arena_printf(&scene->arena, "%s/root", scene->top);
	scene->outside = arena_printf(&scene->arena, "%s/outside", scene->top);
	assert_int_equal(mkdir(scene->root, 0755) | mkdir(scene->outside, 0755), 0);
	scene->root_fd = open(scene->root, O_PATH | O_CLOEXEC);
}

static void scene_close(struct scene *scene)
{
	assert_int_equal(rmdir(scene->outside), 0);
	fd_close(&scene->root_fd);
	scratch_remove(scene->top);
	arena_free(&scene->arena);
}

/* Where the descriptor really is, as a path inside the root. */
static const char *place_of(struct scene *scene, int fd)
{
	char *path = arena_alloc(&scene->arena, PATH_MAX, 1);
	assert_true(readlink(fd_path(fd).text, path, PATH_MAX - 1) > 0);
	assert_true(path_within(path, scene->root));
	return path + strlen(scene->root);
}

static const char *make(struct scene *scene, const char *path, struct in_root_trail *trail)
{
	struct error err;
	AUTO_CLOSE int fd = in_root_make(scene->root_fd, path, IN_ROOT_FILE, trail, &err);
	assert_true(fd >= 0);
	return place_of(scene, fd);
}

static void missing_parts_are_made_once(void **state)
{
	(void)state;
	struct scene scene;
	scene_open(&scene);
	struct in_root_trail trail;
	assert_string_equal(make(&scene, "/a/b/c", &trail), "/a/b/c");
	assert_true(trail.created && !trail.through_link);
	assert_string_equal(make(&scene, "/a/b/c", &trail), "/a/b/c");
	assert_false(trail.created);
	scene_close(&scene);
}

static void a_dangling_link_is_followed_inside_the_root(void **state)
{
	(void)state;
	struct scene scene;
	scene_open(&scene);
	assert_int_equal(symlinkat(scene.outside, scene.root_fd, "absolute"), 0);
	assert_int_equal(symlinkat("../outside/last", scene.root_fd, "relative"), 0);
	struct in_root_trail trail;
	assert_string_equal(make(&scene, "/absolute/file", &trail),
	                    arena_printf(&scene.arena, "%s/file", scene.outside));
	assert_true(trail.through_link);
	assert_string_equal(make(&scene, "/relative", &trail), "/outside/last");

	/* The control: without us, the same path leaves the root. */
	assert_int_equal(mkdirat(scene.root_fd, "absolute/canary", 0700), 0);
	assert_int_equal(rmdir(arena_printf(&scene.arena, "%s/canary", scene.outside)), 0);
	scene_close(&scene);
}

static void a_loop_of_links_is_an_error(void **state)
{
	(void)state;
	struct scene scene;
	scene_open(&scene);
	struct error err;
	assert_int_equal(symlinkat("b/x", scene.root_fd, "a") | symlinkat("a/y", scene.root_fd, "b"), 0);
	assert_int_equal(in_root_make(scene.root_fd, "/a/z", IN_ROOT_DIRECTORY, NULL, &err), -ELOOP);
	scene_close(&scene);
}

static void a_magic_link_is_not_followed(void **state)
{
	(void)state;
	struct error err;
	AUTO_CLOSE int root_fd = open("/", O_PATH | O_CLOEXEC);
	assert_int_equal(access("/proc/self/cwd", F_OK), 0);
	assert_int_equal(in_root_open(root_fd, "/proc/self/cwd", O_PATH, &err), -ELOOP);
}

static void only_a_regular_file_is_opened_for_reading(void **state)
{
	(void)state;
	struct scene scene;
	scene_open(&scene);
	struct error err;
	assert_int_equal(mkfifoat(scene.root_fd, "fifo", 0600), 0);
	assert_int_equal(in_root_open_regular(scene.root_fd, "/fifo", &err), -ENODEV);
	make(&scene, "/file", NULL);
	AUTO_CLOSE int fd = in_root_open_regular(scene.root_fd, "/file", &err);
	assert_true(fd >= 0);
	scene_close(&scene);
}

static const char *random_path(struct scene *scene, uint64_t *seed)
{
	static const char *const parts[] = { "a", "b", "c", "..", "..", ".", "outside", "root" };
	struct text path = { .arena = &scene->arena };
	text_add(&path, (const char *[]){ "", "/", "../", scene->top }[random_below(seed, 4)]);
	for (size_t left = 1 + random_below(seed, 4); left > 0; left--)
		text_printf(&path, "%s%s", path.size > 0 ? "/" : "", parts[random_below(seed, COUNT_OF(parts))]);
	return text_string(&path);
}

static void no_tree_of_links_leads_outside(void **state)
{
	(void)state;
	uint64_t seed = 1;
	size_t made = 0;
	for (int tree = 0; tree < 60; tree++) {
		struct scene scene;
		scene_open(&scene);
		for (int step = 0; step < 30; step++) {
			struct error err;
			enum in_root_kind kind = random_below(&seed, 4) ? IN_ROOT_DIRECTORY : IN_ROOT_FILE;
			AUTO_CLOSE int fd = in_root_make(scene.root_fd, random_path(&scene, &seed), kind, NULL, &err);
			if (fd < 0)
				continue;
			place_of(&scene, fd);
			const char *name = (const char *[]){ "a", "b", "c" }[random_below(&seed, 3)];
			made += symlinkat(random_path(&scene, &seed), fd, name) == 0;
		}
		scene_close(&scene);
	}
	assert_true(made > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(missing_parts_are_made_once),
		cmocka_unit_test(a_dangling_link_is_followed_inside_the_root),
		cmocka_unit_test(a_loop_of_links_is_an_error),
		cmocka_unit_test(a_magic_link_is_not_followed),
		cmocka_unit_test(only_a_regular_file_is_opened_for_reading),
		cmocka_unit_test(no_tree_of_links_leads_outside),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
