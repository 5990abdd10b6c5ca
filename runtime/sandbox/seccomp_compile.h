/* Turns a plan's lists into one short program. Slow, since it runs libseccomp: see seccomp_prepare. */
#pragma once

#include "sandbox/bpf_tree.h"
#include "sandbox/seccomp.h"

enum seccomp_listener seccomp_listener_of(const struct seccomp_plan *plan);

MUST_CHECK int seccomp_compile(struct arena *arena, const struct seccomp_plan *plan, struct bpf_code *out,
                               struct error *err);
