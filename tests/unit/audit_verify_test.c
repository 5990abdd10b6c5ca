#include "audit_support.h"

#include <sys/stat.h>

#include "record/chain.h"

static struct public_key make_key(struct fixture *f, const char *name)
{
	struct public_key key;
	assert_int_equal(key_generate(arena_printf(&f->arena, "%s/%s", f->folder, name), &key, &f->err), 0);
	return key;
}

static int judge(struct fixture *f, const char *log, size_t size, const struct public_key *key)
{
	struct log_check check = check_of(f, (struct bytes){ log, size });
	return log_judge(&check, key, &f->err);
}

static void assert_found(struct fixture *f, struct strings lines)
{
	const char *log = arena_printf(&f->arena, "%s\n", text_join(&f->arena, lines, "\n"));
	assert_true(judge(f, log, strlen(log), NULL) < 0);
}

static void find_every_edit_of_bytes(struct fixture *f, const char *log)
{
	uint64_t seed = 3;
	size_t size = strlen(log);
	char *copy = arena_alloc(&f->arena, size + 2, 1);
	assert_int_equal(judge(f, log, size, NULL), 0);
	for (size_t at = 0; at < size; at++) {
		assert_true(judge(f, log, at, NULL) < 0);

		memcpy(copy, log, size);
		copy[at] = (char)(log[at] ^ (1 << random_below(&seed, 8)));
		assert_true(judge(f, copy, size, NULL) < 0);

		memcpy(copy + at, log + at + 1, size - at - 1);
		assert_true(judge(f, copy, size - 1, NULL) < 0);

		copy[at] = (char)(random_below(&seed, 2) ? ' ' : random_below(&seed, 256));
		memcpy(copy + at + 1, log + at, size - at);
		assert_true(judge(f, copy, size + 1, NULL) < 0);
	}
}

static void test_every_changed_added_or_dropped_byte_and_every_cut_is_found(void **state)
{
	struct fixture *f = *state;
	make_key(f, "key");
	find_every_edit_of_bytes(f, file_text(f, audit_whole_log(f, "")));
	find_every_edit_of_bytes(f, file_text(f, audit_whole_log(f, "'key':'key'")));
}

static void test_every_dropped_swapped_repeated_or_foreign_record_is_found(void **state)
{
	struct fixture *f = *state;
	struct strings lines = text_split(&f->arena, file_text(f, audit_whole_log(f, "")), "\n");
	struct strings foreign = text_split(&f->arena, file_text(f, audit_whole_log(f, "")), "\n");
	assert_int_equal(lines.count, 6);
	for (unsigned kept = 0; kept + 1 < 1U << lines.count; kept++) {
		struct strings edited = { 0 };
		for (size_t i = 0; i < lines.count; i++)
			if (kept >> i & 1)
				*LIST_PUSH(&f->arena, edited) = lines.items[i];
		assert_found(f, edited);
	}
	for (size_t i = 0; i < lines.count; i++) {
		for (size_t j = 0; j < lines.count; j++) {
			struct strings edited = lines;
			LIST_CLONE(&f->arena, edited);
			edited.items[j] = lines.items[i];
			edited.items[i] = i == j ? foreign.items[i] : lines.items[j];
			assert_found(f, edited);

			edited = (struct strings){ 0 };
			for (size_t k = 0; k < lines.count; k++) {
				*LIST_PUSH(&f->arena, edited) = lines.items[k];
				if (k == j)
					*LIST_PUSH(&f->arena, edited) = lines.items[i];
			}
			assert_found(f, edited);
		}
	}
}

/* What somebody can do who may write the file, and has no key. */
static const char *rehashed(struct fixture *f, const char *log)
{
	struct text out = { .arena = &f->arena };
	struct digest hash = { 0 };
	struct strings lines = text_split(&f->arena, log, "\n");
	FOR_EACH(line, lines) {
		const char *trailer = strstr(*line, HASH_OPENING);
		hash = chain_hash(&hash, (struct bytes){ *line, (size_t)(trailer - *line) });
		text_printf(&out, "%.*s" HASH_OPENING "%s%s\n", (int)(trailer - *line), *line, digest_hex(&hash),
		            trailer + strlen(HASH_OPENING) + DIGEST_HEX_SIZE);
	}
	return text_string(&out);
}

static const char *forged(struct fixture *f, const char *members)
{
	char *log = arena_strdup(&f->arena, file_text(f, audit_whole_log(f, members)));
	*strstr(log, "mount") = 'c';
	return rehashed(f, log);
}

static void test_only_a_key_tells_a_log_that_was_rewritten(void **state)
{
	struct fixture *f = *state;
	struct public_key key = make_key(f, "key");
	struct public_key other = make_key(f, "other");
	const char *log = forged(f, "");
	assert_int_equal(judge(f, log, strlen(log), NULL), 0);
	assert_int_equal(judge(f, log, strlen(log), &key), -EKEYREJECTED);

	log = forged(f, "'key':'key'");
	assert_int_equal(judge(f, log, strlen(log), &key), -EBADMSG);
	assert_contains(f->err.message, "line 6: the seal's signature is not valid");

	log = file_text(f, audit_whole_log(f, "'key':'key'"));
	assert_int_equal(judge(f, log, strlen(log), &key), 0);
	assert_int_equal(judge(f, log, strlen(log), &other), -EKEYREJECTED);
}

static void test_a_line_without_end_is_not_kept(void **state)
{
	struct fixture *f = *state;
	char *log = memset(arena_alloc(&f->arena, 2 * CHAIN_LINE_MAX, 1), '[', 2 * CHAIN_LINE_MAX);
	assert_int_equal(judge(f, log, 2 * CHAIN_LINE_MAX, NULL), -EBADMSG);
	assert_contains(f->err.message, "line 1: it is longer than any record");
}

static void test_keys_are_never_replaced_nor_shared(void **state)
{
	struct fixture *f = *state;
	struct public_key key = make_key(f, "key");
	struct public_key read;
	const char *path = arena_printf(&f->arena, "%s/key", f->folder);
	const char *public_path = arena_printf(&f->arena, "%s.pub", path);
	assert_int_equal(key_generate(path, &read, &f->err), -EEXIST);
	assert_int_equal(key_read_public(public_path, &read, &f->err), 0);
	assert_string_equal(read.text, key.text);
	assert_int_equal(key_read_public(path, &read, &f->err), -EINVAL);
	assert_int_equal(key_open(public_path, &f->err), -EINVAL);
	assert_int_equal(chmod(path, 0640), 0);
	assert_int_equal(key_open(path, &f->err), -EPERM);
}

static void test_digests_are_sha256(void **state)
{
	(void)state;
	assert_string_equal(digest_bytes((struct bytes){ "abc", 3 }).text,
	                    "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(test_every_changed_added_or_dropped_byte_and_every_cut_is_found),
		POLICY_TEST(test_every_dropped_swapped_repeated_or_foreign_record_is_found),
		POLICY_TEST(test_only_a_key_tells_a_log_that_was_rewritten),
		POLICY_TEST(test_a_line_without_end_is_not_kept),
		POLICY_TEST(test_keys_are_never_replaced_nor_shared),
		cmocka_unit_test(test_digests_are_sha256),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
