#include "unit.h"

static void allocations_are_zeroed_aligned_and_apart(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes blocks[250];
	uint64_t seed = 7;
	for (size_t i = 0; i < COUNT_OF(blocks); i++) {
		size_t size = random_below(&seed, i % 10 == 0 ? 70000 : 600);
		char *block = arena_alloc(&arena, size, 1);
		assert_int_equal((uintptr_t)block % _Alignof(max_align_t), 0);
		for (size_t at = 0; at < size; at++)
			assert_int_equal(block[at], 0);
		blocks[i] = (struct bytes){ memset(block, (int)i + 1, size), size };
	}
	for (size_t i = 0; i < COUNT_OF(blocks); i++)
		for (size_t at = 0; at < blocks[i].size; at++)
			assert_int_equal((unsigned char)blocks[i].data[at], i + 1);
}

static void a_clone_of_a_list_grows_on_its_own(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	LIST(size_t) list = { 0 };
	for (size_t i = 0; i < 70; i++) {
		__auto_type clone = list;
		LIST_CLONE(&arena, clone);
		*LIST_PUSH(&arena, list) = i;
		*LIST_PUSH(&arena, clone) = 1000;
		for (size_t at = 0; at <= i; at++)
			assert_true(list.items[at] == at && clone.items[at] == (at == i ? 1000 : at));
	}
}

static void a_vector_ends_in_null(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	char **vector = arena_vector(&arena, (struct strings){ (const char *[]){ "a", "b" }, 1 });
	assert_string_equal(vector[0], "a");
	assert_null(vector[1]);
	assert_null(arena_vector(&arena, (struct strings){ 0 })[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(allocations_are_zeroed_aligned_and_apart),
		cmocka_unit_test(a_clone_of_a_list_grows_on_its_own),
		cmocka_unit_test(a_vector_ends_in_null),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
