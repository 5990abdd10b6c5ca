/* Signals as people and engines name them. */
#pragma once

#include "base/error.h"

/* "9", "KILL", "sigkill" or "RTMIN+3". 0 is taken too: it asks whether the process is there. */
MUST_CHECK int signal_parse(const char *text, int *out, struct error *err);
