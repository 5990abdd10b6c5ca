/* What seccomp_generate_main.c works out at build time, so that libseccomp is not needed for it at run time. */
#pragma once

#include "sandbox/bpf_tree.h"
#include "sandbox/seccomp_abi.h"

/* Our version and architecture, and a digest of the lists and of the code that compiles them. */
extern const char seccomp_build_id[];

/* A shipped list with no bundle and no edits. */
struct seccomp_shipped {
	char allow_list[16];
	bool notify;
	bool notify_writes;
	uint32_t start; /* in seccomp_shipped_instructions */
	uint32_t count;
};

extern const struct seccomp_shipped seccomp_shipped[];
extern const size_t seccomp_shipped_count;
extern const struct sock_filter seccomp_shipped_instructions[];

/* Holds no pointer, which every start would have to relocate. */
struct seccomp_call {
	uint32_t arch;
	uint32_t number;
	char name[SECCOMP_NAME_SIZE];
};

/* Every call that has a name, in the order of seccomp_abis: by falling `arch`, then by rising number. */
extern const struct seccomp_call seccomp_calls[];
extern const size_t seccomp_calls_count;
