/* A handle to procfs that no mount can redirect, for labels, sysctls and id maps (CVE-2025-52881). */
#pragma once

#include "base/error.h"

/* A private instance for the caller's pid namespace, or where the kernel allows none, the verified /proc. */
MUST_CHECK int procfs_open(struct error *err);
/* Opens `path`, such as "sys/kernel/domainname", crossing no mount and no magic link. */
MUST_CHECK int procfs_open_file(int proc_fd, const char *path, int flags, struct error *err);
MUST_CHECK int procfs_set(int proc_fd, const char *path, const char *value, struct error *err);
