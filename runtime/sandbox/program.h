/* What a container's process runs: its environment, working directory and executable, found from inside the root. */
#pragma once

#include <limits.h>

#include "spec/process.h"

/* The planned environment and nothing of ours, with HOME and the variables of socket activation added. */
struct strings program_environment(struct arena *arena, const struct spec_process *process, int root_fd,
                                   int listen_fds);

/* The home folder of `uid` in the text of a passwd file, or NULL. Reads at most PASSWD_MAX bytes, in constant memory.
 */
#define PASSWD_MAX ((size_t)16 * 1024 * 1024)
const char *program_find_home(struct arena *arena, int passwd_fd, uint32_t uid);

/* Changes to `cwd`, which is sure to be inside the root (CVE-2024-21626). */
MUST_CHECK int program_enter_directory(int root_fd, const char *cwd, struct error *err);

/* Finds `name` as a shell would, with the caller's credentials. Engines tell ENOENT from EACCES by the message. */
#define PROGRAM_NOT_FOUND_PREFIX "exec: \""
MUST_CHECK int program_find(const char *name, struct strings environment, char path[static PATH_MAX],
                            struct error *err);
