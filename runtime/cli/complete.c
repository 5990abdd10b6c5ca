/*
 * `complete -- WORD... PARTIAL`, for the scripts in completion/. Prints what PARTIAL may become, one
 * "candidate<TAB>description" a line, or the single line ":files" when the shell should offer file names.
 */
#include "cli/invocation.h"

struct offers {
	struct text text;
	const char *partial;
};

static void offer(struct offers *offers, const char *candidate, const char *description)
{
	if (description && starts_with(candidate, offers->partial))
		text_printf(&offers->text, "%s\t%s\n", candidate, description);
}

static void offer_flags(struct offers *offers, const struct command *command)
{
	const struct flag *flag;
	for (size_t i = 0; (flag = command_flag(command, i)); i++)
		offer(offers, arena_printf(offers->text.arena, "--%s", flag->name), flag->help);
}

/* `line` may name another --root than ours. */
static void offer_kind(struct offers *offers, enum completion kind, const struct invocation *call,
                       const struct command_line *line)
{
	if (kind == COMPLETE_FILE)
		text_add(&offers->text, ":files\n");
	if (kind != COMPLETE_CONTAINER)
		return;
	struct invocation typed = { .arena = call->arena, .global = &line->global, .arguments = call->arguments };
	struct strings ids;
	struct error ignored;
	if (invocation_prepare(&typed, NULL, &ignored) < 0 ||
	    container_list(call->arena, &typed.runtime, &ids, &ignored) < 0)
		return;
	FOR_EACH(id, ids)
		offer(offers, *id, "container");
}

/* The flag whose value the next word is, or NULL. */
static const struct flag *awaiting_value(const struct arguments *arguments, struct strings words)
{
	const char *last = words.count > 0 ? words.items[words.count - 1] : "";
	const char *name = last + strspn(last, "-");
	const struct flag *flag = name == last ? NULL : command_find_flag(arguments->command, name, strlen(name));
	return flag && flag->value ? flag : NULL;
}

static int run_complete(const struct invocation *call, struct error *err)
{
	struct strings words = call->arguments->operands;
	struct offers offers = { .text.arena = call->arena, .partial = words.items[--words.count] };
	/* An unfinished line is seldom a valid one, and what was read before the fault is enough. */
	struct command_line line;
	if (arguments_parse(call->arena, call->global->command, words, &line, err) == -ENOENT)
		return 0;

	const struct command *command = line.local.command;
	bool has_operand = line.local.operands.count > 0;
	if (has_operand && command->flags_first)
		return 0;
	const struct flag *flag = awaiting_value(&line.local, words);
	if (flag) {
		struct strings choices = arguments_choices(call->arena, flag);
		FOR_EACH(choice, choices)
			offer(&offers, *choice, flag->name);
		offer_kind(&offers, flag->completion, call, &line);
	} else if (offers.partial[0] == '-') {
		offer_flags(&offers, command);
	} else if (command->subcommands) {
		for (const struct command *const *next = command->subcommands; *next; next++)
			offer(&offers, (*next)->name, (*next)->summary);
	} else if (!has_operand) {
		offer_kind(&offers, command->completion, call, &line);
	}
	return print_text(&offers.text, err);
}

const struct command command_complete = {
	.name = "complete",
	.operands = "-- [WORD...] PARTIAL",
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.flags_first = true,
	.run = run_complete,
};
