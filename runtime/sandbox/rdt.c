#include "sandbox/rdt.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/statfs.h>

#include <linux/magic.h>

#include "base/fd.h"
#include "sandbox/rdt_group.h"

#define FIELD "linux.intelRdt"
#define USUAL_MOUNT "/sys/fs/resctrl"

static int open_if_resctrl(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;
	return fd >= 0 && fstatfs(fd, &status) == 0 && status.f_type == RDTGROUP_SUPER_MAGIC ? fd_take(&fd) : -1;
}

static int open_resctrl(struct error *err)
{
	int fd = open_if_resctrl(USUAL_MOUNT);
	FILE *mounts = fd < 0 ? setmntent("/proc/self/mounts", "re") : NULL;
	if (mounts) {
		struct mntent mount;
		char line[2 * PATH_MAX];
		while (fd < 0 && getmntent_r(mounts, &mount, line, sizeof(line)))
			if (streq(mount.mnt_type, "resctrl"))
				fd = open_if_resctrl(mount.mnt_dir);
		endmntent(mounts);
	}
	if (fd < 0)
		return error_set(err, EOPNOTSUPP,
		                 FIELD ": resctrl is not mounted; mount it at " USUAL_MOUNT ", or leave the field out");
	return fd;
}

static int with_group(int (*action)(const struct rdt_group *, struct error *), const struct spec_intel_rdt *rdt,
                      const char *id, struct error *err)
{
	if (!rdt)
		return 0;
	AUTO_CLOSE int fd = open_resctrl(err);
	if (fd < 0)
		return action == rdt_group_destroy ? 0 : fd; /* unmounting resctrl removes its groups */
	return action(&(struct rdt_group){ fd, rdt, id }, err) < 0 ? error_wrap(err, FIELD) : 0;
}

int rdt_check(const struct spec_intel_rdt *rdt, const char *id, struct error *err)
{
	return with_group(rdt_group_check, rdt, id, err);
}

int rdt_create(const struct spec_intel_rdt *rdt, const char *id, struct error *err)
{
	return with_group(rdt_group_create, rdt, id, err);
}

int rdt_update(const struct spec_intel_rdt *rdt, const char *id, struct error *err)
{
	return with_group(rdt_group_update, rdt, id, err);
}

int rdt_destroy(const struct spec_intel_rdt *rdt, const char *id, struct error *err)
{
	return with_group(rdt_group_destroy, rdt, id, err);
}

int rdt_add_process(const struct spec_intel_rdt *rdt, const char *id, pid_t pid, struct error *err)
{
	if (!rdt)
		return 0;
	AUTO_CLOSE int fd = open_resctrl(err);
	if (fd < 0)
		return fd;
	return rdt_group_add_process(&(struct rdt_group){ fd, rdt, id }, pid, err) < 0 ? error_wrap(err, FIELD) : 0;
}
