/* A git configuration file without its credentials. */
#pragma once

#include "base/arena.h"

/*
 * Leaves out user names, passwords and queries in URLs, the settings that hold secrets, comments, and lines that git
 * would not read. Every other setting keeps its bytes.
 */
struct bytes git_config_clean(struct arena *arena, struct bytes config);
