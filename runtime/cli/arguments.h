/*
 * The command line, read as runc reads it. A flag has one dash or two, its value follows a space or "=", a switch
 * takes "=true" or "=false", and "--" ends the flags. Pure: nothing here makes a system call or prints.
 */
#pragma once

#include "base/arena.h"
#include "cli/command.h"

struct given_flag {
	const struct flag *flag;
	const char *value; /* "true" or "false" for a switch */
};

/* The words that belong to one command. */
struct arguments {
	const struct command *command;
	const char *title; /* "runberm", "runberm exec" */
	LIST(struct given_flag) given;
	struct strings operands;
};

struct command_line {
	struct arguments global;
	struct arguments local; /* of the last command that was named; the same as `global` if none was */
};

/*
 * `words` are those after the program's name. Reading stops at a command that is asked for --help or --version.
 * -ENOENT is an unknown command. *out holds what was read even on failure, so that the error can reach the log.
 */
MUST_CHECK int arguments_parse(struct arena *arena, const struct command *root, struct strings words,
                               struct command_line *out, struct error *err);

/* `name` must be a flag of the command. Of a repeated flag, the last counts; an empty value is none, and NULL. */
const char *arguments_value(const struct arguments *arguments, const char *name);
struct strings arguments_values(struct arena *arena, const struct arguments *arguments, const char *name);
bool arguments_switch(const struct arguments *arguments, const char *name);
/* Whether the flag's value is `choice`. */
bool arguments_chose(const struct arguments *arguments, const char *name, const char *choice);

/* The values that `flag` is limited to; none if it takes any. */
struct strings arguments_choices(struct arena *arena, const struct flag *flag);
/* The spellings that Go's strconv.ParseBool takes. Not set if `text` is none of them. */
struct optional_bool arguments_parse_bool(const char *text);
/* "No help topic for ...", which is how callers of runc know an unknown command. Returns -ENOENT. */
int arguments_unknown_command(const char *title, const char *name, struct error *err);
