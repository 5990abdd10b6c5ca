#include "isolated.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "sandbox/idmap.h"
#include "task/git_config.h"
#include "task/workspace.h"

static struct arena arena;
static const struct task_ids unprivileged = { 0 };

static struct workspace prepare(const char *patterns)
{
	struct workspace workspace;
	struct error err;
	assert_ok(workspace_prepare(&arena, ".", text_split(&arena, patterns, " "), &unprivileged, &workspace, &err),
	          err);
	return workspace;
}

static void assert_hidden(const struct workspace *workspace, const char *expected)
{
	struct strings paths = text_split(&arena, expected, " ");
	FOR_EACH(path, paths)
		if (!strings_contain(workspace->hidden, *path))
			fail_msg("%s is not among %s", *path, text_join(&arena, workspace->hidden, " "));
	assert_int_equal(workspace->hidden.count, paths.count);
}

static const struct planted_file *planted(const struct workspace *workspace, const char *path)
{
	FOR_EACH(file, workspace->mount.planted)
		if (streq(file->path, path))
			return file;
	fail_msg("%s is not planted", path);
	abort();
}

static void hide_in_scratch(void)
{
	const char *top = scratch_make(&arena);
	assert_int_equal(chdir(top), 0);
	isolated_shell("mkdir -p a/b keys closed plain && touch a/b/.env a/.env keys/k plain/f && ln -s a link && "
	               "ln a/.env plain/twin && chmod 311 closed && chmod 750 a/b && touch -d @1000 a/b");
	struct workspace workspace = prepare(".env keys/");
	assert_hidden(&workspace, "a/b/.env a/.env keys closed plain/twin");
	assert_int_equal(workspace.mount.planted.count, 8);
	assert_int_equal(planted(&workspace, "keys")->mode, S_IFCHR);
	assert_int_equal(planted(&workspace, "a/b")->mode, S_IFDIR | 0750);
	assert_int_equal(planted(&workspace, "a/b")->modified.tv_sec, 1000);
	assert_true(planted(&workspace, "a") < planted(&workspace, "a/b"));
	assert_true(planted(&workspace, "a/b") < planted(&workspace, "a/b/.env"));
	scratch_remove(top);
}

static void matches_their_other_names_and_closed_folders_are_hidden(void **state)
{
	(void)state;
	isolated_run_unprivileged(hide_in_scratch);
}

static void clean_in_scratch(void)
{
	const char *top = scratch_make(&arena);
	assert_int_equal(chdir(top), 0);
	isolated_shell(
		"git init -q && git init -q clean && mkdir .git/modules && git init -q --bare .git/modules/objects &&"
		" mkdir -p .git/worktrees/w app && for f in .git/config .git/modules/objects/config app/config "
		".git/worktrees/w/config.worktree; do git config -f $f remote.o.url https://canary@h/r; done");
	struct workspace workspace = prepare("");
	assert_hidden(&workspace, ".git/config .git/modules/objects/config .git/worktrees/w/config.worktree");
	assert_contains(planted(&workspace, ".git/config")->content.data, "url = \"https://h/r\"");

	workspace = prepare("/.git/config modules worktrees");
	assert_hidden(&workspace, ".git/config .git/modules .git/worktrees");
	assert_int_equal(planted(&workspace, ".git/config")->mode, S_IFCHR);
	scratch_remove(top);
}

static void each_git_config_with_a_secret_gets_a_cleaned_copy(void **state)
{
	(void)state;
	isolated_run_unprivileged(clean_in_scratch);
}

static void a_git_config_loses_its_secrets_and_nothing_else(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "[a]\n\tb = c \r\n\tflag\n[r \"x\\\"\"]\nu=ssh://git@h/r\nv = git@h:r", NULL },
		{ "[r]\nurl = https://u:s@cret@h/a@b", "[r]\n\turl = \"https://h/a@b\"" },
		{ "[r]\nurl = ssh://u:secret@h/", "[r]\n\turl = \"ssh://h/\"" },
		{ "[r] url = http\":/\"/sec\\\nret@h?token=secret # secret", "[r]\turl = \"http://h\"" },
		{ "[url \"https://secret@h/\"]\ninsteadOf = h:", "[url \"https://h/\"]\ninsteadOf = h:" },
		{ "[http \"https://h/\"]\nExtraHeader = a\\\nsecret\nx = 1", "[http \"https://h/\"]\n\nx = 1" },
		{ "[Credential]\nhelper = \"!f() { echo secret; }; f\"\n", "[Credential]\n\n" },
		{ "[github]\ntoken = secret\n[http]\nproxy = u:secret@p", "[github]\n\n[http]\n" },
		{ "; url = https://secret@h\n[broken \"secret\nk = secret", "\n\n" },
	};
	FOR_EACH_IN_TABLE(row, cases) {
		struct bytes clean = git_config_clean(&arena, (struct bytes){ (*row)[0], strlen((*row)[0]) });
		assert_string_equal(clean.data, (*row)[1] ? (*row)[1] : (*row)[0]);
	}
}

static void assert_refused(const char *path, const char *words)
{
	struct workspace workspace;
	struct error err;
	assert_true(workspace_prepare(&arena, path, (struct strings){ 0 }, &unprivileged, &workspace, &err) < 0);
	assert_contains(err.message, words);
}

static void what_is_no_project_folder_is_refused(void **state)
{
	(void)state;
	assert_refused("/usr/..", "the whole host");
	assert_refused("/proc/self", "the kernel's files");
	assert_refused("/dev/null", "workspace /dev/null: not a directory");
	assert_refused("/no/such", "workspace /no/such: no such file");
}

ISOLATED_TEST(mounts_inside_the_workspace_are_named)
{
	isolated_enter_tmpfs();
	isolated_shell("mkdir -p 'w s/d/m' 'w s2' && touch 'w s/f' && mount -t tmpfs none 'w s2'");
	struct error err;
	assert_ok(workspace_check_mounts("/tmp/w s", &err), err);
	isolated_shell("mount -t tmpfs none 'w s/d/m' && mount --bind 'w s/f' 'w s/f'");
	assert_refused("w s", "has mounts inside it (d/m, f)");
}

ISOLATED_TEST(the_owner_is_the_tasks_root_and_others_stay_apart)
{
	isolated_enter_tmpfs();
	const uint32_t owners[] = { 1, 1000, 65534, 65535, 200000 };
	struct task_ids ids = task_ids_of(&arena, &(struct host){ 0 });
	FOR_EACH_IN_TABLE(owner, owners) {
		assert_int_equal(chown(".", *owner, 0), 0);
		struct spec_mount mount = { 0 };
		struct error err;
		assert_ok(workspace_map_owner(&arena, ".", &ids, &mount, &err), err);
		uint32_t seen;
		assert_true(idmap_to_host(mount.uid_maps, *owner, &seen) && seen == TASK_ROOT_HOST_ID);
		assert_true(idmap_to_host(mount.gid_maps, 0, &seen) && seen == TASK_ROOT_HOST_ID);
		bool *taken = arena_alloc(&arena, TASK_IDS, sizeof(bool));
		for (uint32_t id = 0; id < TASK_IDS - 1; id++) {
			if (id == *owner)
				continue;
			assert_true(idmap_to_host(mount.uid_maps, id, &seen));
			assert_in_range(seen - TASK_OTHER_IDS_BASE, 1, TASK_IDS - 1);
			assert_false(taken[seen - TASK_OTHER_IDS_BASE]);
			taken[seen - TASK_OTHER_IDS_BASE] = true;
		}
	}
}

ISOLATED_TEST(a_home_is_no_default_workspace)
{
	isolated_enter_tmpfs();
	isolated_shell("mkdir -p me/project && ln -s me alias");
	setenv("HOME", "/tmp/alias/", 1);
	assert_int_equal(chdir("me"), 0);
	assert_null(workspace_default(&arena));
	assert_int_equal(chdir("project"), 0);
	assert_string_equal(workspace_default(&arena), "/tmp/me/project");
	assert_int_equal(chdir("/"), 0);
	assert_null(workspace_default(&arena));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(matches_their_other_names_and_closed_folders_are_hidden),
		cmocka_unit_test(each_git_config_with_a_secret_gets_a_cleaned_copy),
		cmocka_unit_test(a_git_config_loses_its_secrets_and_nothing_else),
		cmocka_unit_test(what_is_no_project_folder_is_refused),
		cmocka_unit_test(mounts_inside_the_workspace_are_named),
		cmocka_unit_test(the_owner_is_the_tasks_root_and_others_stay_apart),
		cmocka_unit_test(a_home_is_no_default_workspace),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
