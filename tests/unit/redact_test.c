#include "unit.h"

#include "record/redact.h"

/* In two halves, so that no scanner takes this file for a leak. */
#define TOKEN \
	"gh" \
	"p_0123456789abcdefghijABCDEFGHIJ012345"
#define KEY_BEGIN \
	"-----BEGIN RSA PRI" \
	"VATE KEY-----"
#define KEY_END \
	"-----END RSA PRI" \
	"VATE KEY-----"

static const char *clean(struct arena *arena, const struct secrets *secrets, const char *text, uint64_t room)
{
	struct text out = { .arena = arena };
	redact(secrets, (struct bytes){ text, strlen(text) }, &room, &out);
	return text_string(&out);
}

static const char *streamed(struct arena *arena, const struct secrets *secrets, const char *text, uint64_t room,
                            uint64_t *seed)
{
	struct text out = { .arena = arena };
	struct redactor redactor = { .secrets = secrets };
	for (size_t left = strlen(text), size; left > 0; left -= size, text += size) {
		size = seed ? 1 + random_below(seed, left < 9 ? left : 9) : left;
		redactor_feed(&redactor, (struct bytes){ text, size }, &room, &out);
	}
	redactor_finish(&redactor, &room, &out);
	return text_string(&out);
}

static const char *const cases[][2] = {
	{ "a hunter2 b", "a [redacted] b" },
	{ "hunter2hunter2!", "[redacted]!" },
	{ "hunter2nd-secret.", "[redacted]." },
	{ "hunter", "hunter" },
	{ "x=" TOKEN ";", "x=[redacted];" },
	{ "\033[1m" TOKEN " ", "\033[1m[redacted] " },
	{ "AKI"
	  "AABCDEFGHIJKLMNOP\n",
	  "[redacted]\n" },
	{ "Authorization: Bearer abcdefghijklmnop.qrs\r\n", "Authorization: Bearer [redacted]\r\n" },
	{ "psql postgres://me:pa55%21@db/x", "psql postgres://me:[redacted]@db/x" },
	{ "--password='s3cr@t!' next", "--password='[redacted]' next" },
	{ "GET /?token=abcdef&page=2", "GET /?token=[redacted]&page=2" },
	{ "a\n" KEY_BEGIN "\nMIIB\n> AAAA\n" KEY_END "\nb", "a\n[redacted]\nb" },
	{ KEY_BEGIN "\nMIIB", "[redacted]" },
	{ "-----BEGIN CERTIFICATE-----\nMIIB", "-----BEGIN CERTIFICATE-----\nMIIB" },
	{ "http://localhost:8080/a@b", "http://localhost:8080/a@b" },
	{ "task-0123456789012345678901234567890123456789", "task-0123456789012345678901234567890123456789" },
	{ "npm_config_registry_is_not_a_token_at_all token=$(cat x)",
	  "npm_config_registry_is_not_a_token_at_all token=$(cat x)" },
};

static struct secrets usual_secrets(struct arena *arena)
{
	struct secrets secrets = { 0 };
	secrets_add(arena, &secrets, "hunter2");
	secrets_add(arena, &secrets, "2nd-secret");
	return secrets;
}

static void test_values_and_shapes_are_redacted_and_nothing_else(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct secrets secrets = usual_secrets(&arena);
	FOR_EACH_IN_TABLE(pair, cases)
		assert_string_equal(clean(&arena, &secrets, (*pair)[0], UINT64_MAX), (*pair)[1]);
}

static void test_chunks_make_no_difference_and_a_bound_gives_a_prefix(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (int round = 0; round < 200; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct secrets secrets = usual_secrets(&arena);
		struct text text = { .arena = &arena };
		for (size_t parts = 1 + random_below(&seed, 40); parts > 0; parts--)
			text_printf(&text, "%.*s", (int)random_below(&seed, 120),
			            cases[random_below(&seed, COUNT_OF(cases))][0]);
		const char *whole = streamed(&arena, &secrets, text_string(&text), UINT64_MAX, NULL);
		assert_string_equal(streamed(&arena, &secrets, text_string(&text), UINT64_MAX, &seed), whole);
		assert_null(strstr(whole, "hunter2"));
		uint64_t room = random_below(&seed, text.size + 1);
		assert_true(starts_with(whole, streamed(&arena, &secrets, text_string(&text), room, &seed)));
	}
}

static void test_a_secret_that_is_cut_shows_no_part(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct secrets secrets = usual_secrets(&arena);
	for (uint64_t room = 3; room < 9; room++) {
		assert_string_equal(clean(&arena, &secrets, "a hunter2", room), "a [redacted]");
		assert_string_equal(clean(&arena, &secrets, "a " TOKEN, room), "a [redacted]");
	}
	assert_string_equal(streamed(&arena, &secrets, "a hunter", UINT64_MAX, NULL), "a [redacted]");
}

static void test_long_secrets_and_those_of_several_lines(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct secrets secrets = { 0 };
	struct text value = { .arena = &arena };
	uint64_t seed = 2;
	while (value.size < 3001)
		text_printf(&value, "%c", (char)('a' + random_below(&seed, 26)));
	secrets_add(&arena, &secrets, value.data);
	secrets_add(&arena, &secrets, "first line\nsecond line");
	const char *text = arena_printf(&arena, "<%s> first line\r\nsecond line\r\n", value.data);
	assert_string_equal(streamed(&arena, &secrets, text, UINT64_MAX, &seed),
	                    "<[redacted]> [redacted]\r\n[redacted]\r\n");
}

static void test_with_more_secrets_than_are_kept_nothing_is_shown(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct secrets secrets = { 0 };
	for (int i = 0; i < 600; i++)
		secrets_add(&arena, &secrets, arena_printf(&arena, "value-%04d", i));
	assert_string_equal(clean(&arena, &secrets, "a value-0599", UINT64_MAX), "[redacted]");
}

static void test_which_names_are_credentials(void **state)
{
	(void)state;
	static const char *const yes[] = { "GITHUB_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "--api-key",
		                           "db_pass" };
	static const char *const no[] = { "PATH", "PWD", "TOKEN_FILE", "MAX_TOKENS", "SSH_AUTH_SOCK", "KEYBOARD", "" };
	FOR_EACH_IN_TABLE(name, yes)
		assert_true(secrets_is_credential_name((struct bytes){ *name, strlen(*name) }));
	FOR_EACH_IN_TABLE(name, no)
		assert_false(secrets_is_credential_name((struct bytes){ *name, strlen(*name) }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_values_and_shapes_are_redacted_and_nothing_else),
		cmocka_unit_test(test_chunks_make_no_difference_and_a_bound_gives_a_prefix),
		cmocka_unit_test(test_a_secret_that_is_cut_shows_no_part),
		cmocka_unit_test(test_long_secrets_and_those_of_several_lines),
		cmocka_unit_test(test_with_more_secrets_than_are_kept_nothing_is_shown),
		cmocka_unit_test(test_which_names_are_credentials),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
