#include "policy/host.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/landlock.h>

/* The kernel's PROC_USER_INIT_INO. */
#define INITIAL_USER_NAMESPACE_INODE 0xEFFFFFFDU

static int probe_capabilities(struct host *host, struct error *err)
{
	/* Every kernel that we run on knows those up to this one. */
	unsigned long last = CAP_CHECKPOINT_RESTORE;
	while (last < 63 && prctl(PR_CAPBSET_READ, last + 1, 0UL, 0UL, 0UL) >= 0)
		last++;
	host->capabilities = UINT64_MAX >> (63 - last);

	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capget, &header, sets) < 0)
		return error_from_errno(err, "read our own capabilities");

	/* An exec permits nothing outside the bounding set but what was inheritable, so only those need asking about.
	 */
	host->bounding = (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
	uint64_t inheritable = (uint64_t)sets[1].inheritable << 32 | sets[0].inheritable;
	for (unsigned long number = 0; number <= last; number++)
		if ((inheritable >> number & 1) && prctl(PR_CAPBSET_READ, number, 0UL, 0UL, 0UL) != 1)
			host->bounding &= ~(UINT64_C(1) << number);
	return 0;
}

static int probe_kernel(struct host *host, struct error *err)
{
	struct utsname names;
	if (uname(&names) < 0)
		return error_from_errno(err, "read the kernel's version");
	char *rest;
	host->kernel_major = (unsigned)strtoul(names.release, &rest, 10);
	host->kernel_minor = *rest == '.' ? (unsigned)strtoul(rest + 1, NULL, 10) : 0;

	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0UL, LANDLOCK_CREATE_RULESET_VERSION);
	host->landlock_abi = abi > 0 ? (int)abi : 0;
	return 0;
}

static int probe_user_namespace(struct host *host, struct error *err)
{
	struct stat status;
	if (stat("/proc/self/ns/user", &status) == 0) {
		host->in_user_namespace = status.st_ino != INITIAL_USER_NAMESPACE_INODE;
		return 0;
	}
	if (errno == ENOENT && access("/proc/self/ns", F_OK) == 0)
		return 0; /* a kernel without user namespaces */
	error_from_errno(err, "look at /proc/self/ns/user");
	return error_hint(err, "runberm needs /proc to be mounted");
}

bool host_caller_is_root(void)
{
	struct host host = { .uid = geteuid() };
	struct error ignored;
	return probe_user_namespace(&host, &ignored) == 0 && !host_is_unprivileged(&host);
}

int host_probe(struct optional_bool rootless, struct host *out, struct error *err)
{
	struct host host = { .uid = geteuid(), .gid = getegid() };
	TRY(probe_user_namespace(&host, err));
	TRY(probe_capabilities(&host, err));
	TRY(probe_kernel(&host, err));
	host.rootless = rootless.set ? rootless.value : host_is_unprivileged(&host);
	*out = host;
	return 0;
}
