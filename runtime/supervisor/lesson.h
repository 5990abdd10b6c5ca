/* What a supervisor notes for `learn`. The code is trusted, so here its memory is believed. */
#pragma once

#include "base/macros.h"

/* Whether each such call must be seen, and not only the first. */
bool lesson_needs_every(const char *call);
