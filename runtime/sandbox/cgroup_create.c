/* Makes a container's cgroup, and hands it to the container where that is asked for. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/cgroup_claim.h"
#include "sandbox/cgroup_devices.h"
#include "sandbox/cgroup_files.h"
#include "sandbox/cgroup_limits.h"
#include "sandbox/cgroup_tenant.h"

/*
 * A v1 cpuset takes no process until it has CPUs and memory nodes. Whoever finds a parent empty fills it, since its
 * maker may be a step behind, or dead; all who do write the same value.
 */
static int inherit_cpuset(struct arena *arena, const char *mount, const char *folder, const char *file, bool is_new,
                          const char **out, struct error *err)
{
	if (!is_new) {
		TRY(cgroup_get(arena, folder, file, out, err));
		if (**out || streq(folder, mount))
			return 0;
	}
	TRY(inherit_cpuset(arena, mount, path_parent(arena, folder), file, false, out, err));
	return cgroup_set(folder, file, *out, err);
}

static int prepare_cpuset(struct arena *arena, const struct cgroup_hierarchy *hierarchy, const struct spec_cpu *cpu,
                          bool is_new, struct error *err)
{
	const struct {
		const char *file;
		const char *requested;
	} sets[] = { { "cpuset.cpus", cpu->cpus }, { "cpuset.mems", cpu->mems } };
	FOR_EACH_IN_TABLE(set, sets) {
		/* All of the parent's CPUs, even for a moment, would clash with a sibling that has some to itself. */
		bool requested = set->requested && *set->requested;
		const char *folder = requested ? path_parent(arena, hierarchy->path) : hierarchy->path;
		const char *value;
		TRY(inherit_cpuset(arena, hierarchy->mount, folder, set->file, is_new && !requested, &value, err));
	}
	return 0;
}

/* Enabling threaded controllers in a cgroup with processes would succeed, and leave its children unusable. */
static bool can_hand_down(struct arena *arena, const char *folder)
{
	bool is_root = !*cgroup_peek(arena, folder, "cgroup.type");
	return is_root || !*cgroup_peek(arena, folder, "cgroup.procs");
}

/* Enables what it can. A controller that stays missing is reported by the limit that needs it. */
static void hand_controllers_down(struct arena *arena, const char *mount, const char *folder)
{
	if (!streq(folder, mount))
		hand_controllers_down(arena, mount, path_parent(arena, folder));

	struct strings offered = text_split(arena, cgroup_peek(arena, folder, "cgroup.controllers"), " ");
	struct strings enabled = text_split(arena, cgroup_peek(arena, folder, "cgroup.subtree_control"), " ");
	struct strings missing = { 0 };
	FOR_EACH(name, offered)
		if (!strings_contain(enabled, *name))
			*LIST_PUSH(arena, missing) = arena_printf(arena, "+%s", *name);
	if (missing.count == 0 || !can_hand_down(arena, folder))
		return;

	struct error ignored;
	int result = cgroup_set(folder, "cgroup.subtree_control", text_join(arena, missing, " "), &ignored);
	if (result == 0 || result == -EACCES || result == -EBUSY)
		return;
	/* One that is refused, as cpu is beside realtime processes, must not keep the others back. */
	FOR_EACH(name, missing)
		if (cgroup_set(folder, "cgroup.subtree_control", *name, &ignored) < 0)
			continue;
}

/* All of them, not only those with a limit: they count usage too, and `update` may add a limit. */
static void enable_controllers(struct arena *arena, const struct cgroup_hierarchy *hierarchy)
{
	if (!streq(cgroup_peek(arena, hierarchy->path, "cgroup.controllers"),
	           cgroup_peek(arena, hierarchy->mount, "cgroup.controllers")))
		hand_controllers_down(arena, hierarchy->mount, path_parent(arena, hierarchy->path));
}

/* Returns whether the first folder is new. */
static int claim_afresh(const struct cgroup *cgroup, struct error *err)
{
	int claim = cgroup_claim(cgroup, err);
	/* The limits, device filter and counters of an earlier container must not carry over. */
	if (claim == CGROUP_CLAIMED_ABANDONED) {
		TRY(cgroup_destroy(cgroup, err));
		claim = cgroup_claim(cgroup, err);
	}
	return claim < 0 ? claim : claim == CGROUP_CLAIMED_NEW;
}

static int make_folders(struct arena *arena, const struct cgroup *cgroup, const struct spec_cpu *cpu, struct error *err)
{
	FOR_EACH(hierarchy, cgroup->hierarchies) {
		int is_new;
		if (hierarchy == cgroup->hierarchies.items) {
			is_new = claim_afresh(cgroup, err);
			TRY(is_new);
		} else {
			is_new = mkdir(hierarchy->path, 0755) == 0;
			if (!is_new)
				TRY(file_make_directories(AT_FDCWD, hierarchy->path, 0755, err));
		}
		if (cgroup_has_controller(hierarchy->controllers, "cpuset"))
			TRY(prepare_cpuset(arena, hierarchy, cpu, is_new, err));
		if (cgroup_is_unified(cgroup))
			enable_controllers(arena, hierarchy);
	}
	return 0;
}

/* Only the host's root may set device rules; and anyone else can give a container no device that they lack. */
static bool needs_device_rules(const struct cgroup *cgroup, const struct host *host)
{
	return host->uid == 0 && !host->in_user_namespace && (!host->rootless || cgroup->hierarchies.count > 0);
}

int cgroup_create(struct arena *arena, struct cgroup *cgroup, const struct cgroup_plan *plan, const struct host *host,
                  struct strings *unenforced, struct error *err)
{
	/* The caller's umask would keep the container's user from reading its own limits. */
	mode_t mask = umask(0022);
	/* Held until our own limits are set, which v1 checks against the tenant's. */
	AUTO_CLOSE int tenant_lock_fd = -1;
	int result = plan->tenant ? cgroup_tenant_open(arena, cgroup, plan->tenant, &tenant_lock_fd, err) : 0;
	if (result == 0)
		result = make_folders(arena, cgroup, &plan->resources.cpu, err);
	umask(mask);
	if (result < 0)
		return error_wrap(err, "unable to apply cgroup configuration");

	if (plan->tenant)
		TRY(cgroup_tenant_hold(arena, cgroup, plan->tenant, err));
	if (needs_device_rules(cgroup, host))
		TRY(cgroup_set_devices(cgroup, plan->resources.devices, err));
	struct strings dispensable = host->rootless ? plan->defaulted : (struct strings){ 0 };
	return cgroup_set_limits(arena, cgroup, plan, dispensable, unenforced, err);
}

int cgroup_delegate(const struct cgroup *cgroup, uid_t owner, struct error *err)
{
	if (!cgroup_is_unified(cgroup))
		return 0;
	const char *folder = cgroup_folder(cgroup, CGROUP_V2);
	AUTO_CLOSE int fd = cgroup_open(folder, NULL, O_PATH | O_DIRECTORY, err);
	TRY(fd);

	/* The kernel lists the files that are safe to hand over. The limits are not among them. */
	AUTO_ARENA struct arena arena = { 0 };
	const char *listed = cgroup_peek(&arena, "/sys/kernel/cgroup", "delegate");
	struct strings files =
		text_split(&arena, *listed ? listed : "cgroup.procs\ncgroup.threads\ncgroup.subtree_control", "\n");
	*LIST_PUSH(&arena, files) = ".";
	FOR_EACH(file, files)
		if (fchownat(fd, *file, owner, (gid_t)-1, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
			return error_from_errno(err, "give %s/%s to user %u", folder, *file, owner);
	return 0;
}
