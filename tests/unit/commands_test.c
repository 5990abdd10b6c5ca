/* Holds the tables of commands and flags to their own rules, and the manual page to the tables. */
#include "unit.h"

#include <fcntl.h>

#include "base/file.h"
#include "cli/help.h"

#define HELP_WIDTH_MAX 110

struct named {
	const struct command *command;
	const char *name; /* without "runberm": "", "exec", "audit show" */
};

struct commands {
	struct named *items;
	size_t count;
};

static void collect(struct arena *arena, struct named parent, struct commands *all)
{
	*LIST_PUSH(arena, *all) = parent;
	for (const struct command *const *next = parent.command->subcommands; next && *next; next++) {
		assert_ptr_equal(command_find(parent.command, (*next)->name), *next);
		const char *name = arena_printf(arena, "%s%s%s", parent.name, *parent.name ? " " : "", (*next)->name);
		collect(arena, (struct named){ *next, name }, all);
	}
}

static struct commands all_commands(struct arena *arena)
{
	struct commands all = { 0 };
	collect(arena, (struct named){ &command_runberm, "" }, &all);
	return all;
}

/* With \- as a plain dash. */
static const char *read_manual(struct arena *arena)
{
	struct bytes page;
	struct error err;
	assert_int_equal(file_read(arena, AT_FDCWD, source_path(arena, "man/runberm.1"), INPUT_FILE_MAX, &page, &err),
	                 0);
	struct text plain = { .arena = arena };
	for (const char *next = page.data; *next; next++)
		if (!starts_with(next, "\\-"))
			text_add_bytes(&plain, next, 1);
	return text_string(&plain);
}

static const char *section(struct arena *arena, const char *manual, const char *heading)
{
	const char *start = strstr(manual, heading);
	assert_contains(start ? start : "the manual", heading);
	const char *end = start ? strstr(start + 1, "\n.S") : NULL;
	return end ? arena_copy(arena, start, (size_t)(end - start)) : "";
}

/* Where the manual lists a command's options. */
static const char *options_text(struct arena *arena, const char *manual, const struct named *named)
{
	const struct command *command = named->command;
	if (command == &command_runberm)
		return section(arena, manual, "\n.SH GLOBAL OPTIONS\n");
	const char *operands = command->operands ? arena_printf(arena, " %s", command->operands) : "";
	const char *own = section(arena, manual, arena_printf(arena, "\n.SS \"%s%s\"\n", named->name, operands));
	static const char *const shared[] = { "LAUNCH OPTIONS", "TASK OPTIONS" };
	FOR_EACH_IN_TABLE(heading, shared)
		if (strstr(own, *heading))
			return arena_printf(arena, "%s%s", own,
			                    section(arena, manual, arena_printf(arena, "\n.SH %s\n", *heading)));
	return own;
}

static void test_no_flag_hides_another(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct commands all = all_commands(&arena);
	FOR_EACH(named, all) {
		assert_true(!named->command->run != !named->command->subcommands);
		const struct flag *flag;
		for (size_t i = 0; (flag = command_flag(named->command, i)); i++) {
			assert_ptr_equal(command_find_flag(named->command, flag->name, strlen(flag->name)), flag);
			if (flag->letter)
				assert_ptr_equal(command_find_flag(named->command, &flag->letter, 1), flag);
		}
	}
}

static void test_help_names_the_command_and_fits_a_window(void **state)
{
	(void)state;
	AUTO_ARENA struct arena arena = { 0 };
	struct commands all = all_commands(&arena);
	FOR_EACH(named, all) {
		struct text help = { .arena = &arena };
		help_write(&help, named->command, "title");
		assert_true(starts_with(text_string(&help), "NAME:\n   title"));
		struct strings lines = text_split(&arena, text_string(&help), "\n");
		FOR_EACH(line, lines)
			if (strlen(*line) > HELP_WIDTH_MAX)
				fail_msg("too long: %s", *line);
	}
}

static void test_the_manual_has_every_command_and_flag_and_no_other_flag(void **state)
{
	(void)state;
	static const char bold_flag[] = "\\fB--";
	AUTO_ARENA struct arena arena = { 0 };
	const char *manual = read_manual(&arena);
	struct commands all = all_commands(&arena);
	FOR_EACH(named, all) {
		if (!named->command->summary)
			continue;
		const char *options = options_text(&arena, manual, named);
		const struct flag *flag;
		for (size_t i = 0; (flag = command_flag(named->command, i)); i++) {
			if (!flag->help || streq(flag->name, "help"))
				continue;
			struct text term = { .arena = &arena };
			text_printf(&term, "%s%s\\fR", bold_flag, flag->name);
			if (flag->letter)
				text_printf(&term, ", \\fB-%c\\fR", flag->letter);
			if (flag->value)
				text_printf(&term, " \\fI%s\\fR", flag->value);
			assert_contains(options, text_string(&term));
		}
		for (const char *name = options; (name = strstr(name, bold_flag));) {
			name += strlen(bold_flag);
			if (!command_find_flag(named->command, name, strcspn(name, "\\")))
				fail_msg("%s has no flag --%.20s", named->name, name);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_flag_hides_another),
		cmocka_unit_test(test_help_names_the_command_and_fits_a_window),
		cmocka_unit_test(test_the_manual_has_every_command_and_flag_and_no_other_flag),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
