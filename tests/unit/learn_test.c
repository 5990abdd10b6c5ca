#include "policy_support.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sandbox/seccomp_abi.h"
#include "sandbox/seccomp_compile.h"
#include "sandbox/seccomp_lesson.h"
#include "sandbox/seccomp_notice.h"
#include "task/learn_profile.h"

#define DENIED(error) (SECCOMP_RET_ERRNO | (error))

static struct strings words(struct fixture *f, const char *text)
{
	return text_split(&f->arena, text, " ");
}

static struct bpf_code compiled(struct fixture *f, struct seccomp_plan plan)
{
	struct bpf_code code;
	assert_int_equal(seccomp_compile(&f->arena, &plan, &code, &f->err), 0);
	return code;
}

static uint32_t verdict(struct bpf_code code, int number, uint64_t argument)
{
	struct seccomp_data call = { number, seccomp_abis[0].arch, 0, { argument, argument, argument } };
	return seccomp_lesson_verdict(code, &call);
}

static void only_narrows_the_list_and_keeps_its_checks(void **state)
{
	struct fixture *f = *state;
	struct seccomp_plan plan = { .allow_list = "default",
		                     .only = words(f, "read clone"),
		                     .allow = words(f, "keyctl") };
	struct bpf_code code = compiled(f, plan);
	assert_int_equal(verdict(code, SYS_read, 0), SECCOMP_RET_ALLOW);
	assert_int_equal(verdict(code, SYS_keyctl, 0), SECCOMP_RET_ALLOW);
	assert_int_equal(verdict(code, SYS_clone, 0), SECCOMP_RET_ALLOW);
	assert_int_equal(verdict(code, SYS_clone, CLONE_NEWUSER), DENIED(EPERM));
	assert_int_equal(verdict(code, SYS_write, 0), DENIED(EPERM));
	assert_int_equal(verdict(code, SYS_clone3, 0), DENIED(ENOSYS));

	plan.notify_writes = true;
	struct seccomp_data opening = { SYS_openat, seccomp_abis[0].arch, 0, { 0, 0, O_WRONLY } };
	assert_int_equal(seccomp_notice_of(&plan, &opening).error, EPERM);

	plan.only = words(f, "read mount");
	assert_true(seccomp_compile(&f->arena, &plan, &code, &f->err) < 0);
	assert_contains(f->err.message, "\"mount\" is not in the list");
}

static void only_is_tighter_with_fewer_calls_and_never_empty(void **state)
{
	struct fixture *f = *state;
	const struct profile *one = profile_of(f, "'seccomp': {'only': ['read']}");
	const struct profile *two = profile_of(f, "'seccomp': {'only': ['read', 'write']}");
	const struct profile *all = profile_of(f, "'seccomp': {'only': 'all'}");
	assert_null(profile_looser_key(&f->arena, one, two));
	assert_null(profile_looser_key(&f->arena, two, all));
	assert_string_equal(profile_looser_key(&f->arena, two, one), "seccomp.only");
	assert_string_equal(profile_looser_key(&f->arena, all, two), "seccomp.only");
	struct profile profile;
	const char *path = put_file(f, "empty.json", "{'version': 1, 'seccomp': {'only': []}}");
	assert_true(profile_load(&f->arena, path, (struct strings){ 0 }, &profile, &f->err) < 0);
	assert_contains(f->err.message, "at least one");
}

static void learning_turns_allowed_calls_into_notices_and_changes_nothing_else(void **state)
{
	struct fixture *f = *state;
	struct seccomp_lesson lesson = {
		.known = words(f, "sendmsg clone mount"),
		.plain = compiled(f, (struct seccomp_plan){ .allow_list = "default" }),
	};
	struct bpf_code code;
	assert_int_equal(seccomp_lesson_filter(&f->arena, &lesson, &code, &f->err), 0);
	uint64_t seed = 1;
	for (unsigned round = 0; round < 20000; round++) {
		int number = (int)random_below(&seed, 500);
		uint64_t argument = random_next(&seed) >> random_below(&seed, 64);
		uint32_t plain = verdict(lesson.plain, number, argument);
		bool known =
			number == SYS_sendmsg || number == SYS_clone || (number == SYS_mmap && !(argument & PROT_EXEC));
		assert_int_equal(verdict(code, number, argument),
		                 plain == SECCOMP_RET_ALLOW && !known ? SECCOMP_RET_USER_NOTIF : plain);
	}
}

static struct profile learned(struct fixture *f, struct observation seen)
{
	seen.program = "a\n}";
	seen.extends = seen.extends ? seen.extends : "default";
	seen.base = profile_of(f, seen.extends);
	const struct json *document;
	struct profile profile = *seen.base;
	assert_int_equal(
		json_parse(&f->arena, learn_profile_text(&f->arena, &seen), JSON_WITH_COMMENTS, &document, &f->err), 0);
	assert_int_equal(profile_decode(&f->arena, document, &profile, &f->err), 0);
	assert_null(profile_looser_key(&f->arena, &profile, seen.base));
	compiled(f, (struct seccomp_plan){ .allow_list = seen.extends, .only = profile.seccomp.only, .notify = true });
	return profile;
}

static void the_text_is_a_profile_with_room_above_the_peaks(void **state)
{
	struct fixture *f = *state;
	struct profile profile = learned(f, (struct observation){ .calls = words(f, "uname ipc uname read"),
	                                                          .peak_memory = 100 << 20,
	                                                          .peak_pids = 10,
	                                                          .duration_ms = 2000 });
	assert_true(strings_contain(profile.seccomp.only, "uname") && strings_contain(profile.seccomp.only, "shmat"));
	assert_false(strings_contain(profile.seccomp.only, "socket"));
	assert_int_equal(profile.root, PROFILE_ROOT_READONLY);
	assert_int_equal(profile.task.limits.memory.value, 240 << 20);
	assert_int_equal(profile.task.limits.pids.value, 28);
	assert_int_equal(profile.task.limits.timeout.value, 40000);
}

static void nothing_learned_is_looser_than_what_it_ran_under(void **state)
{
	struct fixture *f = *state;
	struct profile profile =
		learned(f, (struct observation){
				   .writable_root = "it wrote to /a\n]", .peak_pids = 60, .pids_limit = { true, 64 } });
	assert_int_equal(profile.root, PROFILE_ROOT_OVERLAY);
	assert_int_equal(profile.task.limits.pids.value, 64);
	assert_int_equal(profile.task.limits.memory.value, UINT64_C(4) << 30);
	assert_int_equal(learned(f, (struct observation){ .extends = "strict", .took_other_uid = true }).capabilities,
	                 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(only_narrows_the_list_and_keeps_its_checks),
		POLICY_TEST(only_is_tighter_with_fewer_calls_and_never_empty),
		POLICY_TEST(learning_turns_allowed_calls_into_notices_and_changes_nothing_else),
		POLICY_TEST(the_text_is_a_profile_with_room_above_the_peaks),
		POLICY_TEST(nothing_learned_is_looser_than_what_it_ran_under),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
