/* The ways into the kernel that we are built for, and the calls that an older libseccomp cannot name. */
#pragma once

#include <linux/audit.h>
#include <seccomp.h>

#include "base/macros.h"

struct seccomp_abi {
	uint32_t token; /* libseccomp's */
	uint32_t arch;  /* the kernel's, which x86_64 and x32 share */
	uint32_t first; /* call numbers */
	uint32_t last;
};

/* The native one is first. Those of one `arch` are adjacent and cover every number. */
static const struct seccomp_abi seccomp_abis[] = {
#if defined(__x86_64__)
	{ SCMP_ARCH_X86_64, AUDIT_ARCH_X86_64, 0, 0x3fffffff },
	{ SCMP_ARCH_X32, AUDIT_ARCH_X86_64, 0x40000000, UINT32_MAX },
	{ SCMP_ARCH_X86, AUDIT_ARCH_I386, 0, UINT32_MAX },
#elif defined(__aarch64__)
	{ SCMP_ARCH_AARCH64, AUDIT_ARCH_AARCH64, 0, UINT32_MAX },
	{ SCMP_ARCH_ARM, AUDIT_ARCH_ARM, 0, UINT32_MAX },
#else
#error "describe this architecture's system call ABIs here"
#endif
};

#define SECCOMP_NAME_SIZE 32

/* In order from SECCOMP_RECENT_FIRST. These have the same number, above `first`, in every ABI. */
#define SECCOMP_RECENT_FIRST 449
static const char seccomp_recent_calls[][SECCOMP_NAME_SIZE] = {
	"futex_waitv",       "set_mempolicy_home_node",
	"cachestat",         "fchmodat2",
	"map_shadow_stack",  "futex_wake",
	"futex_wait",        "futex_requeue",
	"statmount",         "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr",
	"lsm_list_modules",  "mseal",
	"setxattrat",        "getxattrat",
	"listxattrat",       "removexattrat",
	"open_tree_attr",    "file_getattr",
	"file_setattr",      "listns",
	"rseq_slice_yield",
};
