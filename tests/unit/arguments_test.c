#include "unit.h"

#include <signal.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/signal_name.h"

static const struct flag global_flags[] = {
	{ .name = "log", .value = "FILE" },
	{ .name = "debug" },
	{ .name = "version", .letter = 'v' },
	{ 0 },
};
static const struct flag flags[] = {
	{ .name = "env", .letter = 'e', .value = "NAME|FILE" },
	{ .name = "detach", .letter = 'd' },
	{ 0 },
};
static const struct flag more_flags[] = { { .name = "format", .value = "text|json" }, { 0 } };

static const struct command run = {
	.name = "run", .flags = { flags, more_flags }, .min_operands = 1, .max_operands = 1
};
static const struct command exec = {
	.name = "exec", .flags = { flags }, .max_operands = ANY_NUMBER, .flags_first = true
};
static const struct command show = { .name = "show", .flags = { flags }, .max_operands = ANY_NUMBER };
static const struct command audit = { .name = "audit", .subcommands = (const struct command *const[]){ &show, NULL } };
static const struct command root = {
	.name = "tool",
	.flags = { global_flags },
	.subcommands = (const struct command *const[]){ &run, &exec, &audit, NULL },
};

static struct command_line accept_words(struct arena *arena, struct strings words)
{
	struct command_line line;
	struct error err;
	if (arguments_parse(arena, &root, words, &line, &err) < 0)
		fail_msg("%s: %s", text_join(arena, words, " "), err.message);
	return line;
}

static struct command_line accept_line(struct arena *arena, const char *text)
{
	return accept_words(arena, text_split(arena, text, " "));
}

static void test_every_spelling_of_a_flag_means_the_same(void **state)
{
	(void)state;
	static const char *const lines[] = {
		"run --env A=1 --detach id",
		"run --env=A=1 --detach=true id",
		"run -env A=1 -detach id",
		"run -e A=1 -d id",
		"run -e=A=1 -d=1 id",
		"run --e A=1 --d=T id",
		"run id -e A=1 -d",
		"run -d -e B -e A=1 -- id",
		"-- run -d=false id -d -e A=1",
	};
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(text, lines) {
		struct arguments local = accept_line(&arena, *text).local;
		assert_ptr_equal(local.command, &run);
		assert_string_equal(arguments_value(&local, "env"), "A=1");
		assert_true(arguments_switch(&local, "detach"));
		assert_string_equal(text_join(&arena, local.operands, " "), "id");
	}
}

static void test_a_switch_that_is_off_differs_from_one_left_out(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct arguments off = accept_line(&arena, "run --detach=False --env= id").local;
	assert_false(arguments_switch(&off, "detach"));
	assert_non_null(arguments_value(&off, "detach"));
	assert_null(arguments_value(&off, "env"));
	struct arguments left_out = accept_line(&arena, "run id").local;
	assert_null(arguments_value(&left_out, "detach"));
}

static void test_operands_are_found(void **state)
{
	(void)state;
	static const char *const cases[][3] = {
		{ "exec -d id ls -l --help -- -d", "tool exec", "id ls -l --help -- -d" },
		{ "exec -- -d", "tool exec", "-d" },
		{ "run -e -- -", "tool run", "-" },
		{ "run -e -d -- --help", "tool run", "--help" },
		{ "--log run audit show a -d b -- -d", "tool audit show", "a b -d" },
		{ "audit", "tool audit", "" },
		{ "--debug", "tool", "" },
		{ "run -h", "tool run", "" },
		{ "-v nonsense", "tool", "nonsense" },
	};
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(row, cases) {
		struct arguments local = accept_line(&arena, (*row)[0]).local;
		assert_string_equal(local.title, (*row)[1]);
		assert_string_equal(text_join(&arena, local.operands, " "), (*row)[2]);
	}
}

static void test_a_fault_is_named_and_the_log_is_still_known(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "run --nope=secret id", "not defined: --nope; see `tool run --help`" },
		{ "run --debug id", "not defined: --debug" },
		{ "run --det id", "not defined: --det" },
		{ "run ---detach id", "not defined: ---detach" },
		{ "run -de id", "not defined: -de" },
		{ "run -= id", "not defined: -;" },
		{ "--nope run", "not defined: --nope; see `tool --help`" },
		{ "run id --env", "needs an argument: --env" },
		{ "run -d=maybe id", "--detach: expected true or false, got \"maybe\"" },
		{ "run --format xml id", "--format: expected text or json, got \"xml\"" },
		{ "run -d", "an argument is missing" },
		{ "run a b", "unexpected argument \"b\"" },
		{ "foo -h", "No help topic for 'foo'" },
		{ "audit run", "see `tool audit --help`" },
	};
	AUTO_ARENA struct arena arena = { 0 };
	FOR_EACH_IN_TABLE(row, cases) {
		struct strings words = text_split(&arena, arena_printf(&arena, "--log file %s", (*row)[0]), " ");
		struct command_line line;
		struct error err;
		assert_true(arguments_parse(&arena, &root, words, &line, &err) < 0);
		assert_contains(err.message, (*row)[1]);
		assert_string_equal(arguments_value(&line.global, "log"), "file");
	}
}

static void test_any_values_in_any_spelling_and_order_come_back(void **state)
{
	(void)state;
	static const char *const values[] = { "", "a", "--", "-", "-d", "--help", "=", "a=b=c", "a b,c", "show" };
	static const char *const names[] = { "-e", "--e", "-env", "--env" };
	uint64_t seed = 1;
	for (int round = 0; round < 2000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct strings words = { 0 }, given = { 0 }, operands = { 0 };
		*LIST_PUSH(&arena, words) = "audit";
		*LIST_PUSH(&arena, words) = "show";
		for (size_t left = random_below(&seed, 12); left > 0; left--) {
			const char *name = names[random_below(&seed, COUNT_OF(names))];
			const char *value = values[random_below(&seed, COUNT_OF(values))];
			size_t form = random_below(&seed, 3);
			if (form == 0) {
				value = arena_printf(&arena, "x%s", value);
				*LIST_PUSH(&arena, operands) = value;
			} else {
				*LIST_PUSH(&arena, given) = value;
			}
			if (form == 1)
				*LIST_PUSH(&arena, words) = name;
			*LIST_PUSH(&arena, words) = form == 2 ? arena_printf(&arena, "%s=%s", name, value) : value;
		}
		struct arguments local = accept_words(&arena, words).local;
		struct strings found = arguments_values(&arena, &local, "env");
		assert_int_equal(found.count, given.count);
		assert_string_equal(text_join(&arena, found, "\n"), text_join(&arena, given, "\n"));
		assert_string_equal(text_join(&arena, local.operands, "\n"), text_join(&arena, operands, "\n"));
	}
}

static void test_signals_by_name_and_number(void **state)
{
	(void)state;
	const struct {
		const char *text;
		int number;
	} good[] = {
		{ "0", 0 },
		{ "9", SIGKILL },
		{ "KILL", SIGKILL },
		{ "sigterm", SIGTERM },
		{ "IO", SIGIO },
		{ "WINCH", SIGWINCH },
		{ "RTMIN", SIGRTMIN },
		{ "SIGRTMIN+3", SIGRTMIN + 3 },
		{ "rtmax-1", SIGRTMAX - 1 },
	};
	struct error err;
	int number;
	FOR_EACH_IN_TABLE(row, good) {
		assert_int_equal(signal_parse(row->text, &number, &err), 0);
		assert_int_equal(number, row->number);
	}
	static const char *const bad[] = {
		"", "SIG", "-9", "65", "4294967305", "SIG9", "RTMIN-1", "RTMIN+99", "KILLS"
	};
	FOR_EACH_IN_TABLE(text, bad) {
		assert_int_equal(signal_parse(*text, &number, &err), -EINVAL);
		assert_contains(err.message, "unknown signal");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_spelling_of_a_flag_means_the_same),
		cmocka_unit_test(test_a_switch_that_is_off_differs_from_one_left_out),
		cmocka_unit_test(test_operands_are_found),
		cmocka_unit_test(test_a_fault_is_named_and_the_log_is_still_known),
		cmocka_unit_test(test_any_values_in_any_spelling_and_order_come_back),
		cmocka_unit_test(test_signals_by_name_and_number),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
