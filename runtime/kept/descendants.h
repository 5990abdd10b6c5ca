/* The processes beneath a subreaper: an exec's, whatever sessions they have started and whichever parents have gone. */
#pragma once

#include <sys/types.h>

/* How soon to kill them again: one may have forked while they were being listed. */
#define DESCENDANTS_AGAIN_MS 20

/* Signals each that lives, but not `ancestor`, which must be our child. */
void descendants_signal(pid_t ancestor, int signal);

/* A number in /proc/PID/stat, counted from the field after the name. Both give 0 for a process that has gone. */
int descendants_stat_field(pid_t pid, size_t index);
pid_t descendants_parent_of(pid_t pid);
