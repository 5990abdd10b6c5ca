/* Edits are made through a real overlay, by an ordinary user, and read back with no privilege. */
#include "isolated.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "task/outputs.h"

#define NO_LIMIT UINT64_MAX
#define COMMIT "git add -A && git -c user.name=t -c user.email=t@t commit -qm first"

static struct arena arena;
static const char *scratch;
static struct strings withhold;
static struct strings hidden;

static void set_up(void)
{
	scratch = scratch_make(&arena);
	assert_int_equal(chdir(scratch), 0);
	setenv("HOME", scratch, 1);
	setenv("TMPDIR", arena_printf(&arena, "%s/tmp", scratch), 1);
	unsetenv("XDG_CONFIG_HOME");
	isolated_shell("mkdir host tmp upper work view");
}

static void tear_down(void)
{
	isolated_shell("test -z \"$(ls -A tmp)\"");
	scratch_remove(scratch);
}

#define CHANGES_TEST(name) \
	static void name##_steps(void); \
	static void name##_body(void) \
	{ \
		set_up(); \
		name##_steps(); \
		tear_down(); \
	} \
	static void name(void **state) \
	{ \
		(void)state; \
		isolated_run_unprivileged(name##_body); \
	} \
	static void name##_steps(void)

static bool mount_view(const char *lower)
{
	struct error err;
	const char *uid_map = arena_printf(&arena, "0 %u 1", getuid());
	const char *gid_map = arena_printf(&arena, "0 %u 1", getgid());
	const char *options = arena_printf(&arena, "lowerdir=%s,upperdir=upper,workdir=work,userxattr,volatile", lower);
	return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
	       file_set(AT_FDCWD, "/proc/self/setgroups", "deny", &err) == 0 &&
	       file_set(AT_FDCWD, "/proc/self/uid_map", uid_map, &err) == 0 &&
	       file_set(AT_FDCWD, "/proc/self/gid_map", gid_map, &err) == 0 &&
	       mount("overlay", "view", "overlay", 0, options) == 0 && chdir("view") == 0;
}

/* Runs `script` in an overlay of the folder `lower`. */
static void edit(const char *lower, const char *script)
{
	struct error err;
	assert_ok(file_replace(AT_FDCWD, "script", (struct bytes){ script, strlen(script) }, 0600, &err), err);
	pid_t pid = fork();
	if (pid == 0) {
		if (!mount_view(lower))
			_exit(77);
		execl("/bin/sh", "sh", "-e", "../script", NULL);
		_exit(127);
	}
	int status;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	if (WEXITSTATUS(status) == 77) {
		scratch_remove(scratch);
		isolated_skip("needs an overlay in a user namespace");
	}
	assert_int_equal(status, 0);
}

/* Writes the file "patch". */
static struct outputs_report write_patch(const char *lower, uint64_t limit)
{
	struct workspace workspace = { .path = arena_printf(&arena, "%s/%s", scratch, lower), .hidden = hidden };
	AUTO_CLOSE int upper_fd = open("upper", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int patch_fd = open("patch", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct outputs_report report = { 0 };
	struct error err;
	assert_ok(outputs_write_changes(&arena, &workspace, upper_fd, withhold, limit, patch_fd, &report, &err), err);
	return report;
}

/* The paths that the patch names, in order and between spaces. It must apply. */
static void assert_patched(const char *expected)
{
	isolated_shell("cd host && git apply --allow-empty --numstat ../patch >../stat && "
	               "git apply --allow-empty --whitespace=nowarn ../patch && "
	               "cut -f3 ../stat | LC_ALL=C sort -u | paste -sd' ' | tr -d '\\n' >../names");
	struct bytes names;
	struct error err;
	assert_ok(file_read(&arena, AT_FDCWD, "names", INPUT_FILE_MAX, &names, &err), err);
	assert_string_equal(names.data, expected);
}

static void assert_left(struct outputs_report report, const char *expected)
{
	struct strings paths = { 0 };
	FOR_EACH(left, report.left)
		*LIST_PUSH(&arena, paths) = left->path;
	assert_string_equal(text_join(&arena, paths, " "), expected);
	assert_int_equal(report.left_count, paths.count);
}

/* As the shell spells them. */
static const char *const names[] = { "a", "b", "c", "'s p '", "'q\"\\'", "'n\nl'", "'\xff\xfe'", "'-\t*'" };

static const char *random_path(uint64_t *seed)
{
	struct text path = { .arena = &arena };
	text_add(&path, ".");
	for (size_t depth = 1 + random_below(seed, 3); depth > 0; depth--)
		text_printf(&path, "/%s", names[random_below(seed, random_below(seed, 3) ? 2 : COUNT_OF(names))]);
	return text_string(&path);
}

/* A step that makes no sense for what is at its path fails, and that is ignored. */
static const char *random_script(uint64_t *seed, size_t count)
{
	static const char *const steps[] = {
		"new; seq $n >\"$p\"",
		"new; printf 'bin\\0%s\\377' $n >\"$p\"",
		"new; printf 'no end\\r\\n%s ' $n >\"$p\"",
		"new; true >\"$p\"",
		"new; ln -s nowhere-$n \"$p\"",
		"new; mkdir \"$p\"; echo $n >\"$p/a\"",
		"test -f \"$p\" && echo $n >>\"$p\"",
		"test -f \"$p\" && chmod +x \"$p\"",
		"test -f \"$p\" && chmod -x \"$p\"",
		"touch -ch \"$p\"",
		"rm -rf \"$p\"",
		"mv -T \"$p\" \"$q\"",
		"ln -P \"$p\" \"$q\"",
	};
	struct text script = { .arena = &arena };
	text_add(&script, "set +e; exec 2>/dev/null\nnew() { mkdir -p \"${p%/*}\"; rm -rf \"$p\"; }\n");
	while (count-- > 0) {
		text_printf(&script, "p=%s ", random_path(seed));
		text_printf(&script, "q=%s ", random_path(seed));
		text_printf(&script, "n=%zu; ", random_below(seed, 12));
		text_printf(&script, "%s\n", steps[random_below(seed, COUNT_OF(steps))]);
	}
	return text_string(&script);
}

#define DESCRIBE \
	"{ find . -type l -printf '%p -> %l\\0'; find . -type f -perm -100 -print0; " \
	"find . -type f -exec sha1sum -z {} +; } | sort -z"

CHANGES_TEST(git_apply_reproduces_random_edits)
{
	const char *rounds = getenv("RUNBERM_TEST_ROUNDS");
	for (uint64_t round = 1; round <= (rounds ? strtoull(rounds, NULL, 10) : 12); round++) {
		uint64_t seed = round;
		edit("host", arena_printf(&arena, "cd ../host\n%s find . -mindepth 1 -type d -empty -delete",
		                          random_script(&seed, 20)));
		isolated_shell("chmod -R u+rwx work && rm -rf work/*");
		edit("host", arena_printf(&arena, "%s %s >../wanted", random_script(&seed, 15), DESCRIBE));
		assert_left(write_patch("host", NO_LIMIT), "");
		isolated_shell("cd host && git apply --allow-empty --whitespace=nowarn ../patch && %s | cmp - ../wanted"
		               " # round %d",
		               DESCRIBE, (int)round);
		isolated_shell("chmod -R u+rwx work && rm -rf host upper work && mkdir host upper work");
	}
}

CHANGES_TEST(files_that_were_only_copied_up_make_no_patch)
{
	withhold = text_split(&arena, "ci", " ");
	isolated_shell("cd host && mkdir d && echo 1 >d/a && echo 2 >ci && ln -s /etc l");
	edit("host", "touch ci; chmod 600 d/a; touch -h l; cp -a d e; rm -r d; mv e d; mkdir empty; : >t; rm t");
	assert_left(write_patch("host", NO_LIMIT), "");
	isolated_shell("test -e upper/ci && test ! -s patch");
}

CHANGES_TEST(ignored_files_stay_out_by_the_hosts_rules_unless_tracked)
{
	isolated_shell(
		"mkdir -p .config/git && echo '*.swp' >.config/git/ignore && cd host && git init -q && "
		"mkdir build src && echo 1 >build/kept.c && echo 1 >t.o && %s && echo local >.git/info/exclude && "
		"printf '*.o \\r\\n/build/\\n#x\\ncache/\\n' >.gitignore && echo '!good.o' >src/.gitignore && "
		"echo 1 >old.o && git update-index --split-index",
		COMMIT);
	edit("host", "echo 2 >build/kept.c; echo 2 >t.o; rm old.o; mkdir src/cache src/build; echo '*' >.gitignore\n"
	             "touch build/new.c a.o src/good.o src/bad.o local x.swp '#x' cache src/cache/a src/build/a");
	assert_left(write_patch("host", NO_LIMIT), "");
	assert_patched("#x .gitignore build/kept.c cache src/build/a src/good.o t.o");
}

CHANGES_TEST(a_submodule_and_a_worktree_have_their_own_rules)
{
	isolated_shell("git init -q --object-format=sha256 main && cd main && echo 1 >t.o && %s && "
	               "git worktree add -q ../host && echo '*.o' >.git/info/exclude && git init -q ../host/sub && "
	               "cd ../host/sub && echo 1 >t.log && %s && echo '*.log' >.gitignore",
	               COMMIT, COMMIT);
	edit("host", "echo 2 >t.o; echo 2 >sub/t.log; touch a.o a.log sub/a.o sub/a.log");
	assert_left(write_patch("host", NO_LIMIT), "");
	assert_patched("a.log sub/a.o sub/t.log t.o");
}

CHANGES_TEST(a_subfolders_patch_applies_there)
{
	isolated_shell("cd host && git init -q && mkdir -p a/b && echo 1 >a/b/f && echo /a/b/x >.gitignore && %s",
	               COMMIT);
	edit("host/a/b", "echo 2 >f; touch x y");
	assert_left(write_patch("host/a/b", NO_LIMIT), "");
	isolated_shell("cd host/a/b && git apply ../../../patch && test \"$(cat f; ls)\" = '2\nf\ny'");
}

CHANGES_TEST(a_workspace_that_is_itself_ignored_still_has_changes)
{
	isolated_shell("cd host && git init -q && mkdir scratch && echo '*' >.gitignore");
	edit("host/scratch", "echo 1 >f");
	assert_left(write_patch("host/scratch", NO_LIMIT), "");
	assert_patched("scratch/f");
}

CHANGES_TEST(the_repositorys_settings_run_nothing)
{
	isolated_shell("cd host && git init -q && echo 1 >t.o && %s && echo '*.o' >.gitignore && "
	               "echo '* diff=x filter=x' >.gitattributes && for key in core.fsmonitor core.pager diff.external "
	               "diff.x.textconv filter.x.clean; do git config $key 'touch %s/canary; false'; done && "
	               "cp .git/config ../.gitconfig",
	               COMMIT, scratch);
	edit("host", "echo 2 >t.o");
	assert_left(write_patch("host", NO_LIMIT), "");
	isolated_shell("grep -qx +2 patch && test ! -e canary");
	isolated_shell("git -C host ls-files >/dev/null 2>&1; test -e canary");
}

CHANGES_TEST(hidden_files_are_neither_shown_nor_deleted)
{
	hidden = text_split(&arena, "d/.env .env keys e/.env", " ");
	isolated_shell("cd host && mkdir d e keys && echo canary | tee .env d/.env e/.env keys/k >/dev/null && "
	               "echo 1 | tee d/f e/f >/dev/null");
	edit("host", "echo new >.env; rm -r d e keys; echo file >e; ln -s d/.env l");
	assert_left(write_patch("host", NO_LIMIT), ".env e l");
	isolated_shell("! grep -q canary patch");
	assert_patched("d/f e/f");
	isolated_shell("cd host && test $(cat .env d/.env e/.env keys/k | grep -c canary) = 4");
}

CHANGES_TEST(edits_that_steer_the_host_are_withheld)
{
	withhold = text_split(&arena, ".github .vscode/ /conf/p.json !.github", " ");
	withhold.count--;
	isolated_shell("cd host && git init -q && mkdir conf && echo 1 >conf/p.json");
	edit("host",
	     "mkdir -p .GitHub/w x/.GIT 'x/git~1 .' bare/objects bare/refs .git/hooks; touch .git/index\n"
	     "touch .GitHub/w/ci x/.GIT/config 'x/git~1 ./c' 'x/a\\.git' x/.gitx .git/hooks/h bare/HEAD bare/config\n"
	     "ln -s x .vscode; ln -s x .gitmodules; rm -r conf; ln -s x conf");
	assert_left(write_patch("host", NO_LIMIT),
	            ".GitHub/w/ci .git/hooks/h .vscode bare/HEAD bare/config conf/p.json "
	            "conf x/.GIT/config x/a\\.git x/git~1 ./c .gitmodules");
	assert_patched("x/.gitx");

	withhold.count++;
	isolated_shell("rm -r host/x");
	write_patch("host", NO_LIMIT);
	assert_patched(".GitHub/w/ci x/.gitx");
}

CHANGES_TEST(links_that_lead_out_are_withheld)
{
	isolated_shell("ln -s ../tmp host/old && echo 1 >host/was-file");
	edit("host",
	     "mkdir d; ln -s .. d/up; ln -s ../d/up/d d/fine; ln -s /etc abs; ln -s d/up/.. chain\n"
	     "ln -s loop loop; ln -s d/up/old/x through; ln -sf ../x was-file; ln -s .git/hooks hooks; mkfifo p");
	assert_left(write_patch("host", NO_LIMIT), "p abs chain hooks loop through was-file");
	assert_patched("d/fine d/up");
}

CHANGES_TEST(files_that_the_task_made_unreadable_come_out)
{
	isolated_shell("mkdir host/d && echo 1 >host/d/old");
	edit("host", "rm -r d; mkdir d; echo 2 >d/f; chmod 100 d/f; chmod 0 d .");
	assert_left(write_patch("host", NO_LIMIT), "");
	assert_patched("d/f d/old");
	isolated_shell("test -x host/d/f && grep -qx 2 host/d/f");
}

CHANGES_TEST(huge_and_deep_trees_are_cut_off)
{
	edit("host", "truncate -s 1T huge; truncate -s 3000 one; ln one two; echo 1 >z\n"
	             "mkdir -p $(yes d/ | head -n 3000 | tr -d '\\n')");
	struct outputs_report report = write_patch("host", 4096);
	assert_true(report.over_limit);
	assert_int_equal(report.left_count, 3);
	assert_string_equal(report.left.items[0].why, "nested too deeply");
	assert_string_equal(report.left.items[2].path, "two");
	assert_patched("one z");
}

CHANGES_TEST(more_changes_than_one_commit_holds_all_come_out)
{
	edit("host", "seq 2100 | xargs touch");
	assert_left(write_patch("host", NO_LIMIT), "");
	isolated_shell("test $(grep -c '^new file' patch) = 2100 && test $(grep -c '^diff' patch) = 2100");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(git_apply_reproduces_random_edits),
		cmocka_unit_test(files_that_were_only_copied_up_make_no_patch),
		cmocka_unit_test(ignored_files_stay_out_by_the_hosts_rules_unless_tracked),
		cmocka_unit_test(a_submodule_and_a_worktree_have_their_own_rules),
		cmocka_unit_test(a_subfolders_patch_applies_there),
		cmocka_unit_test(a_workspace_that_is_itself_ignored_still_has_changes),
		cmocka_unit_test(the_repositorys_settings_run_nothing),
		cmocka_unit_test(hidden_files_are_neither_shown_nor_deleted),
		cmocka_unit_test(edits_that_steer_the_host_are_withheld),
		cmocka_unit_test(links_that_lead_out_are_withheld),
		cmocka_unit_test(files_that_the_task_made_unreadable_come_out),
		cmocka_unit_test(huge_and_deep_trees_are_cut_off),
		cmocka_unit_test(more_changes_than_one_commit_holds_all_come_out),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
