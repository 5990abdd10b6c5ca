/* A process's environment as it will be handed over. */
#pragma once

#include "base/arena.h"

/* Keeps the last entry of each name, in order, and drops an empty HOME. Linear, whoever chose the names. */
struct strings environment_settle(struct arena *arena, struct strings env);
