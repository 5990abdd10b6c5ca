#include "cli/arguments.h"

#include <assert.h>
#include <ctype.h>

#include "base/text.h"

struct optional_bool arguments_parse_bool(const char *text)
{
	static const char *const spellings[][2] = {
		{ "false", "true" }, { "False", "True" }, { "FALSE", "TRUE" }, { "f", "t" }, { "F", "T" }, { "0", "1" },
	};
	FOR_EACH_IN_TABLE(pair, spellings)
		if (streq(text, (*pair)[false]) || streq(text, (*pair)[true]))
			return (struct optional_bool){ true, streq(text, (*pair)[true]) };
	return (struct optional_bool){ 0 };
}

struct strings arguments_choices(struct arena *arena, const struct flag *flag)
{
	/* A placeholder, such as NAME|FILE, is in capitals. */
	if (!flag->value || !islower((unsigned char)flag->value[0]))
		return (struct strings){ 0 };
	return text_split(arena, flag->value, "|");
}

int arguments_unknown_command(const char *title, const char *name, struct error *err)
{
	return error_set(err, ENOENT, "No help topic for '%.64s': there is no such command; see `%s --help`", name,
	                 title);
}

static const char *take_word(struct strings *words)
{
	words->count--;
	return *words->items++;
}

static int check_value(struct arena *arena, const struct flag *flag, const char **value, struct error *err)
{
	if (!flag->value) {
		struct optional_bool state = arguments_parse_bool(*value);
		if (!state.set)
			return error_set(err, EINVAL, "--%s: expected true or false, got \"%.64s\"", flag->name,
			                 *value);
		*value = state.value ? "true" : "false";
	}
	struct strings choices = arguments_choices(arena, flag);
	if (choices.count > 0 && **value && !strings_contain(choices, *value))
		return error_set(err, EINVAL, "--%s: expected %s, got \"%.64s\"", flag->name,
		                 text_join(arena, choices, " or "), *value);
	return 0;
}

static int take_flag(struct arena *arena, struct strings *words, struct arguments *arguments, struct error *err)
{
	const char *word = take_word(words);
	const char *name = word + (word[1] == '-' ? 2 : 1);
	size_t length = strcspn(name, "=");
	const struct flag *flag = command_find_flag(arguments->command, name, length);
	/* Without its value, which may be a secret. */
	if (!flag)
		return error_set(err, EINVAL, "flag provided but not defined: %.*s; see `%s --help`",
		                 (int)strcspn(word, "="), word, arguments->title);

	const char *value = "true";
	if (name[length] == '=')
		value = name + length + 1;
	else if (flag->value && words->count == 0)
		return error_set(err, EINVAL, "flag needs an argument: --%s %s", flag->name, flag->value);
	else if (flag->value)
		value = take_word(words);

	TRY(check_value(arena, flag, &value, err));
	*LIST_PUSH(arena, arguments->given) = (struct given_flag){ flag, value };
	return 0;
}

static int take_arguments(struct arena *arena, struct strings words, struct arguments *arguments, struct error *err)
{
	bool flags_first = arguments->command->flags_first || arguments->command->subcommands;
	bool flags_ended = false;
	while (words.count > 0) {
		const char *word = words.items[0];
		if (flags_ended || word[0] != '-' || word[1] == '\0') {
			*LIST_PUSH(arena, arguments->operands) = take_word(&words);
			flags_ended |= flags_first;
		} else if (streq(word, "--")) {
			take_word(&words);
			flags_ended = true;
		} else {
			TRY(take_flag(arena, &words, arguments, err));
		}
	}
	return 0;
}

static int check_operands(const struct arguments *arguments, struct error *err)
{
	const struct command *command = arguments->command;
	const char *usage = command->operands ? command->operands : "";
	if (arguments->operands.count < command->min_operands)
		return error_set(err, EINVAL, "an argument is missing; usage: %s [options] %s", arguments->title,
		                 usage);
	if (arguments->operands.count > command->max_operands)
		return error_set(err, EINVAL, "unexpected argument \"%.64s\"; usage: %s [options]%s%s",
		                 arguments->operands.items[command->max_operands], arguments->title, *usage ? " " : "",
		                 usage);
	return 0;
}

static bool asks_about_itself(const struct arguments *arguments)
{
	bool has_version = command_find_flag(arguments->command, "version", strlen("version"));
	return arguments_switch(arguments, "help") || (has_version && arguments_switch(arguments, "version"));
}

int arguments_parse(struct arena *arena, const struct command *root, struct strings words, struct command_line *out,
                    struct error *err)
{
	struct arguments *local = &out->local;
	*local = (struct arguments){ .command = root, .title = root->name };
	int result = take_arguments(arena, words, local, err);
	out->global = *local;
	TRY(result);

	while (!asks_about_itself(local)) {
		if (!local->command->subcommands)
			return check_operands(local, err);
		words = local->operands;
		if (words.count == 0)
			break;
		const char *name = take_word(&words);
		const struct command *command = command_find(local->command, name);
		if (!command)
			return arguments_unknown_command(local->title, name, err);
		const char *title = arena_printf(arena, "%s %s", local->title, name);
		*local = (struct arguments){ .command = command, .title = title };
		TRY(take_arguments(arena, words, local, err));
	}
	return 0;
}

static const struct flag *declared(const struct arguments *arguments, const char *name)
{
	const struct flag *flag = command_find_flag(arguments->command, name, strlen(name));
	assert(flag);
	return flag;
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
	const struct flag *flag = declared(arguments, name);
	const char *value = "";
	FOR_EACH(given, arguments->given)
		if (given->flag == flag)
			value = given->value;
	return *value ? value : NULL;
}

struct strings arguments_values(struct arena *arena, const struct arguments *arguments, const char *name)
{
	const struct flag *flag = declared(arguments, name);
	struct strings values = { 0 };
	FOR_EACH(given, arguments->given)
		if (given->flag == flag)
			*LIST_PUSH(arena, values) = given->value;
	return values;
}

bool arguments_chose(const struct arguments *arguments, const char *name, const char *choice)
{
	const char *value = arguments_value(arguments, name);
	return value && streq(value, choice);
}

bool arguments_switch(const struct arguments *arguments, const char *name)
{
	return arguments_chose(arguments, name, "true");
}
