#include "policy_support.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "supervisor/tally.h"
#include "supervisor/watch.h"

#define TIMEOUT(value) "'annotations': {'io.runberm.timeout': '" value "'}"
#define POD "'annotations': {'io.kubernetes.cri.container-type': '%s'}, 'process': {'cwd': '/', 'args': ['%s']}"
#define SECOND 1000

static void an_annotation_only_shortens_the_timeout(void **state)
{
	struct fixture *f = *state;
	const char *own = "'defaults': {'timeout': '1m'}";
	assert_false(plan_of(f, "default", "")->supervision.timeout_ms.set);
	assert_int_equal(plan_of(f, "strict", "")->supervision.timeout_ms.value, 60 * SECOND);
	assert_int_equal(plan_of(f, own, TIMEOUT("5s"))->supervision.timeout_ms.value, 5 * SECOND);
	const struct plan *plan = plan_of(f, own, TIMEOUT("1h"));
	assert_int_equal(plan->supervision.timeout_ms.value, 60 * SECOND);
	assert_contains(joined(f, plan->warnings), "cannot extend");
	assert_contains(refusal_of(f, "strict", TIMEOUT("61s")), "ceilings.timeout");
	assert_contains(refusal_of(f, "default", TIMEOUT("0")), "no time to run");
	assert_contains(refusal_of(f, "default", TIMEOUT("soon")), "io.runberm.timeout");
}

static void only_a_real_pause_container_has_no_deadline(void **state)
{
	struct fixture *f = *state;
	const struct {
		const char *type, *program;
		bool has_deadline;
	} cases[] = { { "sandbox", "/pause", false }, { "sandbox", "/bin/sh", true }, { "container", "/pause", true } };
	FOR_EACH_IN_TABLE(c, cases) {
		const struct plan *plan = plan_of(f, "strict", arena_printf(&f->arena, POD, c->type, c->program));
		assert_int_equal(plan->supervision.timeout_ms.set, c->has_deadline);
	}
}

static void a_task_has_its_own_defaults_within_the_ceilings(void **state)
{
	struct fixture *f = *state;
	const struct optional_u64 none = { 0 };
	const struct optional_u64 day = { true, UINT64_C(86400) * SECOND };
	const struct profile *task;
	assert_int_equal(plan_task_profile(&f->arena, profile_of(f, "default"), none, &task, &f->err), 0);
	assert_int_equal(task->defaults.timeout.value, 600 * SECOND);
	assert_int_equal(task->defaults.cpus.value, 2 * PROFILE_CPU);
	assert_int_equal(task->defaults.pids.value, 4096);
	assert_int_equal(plan_task_profile(&f->arena, profile_of(f, "ci"), day, &task, &f->err), 0);
	assert_int_equal(task->defaults.timeout.value, day.value);
	assert_false(task->defaults.cpus.set);
	assert_int_equal(plan_task_profile(&f->arena, profile_of(f, "compat"), none, &task, &f->err), 0);
	assert_true(task->supervisor.enabled);
	assert_int_equal(plan_task_profile(&f->arena, profile_of(f, "strict"), day, &task, &f->err), -EPERM);
}

static void a_flood_of_names_leaves_room_for_other_kinds_and_for_escapes(void **state)
{
	struct fixture *f = *state;
	struct denials tally = { 0 };
	for (int i = 0; i < 1000; i++) {
		struct denial write = { .kind = DENIAL_FILE, .what = arena_printf(&f->arena, "/%d-%0999d", i, 0) };
		tally_find(&f->arena, &tally, &write)->count++;
	}
	assert_int_equal(tally.count, TALLY_NAMES_MAX + 1);
	assert_int_equal(strlen(tally.items[0].what), TALLY_NAME_SIZE_MAX);
	assert_string_equal(tally.items[TALLY_NAMES_MAX].what, TALLY_OTHERS);
	assert_int_equal(tally.items[TALLY_NAMES_MAX].count, 1000 - TALLY_NAMES_MAX);

	const struct denial others[] = { { .kind = DENIAL_FILE, .what = "/decoy", .escape = true },
		                         { .kind = DENIAL_SYSCALL, .what = "keyctl" } };
	FOR_EACH_IN_TABLE(denial, others)
		assert_string_equal(tally_find(&f->arena, &tally, denial)->what, denial->what);
}

static bool has_command(const char *text)
{
	for (const char *line = text; *line; line += strcspn(line, "\r\n"), line += *line != '\0')
		if (starts_with(line + strspn(line, " \t\xc2\xa0"), "::"))
			return true;
	return strstr(text, "##[");
}

static void no_way_of_cutting_output_lets_a_workflow_command_through(void **state)
{
	(void)state;
	static const char alphabet[] = "::##[ \t\n\ra\xc2\xa0";
	uint64_t seed = 1;
	for (int round = 0; round < 20000; round++) {
		char in[17] = "";
		char out[2 * sizeof(in)] = "";
		for (size_t i = 0; i < sizeof(in) - 1; i++)
			in[i] = alphabet[random_below(&seed, sizeof(alphabet) - 1)];
		struct workflow_guard guard = { 0 };
		size_t cut = random_below(&seed, sizeof(in));
		size_t size = workflow_guard_filter(&guard, in, cut, out);
		workflow_guard_filter(&guard, in + cut, sizeof(in) - 1 - cut, out + size);
		assert_false(has_command(out));

		char *kept = out;
		for (const char *byte = out; *byte; byte++)
			if (*byte != '\\')
				*kept++ = *byte;
		*kept = '\0';
		assert_string_equal(out, in);
	}
}

static void pump(struct fixture *f, struct relay *relay)
{
	relay_accept(relay, AUDIT_STDOUT, relay_read(relay, AUDIT_STDOUT));
	assert_int_equal(relay_write(relay, AUDIT_STDOUT, &f->err), 0);
}

static void a_full_sink_of_any_kind_does_not_block_the_relay(void **state)
{
	static const char chunk[4096];
	struct fixture *f = *state;
	for (enum relay_sink sink = RELAY_SINK_PLAIN; sink <= RELAY_SINK_SHARED; sink++) {
		int ends[2];
		struct relay relay;
		assert_int_equal(sink == RELAY_SINK_SOCKET ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends), 0);
		relay_init(&relay);
		assert_int_equal(
			relay_open_pipes(&relay, &(struct relay_options){ .sinks = { ends[1], ends[1] } }, &f->err), 0);
		if (sink == RELAY_SINK_SHARED) {
			relay.streams[0].sink = sink;
			assert_true(dup2(ends[1], relay.streams[0].sink_fd) >= 0);
		}
		while (relay_watch(&relay, AUDIT_STDOUT).events != POLLOUT) {
			assert_int_equal(fd_write_all(relay.sandbox_fds[0], chunk, sizeof(chunk)), 0);
			pump(f, &relay);
		}
		assert_false(fcntl(ends[1], F_GETFL) & O_NONBLOCK);
		relay_close(&relay);
		close(ends[0]);
		close(ends[1]);
	}
}

static void guarded_output_leaves_no_command_for_the_next_writer_to_finish(void **state)
{
	struct fixture *f = *state;
	int ends[2];
	struct relay relay;
	char seen[16] = "";
	assert_int_equal(pipe(ends), 0);
	relay_init(&relay);
	struct relay_options options = { .sinks = { ends[1], ends[1] }, .guard_workflow = true };
	assert_int_equal(relay_open_pipes(&relay, &options, &f->err), 0);
	assert_int_equal(fd_write_all(relay.sandbox_fds[0], "::\n:", 4), 0);
	for (relay_finish(&relay); !relay_is_done(&relay);)
		pump(f, &relay);
	relay_close(&relay);
	close(ends[1]);
	assert_true(fd_read_full(ends[0], seen, sizeof(seen) - 1) > 0);
	close(ends[0]);
	assert_string_equal(seen, ":\\:\n:\n");
}

static void the_status_of_a_zombie_is_found(void **state)
{
	(void)state;
	AUTO_CLOSE int pid_fd = -1;
	pid_t pid = process_clone(0, -1, &pid_fd);
	if (pid == 0)
		_exit(7);
	assert_true(pid > 0 && process_has_ended(pid_fd, -1));
	int found = status_find(pid, pid_fd);
	assert_int_equal(found, process_reap(pid));
	/* Once it is reaped, only a recent kernel knows. */
	int later = status_find(pid, pid_fd);
	assert_true(later == found || later < 0);
}

static void an_oom_kill_is_the_reason_only_if_it_ended_the_command(void **state)
{
	(void)state;
	const struct {
		enum end_reason reason;
		int code;
		bool has_verdict;
		enum end_reason true_reason;
		int true_code;
	} cases[] = {
		{ REASON_SIGNALED, 137, false, REASON_OOM, 137 },
		{ REASON_EXITED, 137, false, REASON_OOM, 137 },
		{ REASON_EXITED, 0, false, REASON_EXITED, 0 },
		{ REASON_SIGNALED, 143, false, REASON_SIGNALED, 143 },
		{ REASON_TIMEOUT, 137, true, REASON_TIMEOUT, 124 },
		{ REASON_POLICY, 0, true, REASON_POLICY, 137 },
	};
	FOR_EACH_IN_TABLE(c, cases) {
		struct result result = { .reason = c->reason, .exit_code = { true, c->code } };
		supervisor_settle_result(&result, c->has_verdict, 1);
		assert_int_equal(result.reason, c->true_reason);
		assert_int_equal(result.exit_code.value, c->true_code);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POLICY_TEST(an_annotation_only_shortens_the_timeout),
		POLICY_TEST(only_a_real_pause_container_has_no_deadline),
		POLICY_TEST(a_task_has_its_own_defaults_within_the_ceilings),
		POLICY_TEST(a_flood_of_names_leaves_room_for_other_kinds_and_for_escapes),
		cmocka_unit_test(no_way_of_cutting_output_lets_a_workflow_command_through),
		POLICY_TEST(a_full_sink_of_any_kind_does_not_block_the_relay),
		POLICY_TEST(guarded_output_leaves_no_command_for_the_next_writer_to_finish),
		cmocka_unit_test(the_status_of_a_zombie_is_found),
		cmocka_unit_test(an_oom_kill_is_the_reason_only_if_it_ended_the_command),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
