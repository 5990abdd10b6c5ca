/* Who a process is, and what it may do. */
#pragma once

#include "spec/process.h"

/* Keeps other processes from reaching this one through ptrace or /proc (CVE-2016-9962). A change of ids undoes it. */
MUST_CHECK int credentials_hide(struct error *err);

/* Trades the host's ids for root's in our user namespace, or the process's if root is not mapped. Keeps capabilities.
 */
MUST_CHECK int credentials_enter_user_namespace(const struct spec_process *process, struct error *err);

/* Leaves the caller's session keyring for an empty one. */
MUST_CHECK int credentials_new_keyring(struct error *err);

/* The one way down, for `run` and `exec` alike (CVE-2022-29162): groups, ids, and all five sets of capabilities. */
MUST_CHECK int credentials_drop(const struct spec_process *process, struct error *err);
