#include "sandbox/cgroup_claim.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"
#include "sandbox/cgroup_files.h"

#define CLAIM_ATTEMPTS 8

/* The first is out of reach of a container whose cgroup is delegated to it. A rootless caller has only the second. */
static const char *const owner_attributes[] = { "trusted.runberm.owner", "user.runberm.owner" };

struct owner {
	char text[64]; /* "PID-SECONDS.NANOSECONDS" */
};

const char *cgroup_new_owner(struct arena *arena)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return arena_printf(arena, "%d-%" PRId64 ".%09ld", getpid(), (int64_t)now.tv_sec, now.tv_nsec);
}

/* These two return a bare negative errno. */
static int read_owner(const char *folder, struct owner *out)
{
	FOR_EACH_IN_TABLE(attribute, owner_attributes) {
		*out = (struct owner){ 0 };
		if (getxattr(folder, *attribute, out->text, sizeof(out->text) - 1) >= 0)
			return 0;
		if (errno != ENODATA)
			break;
	}
	return -errno;
}

static int write_owner(int folder_fd, const char *owner)
{
	FOR_EACH_IN_TABLE(attribute, owner_attributes) {
		if (fsetxattr(folder_fd, *attribute, owner, strlen(owner), 0) == 0)
			return 0;
		if (errno != EPERM)
			break;
	}
	return -errno;
}

enum cgroup_ownership cgroup_ownership(const struct cgroup *cgroup)
{
	if (cgroup->hierarchies.count == 0)
		return CGROUP_MISSING;
	if (!cgroup->owner)
		return CGROUP_OURS;
	struct owner owner;
	switch (read_owner(cgroup->hierarchies.items[0].path, &owner)) {
	case 0:
		return streq(owner.text, cgroup->owner) ? CGROUP_OURS : CGROUP_ANOTHERS;
	case -ENODATA:
		return CGROUP_UNCLAIMED;
	case -ENOENT:
	case -ENOTDIR:
	case -ENAMETOOLONG:
		return CGROUP_MISSING;
	default:
		/* Where no owner can be kept, the path is all that there is to go by. */
		return CGROUP_OURS;
	}
}

int cgroup_check_empty(const char *folder, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct pid_list pids = { 0 };
	TRY(cgroup_collect_processes(&arena, folder, &pids, err));
	if (pids.count > 0)
		return error_set(err, EBUSY,
		                 "container's cgroup is not empty: %s has %zu process(es); "
		                 "give each container its own linux.cgroupsPath",
		                 folder, pids.count);
	return 0;
}

/* Until its creator is done, a cgroup is in use although it is empty. */
static bool creator_lives(struct owner owner)
{
	struct error ignored;
	uint64_t pid;
	*strchrnul(owner.text, '-') = '\0';
	if (number_parse_u64(owner.text, INT_MAX, &pid, &ignored) < 0 || pid == 0)
		return false;
	return kill((pid_t)pid, 0) == 0 || errno == EPERM;
}

static int in_use(const char *folder, struct error *err)
{
	return error_set(err, EBUSY,
	                 "cgroup %s belongs to another container; delete that one, or set another linux.cgroupsPath",
	                 folder);
}

/* Returns whether this call made it. */
static int make_folder(const char *folder, struct error *err)
{
	if (mkdir(folder, 0755) == 0)
		return true;
	if (errno == EEXIST)
		return false;
	TRY(file_make_directories(AT_FDCWD, folder, 0755, err));
	return true;
}

/* ENOENT if the folder was removed meanwhile. */
static int try_claim(const struct cgroup *cgroup, struct error *err)
{
	const char *folder = cgroup->hierarchies.items[0].path;
	int made = make_folder(folder, err);
	TRY(made);
	enum cgroup_claim claim = made ? CGROUP_CLAIMED_NEW : CGROUP_CLAIMED_EXISTING;
	if (!cgroup->owner)
		return (int)claim;

	AUTO_CLOSE int fd = cgroup_open(folder, NULL, O_RDONLY | O_DIRECTORY, err);
	TRY(fd);
	/* Never waited for: anyone who can read the folder can hold this lock. */
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ? in_use(folder, err) : error_from_errno(err, "lock %s", folder);

	struct owner owner;
	if (read_owner(folder, &owner) == 0 && !streq(owner.text, cgroup->owner)) {
		if (creator_lives(owner))
			return in_use(folder, err);
		claim = CGROUP_CLAIMED_ABANDONED;
	}
	if (claim != CGROUP_CLAIMED_NEW)
		FOR_EACH(hierarchy, cgroup->hierarchies)
			TRY(cgroup_check_empty(hierarchy->path, err));

	int result = write_owner(fd, cgroup->owner);
	if (result < 0 && result != -EOPNOTSUPP)
		return error_from_code(err, -result, "mark %s as ours", folder);
	if (faccessat(fd, "cgroup.procs", F_OK, 0) < 0)
		return error_from_errno(err, "mark %s as ours", folder);
	return (int)claim;
}

int cgroup_claim(const struct cgroup *cgroup, struct error *err)
{
	int result = -ENOENT;
	for (unsigned attempt = 0; attempt < CLAIM_ATTEMPTS && result == -ENOENT; attempt++)
		result = try_claim(cgroup, err);
	return result;
}
