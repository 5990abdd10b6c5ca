#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "sandbox/seccomp_cache.h"
#include "seccomp_support.h"
#include "unit.h"

/* No list compiles to this, so a prepared program is this only if it came from the cache. */
static const struct sock_filter canary_instruction = BPF_STMT(BPF_RET | BPF_K, FAILS(123));
static const struct bpf_code canary = { &canary_instruction, 1 };
static const struct spec_seccomp bundle = { .default_action = ALLOWED };
static const struct seccomp_plan plan = { .bundle = &bundle };

struct fixture {
	struct arena arena;
	const char *scratch;
	const char *cache;
	struct bytes key;
};

static int set_up(void **state)
{
	struct arena arena = { 0 };
	struct fixture *f = *state = ARENA_NEW(&arena, struct fixture);
	f->arena = arena;
	f->scratch = scratch_make(&f->arena);
	f->cache = arena_printf(&f->arena, "%s/cache", f->scratch);
	f->key = seccomp_cache_key(&f->arena, &plan);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;
	struct arena arena = f->arena;
	scratch_remove(f->scratch);
	arena_free(&arena);
	return 0;
}

static bool prepares_canary(struct fixture *f, const char *cache)
{
	struct seccomp_program program;
	struct error err;
	assert_int_equal(seccomp_prepare(&f->arena, &plan, cache, &program, &err), 0);
	return program.instructions[0].k == canary_instruction.k;
}

static struct strings entries(struct fixture *f)
{
	struct strings paths = { 0 };
	AUTO_CLOSEDIR DIR *directory = fd_open_directory(AT_FDCWD, f->cache);
	for (struct dirent *entry; directory && (entry = fd_next_entry(directory));)
		*LIST_PUSH(&f->arena, paths) = arena_printf(&f->arena, "%s/%s", f->cache, entry->d_name);
	return paths;
}

static void a_miss_is_stored_and_a_hit_is_used(void **state)
{
	struct fixture *f = *state;
	struct bpf_code found;
	assert_false(prepares_canary(f, f->cache));
	assert_true(seccomp_cache_find(&f->arena, f->cache, f->key, &found));
	seccomp_cache_store(f->cache, f->key, canary);
	assert_true(prepares_canary(f, f->cache));
	assert_int_equal(entries(f).count, 1);
}

static void a_folder_that_is_not_ours_alone_is_not_used(void **state)
{
	struct fixture *f = *state;
	seccomp_cache_store(f->cache, f->key, canary);
	const char *link = arena_printf(&f->arena, "%s/link", f->scratch);
	assert_int_equal(symlink(f->cache, link), 0);
	assert_false(prepares_canary(f, link));
	assert_false(prepares_canary(f, "/dev/null/cache"));
	assert_int_equal(chmod(f->cache, 0770), 0);
	assert_false(prepares_canary(f, f->cache));
	assert_int_equal(chmod(f->cache, 0700), 0);
	if (chown(f->cache, geteuid() + 1, (gid_t)-1) == 0) {
		assert_false(prepares_canary(f, f->cache));
		assert_int_equal(chown(f->cache, geteuid(), (gid_t)-1), 0);
	}
	assert_true(prepares_canary(f, f->cache));
}

static void any_damage_is_a_miss_and_is_repaired(void **state)
{
	struct fixture *f = *state;
	struct bpf_code found;
	struct bytes file = seccomp_cache_encode(&f->arena, f->key, canary);
	char *copy = arena_copy(&f->arena, file.data, file.size);
	for (size_t bit = 0; bit < 8 * file.size; bit++) {
		copy[bit / 8] = (char)(copy[bit / 8] ^ (1 << bit % 8));
		assert_false(seccomp_cache_decode((struct bytes){ copy, file.size }, f->key, &found));
		copy[bit / 8] = file.data[bit / 8];
	}
	for (size_t size = 0; size <= file.size + 1; size++)
		assert_int_equal(seccomp_cache_decode((struct bytes){ copy, size }, f->key, &found), size == file.size);

	seccomp_cache_store(f->cache, f->key, canary);
	struct strings paths = entries(f);
	FOR_EACH(path, paths)
		assert_int_equal(truncate(*path, 30), 0);
	assert_false(prepares_canary(f, f->cache));
	assert_true(seccomp_cache_find(&f->arena, f->cache, f->key, &found));
}

static void every_part_of_a_plan_is_in_its_key(void **state)
{
	struct fixture *f = *state;
	const char *name = "read";
	uint32_t token = 1;
	struct spec_seccomp_argument argument = { 0 };
	struct spec_seccomp_rule rule = { 0 };
	struct spec_seccomp list = { 0 };
	struct seccomp_plan edited = { 0 };
	struct bytes key = seccomp_cache_key(&f->arena, &edited);
#define ASSERT_CHANGES_KEY(edit) \
	do { \
		struct bytes before = key; \
		edit; \
		key = seccomp_cache_key(&f->arena, &edited); \
		assert_true(key.size != before.size || memcmp(key.data, before.data, key.size) != 0); \
	} while (0)
	ASSERT_CHANGES_KEY(edited.allow_list = "default");
	ASSERT_CHANGES_KEY(edited.notify = true);
	ASSERT_CHANGES_KEY(edited.notify_writes = true);
	ASSERT_CHANGES_KEY(*LIST_PUSH(&f->arena, edited.allow) = name);
	ASSERT_CHANGES_KEY((edited.deny = edited.allow, edited.allow.count = 0));
	ASSERT_CHANGES_KEY(edited.bundle = &list);
	ASSERT_CHANGES_KEY(list.default_action = 1);
	ASSERT_CHANGES_KEY((list.architectures.items = &token, list.architectures.count = 1));
	ASSERT_CHANGES_KEY(token = 2);
	ASSERT_CHANGES_KEY((list.rules.items = &rule, list.rules.count = 1));
	ASSERT_CHANGES_KEY(rule.names = edited.deny);
	ASSERT_CHANGES_KEY(rule.action = 1);
	ASSERT_CHANGES_KEY((rule.arguments.items = &argument, rule.arguments.count = 1));
	ASSERT_CHANGES_KEY(argument.index = 1);
	ASSERT_CHANGES_KEY(argument.op = 1);
	ASSERT_CHANGES_KEY(argument.value = (uint64_t)1 << 40);
	ASSERT_CHANGES_KEY(argument.value_two = 1);
}

static void the_number_of_entries_is_bounded_and_other_files_stay(void **state)
{
	struct fixture *f = *state;
	struct error err;
	const char *other = arena_printf(&f->arena, "%s/notes", f->cache);
	assert_int_equal(mkdir(f->cache, 0700), 0);
	assert_int_equal(file_create(AT_FDCWD, other, f->key, 0600, &err), 0);
	for (size_t i = 0; i < SECCOMP_CACHE_ENTRIES_MAX + 10; i++)
		seccomp_cache_store(f->cache, (struct bytes){ (const char *)&i, sizeof(i) }, canary);
	seccomp_cache_store(f->cache, f->key, canary);
	assert_true(prepares_canary(f, f->cache));
	assert_int_equal(entries(f).count, SECCOMP_CACHE_ENTRIES_MAX + 1);
	assert_int_equal(access(other, F_OK), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_miss_is_stored_and_a_hit_is_used),
		TEST(a_folder_that_is_not_ours_alone_is_not_used),
		TEST(any_damage_is_a_miss_and_is_repaired),
		TEST(every_part_of_a_plan_is_in_its_key),
		TEST(the_number_of_entries_is_bounded_and_other_files_stay),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
