/*
 * One static program with which the integration tests see what the kernel does for a process.
 * Each command takes the arguments after its name, and returns the exit status.
 */
#pragma once

/* Prints "ok", or the name of errno if `result` is negative. A denial is a finding, so the status is 0 either way. */
int report(long result);
/* Returns `result`, unless it is negative: then the probe itself is broken, and exits. */
int must(long result, const char *what);
long number(const char *text);

int probe_syscall(char **args);
int probe_i386(char **args);
int probe_with_key(char **args);

int probe_descriptors(char **args);
int probe_allocate(char **args);
int probe_fork(char **args);
int probe_lock_pipe(char **args);

int probe_connect(char **args);
int probe_send(char **args);

int probe_console(char **args);
int probe_agent(char **args);
