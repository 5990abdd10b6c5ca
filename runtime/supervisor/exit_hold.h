/*
 * Keeps a sandbox's end from its engine until the relay has delivered the last of its output. conmon reads only what
 * has arrived when the init ends, and the relay is a step behind.
 *
 * The kernel lets a pid namespace's init finish only when every other process of that namespace has been reaped. So a
 * holder outside leaves one dead child in it, which the workload sees as a zombie, and reaps that when told to.
 */
#pragma once

#include "base/error.h"

/* For an init that has a pid namespace of its own, and has not been released. Closing the result ends the hold. */
MUST_CHECK int exit_hold_begin(int init_fd, struct error *err);
