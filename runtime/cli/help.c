#include "cli/help.h"

#include "cli/invocation.h"

#define INDENT "   "

struct row {
	const char *term;
	const char *meaning;
};

struct rows {
	struct row *items;
	size_t count;
};

static void write_rows(struct text *text, const char *heading, struct rows rows)
{
	size_t width = 0;
	FOR_EACH(row, rows)
		if (strlen(row->term) > width)
			width = strlen(row->term);
	text_printf(text, "\n%s:\n", heading);
	FOR_EACH(row, rows)
		text_printf(text, INDENT "%-*s  %s\n", (int)width, row->term, row->meaning);
}

static void write_description(struct text *text, const char *description)
{
	text_add(text, "\nDESCRIPTION:\n");
	for (const char *line = description; *line;) {
		int length = (int)strcspn(line, "\n");
		text_printf(text, "%s%.*s\n", length > 0 ? INDENT : "", length, line);
		line += length + (line[length] == '\n');
	}
}

static struct rows command_rows(struct arena *arena, const struct command *parent)
{
	struct rows rows = { 0 };
	for (const struct command *const *command = parent->subcommands; *command; command++)
		if ((*command)->summary)
			*LIST_PUSH(arena, rows) = (struct row){ (*command)->name, (*command)->summary };
	return rows;
}

static struct rows flag_rows(struct arena *arena, const struct command *command)
{
	struct rows rows = { 0 };
	const struct flag *flag;
	for (size_t i = 0; (flag = command_flag(command, i)); i++) {
		if (!flag->help)
			continue;
		struct text term = { .arena = arena };
		text_printf(&term, "--%s", flag->name);
		if (flag->letter)
			text_printf(&term, ", -%c", flag->letter);
		if (flag->value)
			text_printf(&term, " %s", flag->value);
		*LIST_PUSH(arena, rows) = (struct row){ text_string(&term), flag->help };
	}
	return rows;
}

void help_write(struct text *text, const struct command *command, const char *title)
{
	bool top = command == &command_runberm;
	const char *operands = command->subcommands ? "COMMAND [options] [ARGUMENT...]" : command->operands;
	text_printf(text, "NAME:\n" INDENT "%s", title);
	if (command->summary)
		text_printf(text, " - %s", command->summary);
	text_printf(text, "\n\nUSAGE:\n" INDENT "%s [%soptions]", title, top ? "global " : "");
	if (operands)
		text_printf(text, " %s", operands);
	text_add(text, "\n");
	if (command->description)
		write_description(text, command->description);
	if (command->subcommands)
		write_rows(text, "COMMANDS", command_rows(text->arena, command));
	write_rows(text, top ? "GLOBAL OPTIONS" : "OPTIONS", flag_rows(text->arena, command));
}

static int run_help(const struct invocation *call, struct error *err)
{
	const struct command *command = call->global->command;
	const char *title = call->global->title;
	FOR_EACH(name, call->arguments->operands) {
		command = command_find(command, *name);
		if (!command)
			return arguments_unknown_command(title, *name, err);
		title = arena_printf(call->arena, "%s %s", title, *name);
	}
	struct text text = { .arena = call->arena };
	help_write(&text, command, title);
	return print_text(&text, err);
}

const struct command command_help = {
	.name = "help",
	.summary = "list the commands, or describe one",
	.operands = "[COMMAND]",
	.max_operands = ANY_NUMBER,
	.run = run_help,
};
