/* What this build is. */
#pragma once

#include "base/text.h"

/* What --version prints. Engines read the first line, and those that begin "commit: " and "spec: ". */
void version_write(struct text *text);
