/* One line on standard error that is drawn over, for a person who waits for an image. */
#pragma once

#include "base/macros.h"

/* Only a terminal gets progress. */
bool progress_is_wanted(void);
void progress_draw(const char *activity, uint64_t done, uint64_t total);
void progress_clear(void);
