/* A command's help, from its table. */
#pragma once

#include "base/text.h"
#include "cli/command.h"

/* `title` is how the command is called: "runberm exec". */
void help_write(struct text *text, const struct command *command, const char *title);
