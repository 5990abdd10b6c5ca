#include "isolated.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "policy/profile.h"
#include "task/pattern.h"

/* A path that ends in a slash is a folder. */
static bool covers(struct arena *arena, struct strings texts, bool any_case, const char *path)
{
	struct patterns patterns;
	struct error err;
	assert_ok(patterns_compile(arena, texts, any_case, &patterns, &err), err);
	bool folder = path[strlen(path) - 1] == '/';
	return patterns_cover(&patterns, arena_copy(arena, path, strlen(path) - folder), folder);
}

static void assert_covers(struct strings texts, bool any_case, const char *paths, bool expected)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings list = text_split(&arena, paths, " ");
	FOR_EACH(path, list)
		if (covers(&arena, texts, any_case, *path) != expected)
			fail_msg("%s is %scovered by %s", *path, expected ? "not " : "", text_join(&arena, texts, " "));
}

static void patterns_match_as_in_gitignore(void **state)
{
	(void)state;
	/* Patterns, paths that they cover, and paths that they do not. */
	static const char *const cases[][3] = {
		{ "a", "a x/a a/ x/a/y", "ab ba A" },
		{ "/a ./b", "a a/x b", "x/a x/b" },
		{ "a/*.c", "a/x.c a/.c", "x/a/x.c a/b/x.c" },
		{ "a/", "a/ x/a/y", "a x/a" },
		{ "**/a/b", "a/b x/a/a/b", "a/x/b" },
		{ "a/**/b", "a/b a/x/y/b", "x/a/b a/xb" },
		{ "a/**", "a/x a/x/y", "a a/" },
		{ "*.k !p.k", "s.k", "p.k x/p.k" },
		{ "!p.k *.k", "p.k", "k" },
		{ "d !d/x", "d/x", "x" },
		{ "[a-c]?\\*", "bx*", "dx* bxy" },
	};
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(row, cases) {
		assert_covers(text_split(&arena, (*row)[0], " "), false, (*row)[1], true);
		assert_covers(text_split(&arena, (*row)[0], " "), false, (*row)[2], false);
	}
	const char *exact = pattern_of_path(&arena, "!a/[b]*");
	assert_covers((struct strings){ &exact, 1 }, false, "!a/[b]*", true);
	assert_covers((struct strings){ &exact, 1 }, false, "!a/b x/!a/[b]*", false);
}

static void a_pattern_that_matches_nothing_is_refused(void **state)
{
	(void)state;
	const char *texts[] = { "", "!", "/", ".", "../x" };
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(text, texts) {
		struct patterns patterns;
		struct error err;
		assert_int_equal(patterns_compile(&arena, (struct strings){ text, 1 }, false, &patterns, &err),
		                 -EINVAL);
	}
}

static const char *random_ignore_file(struct arena *arena, uint64_t *seed)
{
	static const char *const parts[] = { "a", "b", "ab", "*", "**", "a*", "*b", "?", "[!a]", "." };
	struct text text = { .arena = arena };
	for (int line = 0; line < 3; line++) {
		text_add(&text, random_below(seed, 3) ? "" : "!");
		text_add(&text, random_below(seed, 4) ? "" : "/");
		for (size_t left = 1 + random_below(seed, 3); left > 0; left--) {
			text_add(&text, parts[random_below(seed, COUNT_OF(parts))]);
			text_add(&text, left > 1 || random_below(seed, 4) == 0 ? "/" : "");
		}
		text_add(&text, random_below(seed, 4) ? "\n" : " \r\n");
	}
	return text_string(&text);
}

static void random_ignore_files_mean_what_they_mean_to_git(void **state)
{
	(void)state;
	enum {
		FOLDERS = 300
	};
	AUTO_ARENA struct arena arena = { 0 };
	const char *top = scratch_make(&arena);
	struct strings paths = text_split(&arena, "a b ab a/a a/b b/ab ab/a a/b/a a/a/b b/a/ab a/b/a/b", " ");
	struct text asked = { .arena = &arena };
	struct text expected = { .arena = &arena };
	struct error err;
	uint64_t seed = 1;
	for (int i = 0; i < FOLDERS; i++) {
		const char *rules = random_ignore_file(&arena, &seed);
		assert_ok(file_make_directories(AT_FDCWD, arena_printf(&arena, "%s/%d", top, i), 0700, &err), err);
		const char *file = arena_printf(&arena, "%s/%d/.gitignore", top, i);
		assert_ok(file_create(AT_FDCWD, file, (struct bytes){ rules, strlen(rules) }, 0600, &err), err);
		struct patterns patterns = patterns_of_ignore_file(&arena, rules);
		FOR_EACH(path, paths) {
			text_printf(&asked, "%d/%s\n", i, *path);
			if (patterns_cover(&patterns, *path, false))
				text_printf(&expected, "%d/%s\n", i, *path);
		}
	}
	assert_ok(file_create(AT_FDCWD, arena_printf(&arena, "%s/asked", top), (struct bytes){ asked.data, asked.size },
	                      0600, &err),
	          err);
	assert_ok(file_create(AT_FDCWD, arena_printf(&arena, "%s/expected", top),
	                      (struct bytes){ expected.data, expected.size }, 0600, &err),
	          err);
	isolated_shell(
		"cd %s && git init -q && git -c core.excludesFile= check-ignore --stdin <asked | diff - expected", top);
	scratch_remove(top);
}

static void the_shipped_lists_take_credentials_and_leave_test_data(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct profile profile;
	struct error err;
	assert_ok(profile_load(&arena, "strict", (struct strings){ 0 }, &profile, &err), err);
	assert_covers(
		profile.task.hide, false,
		".env api/.env.local .env.test.local tests/.env .npmrc .pypirc .netrc .git-credentials id_ed25519 "
		"deploy/tls.key server.pem .ssh/config .aws/credentials .kube/config .docker/config.json "
		"config/master.key infra/terraform.tfstate .git/credentials",
		true);
	assert_covers(profile.task.hide, false,
	              ".env.example .env.local.sample .env.test .env/bin/python id_rsa.pub tests/certs/server.key "
	              "test/fixtures/.env node_modules/x/.npmrc venv/lib/site-packages/certifi/cacert.pem src/env.js "
	              "pkg/kubeconfig/load.go config.json .git/config",
	              false);
	assert_covers(profile.task.withhold, true,
	              ".github/workflows/ci.yml .gitlab-ci.yml x/.VSCode/tasks.json .husky/pre-commit .gitattributes "
	              "x/.gitmodules .claude/settings.json .mcp.json .pre-commit-config.yaml",
	              true);
	assert_covers(profile.task.withhold, true, ".gitignore README.md Makefile package.json src/github.c", false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_match_as_in_gitignore),
		cmocka_unit_test(a_pattern_that_matches_nothing_is_refused),
		cmocka_unit_test(random_ignore_files_mean_what_they_mean_to_git),
		cmocka_unit_test(the_shipped_lists_take_credentials_and_leave_test_data),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
