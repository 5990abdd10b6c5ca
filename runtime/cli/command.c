#include "cli/command.h"

static const struct flag help_flag = { .name = "help", .letter = 'h', .help = "show this help" };

const struct command *command_find(const struct command *parent, const char *name)
{
	for (const struct command *const *command = parent->subcommands; command && *command; command++)
		if (streq((*command)->name, name))
			return *command;
	return NULL;
}

const struct flag *command_flag(const struct command *command, size_t index)
{
	FOR_EACH_IN_TABLE(table, command->flags)
		for (const struct flag *flag = *table; flag && flag->name; flag++)
			if (index-- == 0)
				return flag;
	return index == 0 ? &help_flag : NULL;
}

const struct flag *command_find_flag(const struct command *command, const char *name, size_t length)
{
	const struct flag *flag;
	for (size_t i = 0; (flag = command_flag(command, i)); i++) {
		if (length == 1 && flag->letter == name[0])
			break;
		if (strlen(flag->name) == length && memcmp(flag->name, name, length) == 0)
			break;
	}
	return flag;
}
