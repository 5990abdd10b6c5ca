#include "sandbox/credentials.h"

#include <grp.h>
#include <linux/keyctl.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int credentials_hide(struct error *err)
{
	return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? error_from_errno(err, "make the process not dumpable") : 0;
}

int credentials_enter_user_namespace(const struct spec_process *process, struct error *err)
{
	if (setresgid(0, 0, 0) < 0 && setresgid(process->gid, process->gid, process->gid) < 0)
		return error_from_errno(err, "process.user.gid: the user namespace maps neither 0 nor %u",
		                        process->gid);
	if (setresuid(0, 0, 0) < 0 && setresuid(process->uid, process->uid, process->uid) < 0)
		return error_from_errno(err, "process.user.uid: the user namespace maps neither 0 nor %u",
		                        process->uid);
	return credentials_hide(err);
}

int credentials_new_keyring(struct error *err)
{
	/* Without a name, so that it cannot turn out to be one that exists. */
	if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS) {
		error_from_errno(err, "make a session keyring");
		return error_hint(err, "--no-new-keyring goes without");
	}
	return 0;
}

static bool has(uint64_t set, cap_value_t capability)
{
	return set >> capability & 1;
}

static int set_groups(const struct spec_process *process, struct error *err)
{
	if (setgroups(process->additional_gids.count, process->additional_gids.items) == 0)
		return 0;
	/* We hold CAP_SETGID, so this is a user namespace whose groups are fixed. That will do if none is to be added.
	 */
	bool fixed = errno == EPERM;
	FOR_EACH(gid, process->additional_gids)
		fixed = fixed && *gid == process->gid;
	return fixed ? 0 : error_from_errno(err, "process.user.additionalGids: set the groups");
}

static int set_ids(const struct spec_process *process, struct error *err)
{
	TRY(set_groups(process, err));
	if (setresgid(process->gid, process->gid, process->gid) < 0)
		return error_from_errno(err, "process.user.gid: become group %u", process->gid);
	/* The permitted set must outlast the change, or no capability could be kept. The exec resets the flag. */
	if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0 || setresuid(process->uid, process->uid, process->uid) < 0)
		return error_from_errno(err, "process.user.uid: become user %u", process->uid);
	return credentials_hide(err);
}

static int set_capabilities(const struct spec_capabilities *wanted, struct error *err)
{
	const struct {
		cap_flag_t flag;
		uint64_t set;
	} sets[] = {
		{ CAP_EFFECTIVE, wanted->effective },
		{ CAP_PERMITTED, wanted->permitted },
		{ CAP_INHERITABLE, wanted->inheritable },
	};
	cap_t state = cap_init();
	int result = state ? 0 : -1;
	FOR_EACH_IN_TABLE(set, sets)
		for (cap_value_t capability = 0; result == 0 && capability < cap_max_bits(); capability++)
			if (has(set->set, capability))
				result = cap_set_flag(state, set->flag, 1, &capability, CAP_SET);
	if (result < 0 || cap_set_proc(state) < 0)
		result = error_from_errno(err, "process.capabilities: set them");
	cap_free(state);
	TRY(result);

	/* libcap would first ask about each capability in turn. */
	if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0)
		return error_from_errno(err, "process.capabilities.ambient: clear them");
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (has(wanted->ambient, capability) && cap_set_ambient(capability, CAP_SET) < 0)
			return error_from_errno(err, "process.capabilities.ambient: raise capability %d", capability);
	return 0;
}

int credentials_drop(const struct spec_process *process, struct error *err)
{
	/* Still held: everything, which narrowing the bounding set and changing ids need. */
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (!has(process->capabilities->bounding, capability) && cap_drop_bound(capability) < 0)
			return error_from_errno(err, "process.capabilities.bounding: drop capability %d", capability);
	TRY(set_ids(process, err));
	/* Still held: the whole permitted set, from which the planned sets are cut. After this, only those. */
	return set_capabilities(process->capabilities, err);
}
