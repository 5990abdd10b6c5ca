/* The command line, one word a line. Whatever is accepted means the same when it is spelt out in full. */
#include "fuzz.h"

#include <signal.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/signal_name.h"

static struct strings split_lines(struct arena *arena, const uint8_t *data, size_t size)
{
	struct strings words = { 0 };
	for (char *rest = size > 0 ? arena_copy(arena, data, size) : NULL; rest;)
		*LIST_PUSH(arena, words) = strsep(&rest, "\n");
	return words;
}

static void spell_flags(struct arena *arena, const struct arguments *arguments, struct strings *words)
{
	FOR_EACH(given, arguments->given)
		*LIST_PUSH(arena, *words) = arena_printf(arena, "--%s=%s", given->flag->name, given->value);
}

static struct strings spell(struct arena *arena, const struct command_line *line)
{
	struct strings words = { 0 };
	spell_flags(arena, &line->global, &words);
	struct strings names = text_split(arena, line->local.title, " ");
	for (size_t i = 1; i < names.count; i++)
		*LIST_PUSH(arena, words) = names.items[i];
	if (names.count > 1)
		spell_flags(arena, &line->local, &words);
	*LIST_PUSH(arena, words) = "--";
	FOR_EACH(operand, line->local.operands)
		*LIST_PUSH(arena, words) = *operand;
	return words;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings words = split_lines(&arena, data, size);
	struct error err;
	FOR_EACH(word, words) {
		int number;
		if (signal_parse(*word, &number, &err) == 0)
			assert(number >= 0 && number <= SIGRTMAX);
	}

	struct command_line line;
	int result = arguments_parse(&arena, &command_runberm, words, &line, &err);
	assert(line.global.command == &command_runberm);
	if (result < 0) {
		assert(err.message[0]);
		return 0;
	}
	const struct command *command = line.local.command;
	size_t count = line.local.operands.count;
	if (command->run && !arguments_switch(&line.local, "help"))
		assert(count >= command->min_operands && count <= command->max_operands);

	struct strings spelt = spell(&arena, &line);
	struct command_line again;
	result = arguments_parse(&arena, &command_runberm, spelt, &again, &err);
	assert(result == 0 && again.local.command == command);
	const char *before = text_join(&arena, spelt, "\n");
	const char *after = text_join(&arena, spell(&arena, &again), "\n");
	assert(streq(before, after));
	return 0;
}
