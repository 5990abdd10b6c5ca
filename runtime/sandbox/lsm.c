#include "sandbox/lsm.h"

#include <fcntl.h>
#include <selinux/selinux.h>
#include <sys/apparmor.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/magic.h>

#include "base/fd.h"
#include "base/library.h"
#include "sandbox/procfs.h"

#define APPARMOR_FIELD "process.apparmorProfile"
#define PROCESS_FIELD "process.selinuxLabel"
#define MOUNT_FIELD "linux.mountLabel"

/* The kernel cuts a write to an attribute at one page, which could leave the name of another label. */
#define LABEL_MAX 4000

struct apparmor {
	LIBRARY_FUNCTION(aa_is_enabled);
	LIBRARY_FUNCTION(aa_query_file_path);
};

static const struct library_symbol apparmor_symbols[] = {
	LIBRARY_SYMBOL(struct apparmor, aa_is_enabled),
	LIBRARY_SYMBOL(struct apparmor, aa_query_file_path),
};

struct selinux {
	LIBRARY_FUNCTION(is_selinux_enabled);
	LIBRARY_FUNCTION(security_check_context_raw);
};

static const struct library_symbol selinux_symbols[] = {
	LIBRARY_SYMBOL(struct selinux, is_selinux_enabled),
	LIBRARY_SYMBOL(struct selinux, security_check_context_raw),
};

bool lsm_has_apparmor(void)
{
	AUTO_CLOSE int fd = open("/sys/module/apparmor/parameters/enabled", O_RDONLY | O_CLOEXEC);
	char answer;
	return fd >= 0 && read(fd, &answer, 1) == 1 && answer == 'Y';
}

bool lsm_has_selinux(void)
{
	/* By convention, a read-only selinuxfs tells programs to act as if there were none. */
	struct statfs status;
	return statfs("/sys/fs/selinux", &status) == 0 && (uint32_t)status.f_type == SELINUX_MAGIC &&
	       !(status.f_flags & ST_RDONLY);
}

static int check_text(const char *label, struct error *err)
{
	if (strlen(label) > LABEL_MAX)
		return error_set(err, ENAMETOOLONG, "longer than the limit of %d bytes", LABEL_MAX);
	/* A quote would end a mount's context="..." early. */
	if (strpbrk(label, "\"\n"))
		return error_set(err, EINVAL, "a label cannot hold a quote or a line break");
	return 0;
}

static int not_enabled(const char *module, const char *label, struct error *err)
{
	return error_set(err, EOPNOTSUPP,
	                 "cannot apply \"%s\": %s is disabled or not supported on this host; enable it, or leave the "
	                 "field out",
	                 label, module);
}

/* Where a library cannot find out, the label is kept: the kernel then has the last word, when it is written. */
static int check_apparmor(const char *profile, struct error *err)
{
	TRY(check_text(profile, err));
	if (!lsm_has_apparmor())
		return not_enabled("AppArmor", profile, err);
	if (streq(profile, "unconfined"))
		return 0;

	struct apparmor apparmor;
	TRY(library_load("libapparmor.so.1", apparmor_symbols, COUNT_OF(apparmor_symbols), &apparmor, err));
	/* Any question about a profile will do: the kernel answers ENOENT if it has none of that name. */
	int allowed, audited;
	if (apparmor.aa_is_enabled() == 1 &&
	    apparmor.aa_query_file_path(AA_MAY_READ, profile, "/", &allowed, &audited) < 0 && errno == ENOENT)
		return error_set(err, ENOENT, "the AppArmor profile \"%s\" is not loaded; load it with apparmor_parser",
		                 profile);
	return 0;
}

static int check_selinux(const char *label, struct error *err)
{
	TRY(check_text(label, err));
	if (!lsm_has_selinux())
		return not_enabled("SELinux", label, err);

	struct selinux selinux;
	TRY(library_load("libselinux.so.1", selinux_symbols, COUNT_OF(selinux_symbols), &selinux, err));
	if (selinux.is_selinux_enabled() != 1)
		return not_enabled("SELinux", label, err);
	if (selinux.security_check_context_raw(label) < 0 && errno == EINVAL)
		return error_set(err, EINVAL, "\"%s\" is not a valid context in this host's SELinux policy", label);
	return 0;
}

static const char *copy_label(struct arena *arena, const char *label)
{
	return label && label[0] ? arena_strdup(arena, label) : NULL;
}

int lsm_prepare(struct arena *arena, const struct spec_process *process, const char *mount_label,
                struct lsm_labels *out, struct error *err)
{
	struct lsm_labels labels = {
		.apparmor_profile = copy_label(arena, process ? process->apparmor_profile : NULL),
		.selinux_process = copy_label(arena, process ? process->selinux_label : NULL),
		.selinux_mount = copy_label(arena, mount_label),
	};
	if (labels.apparmor_profile && streq(labels.apparmor_profile, "unconfined") && !lsm_has_apparmor())
		labels.apparmor_profile = NULL;

	if (labels.apparmor_profile && check_apparmor(labels.apparmor_profile, err) < 0)
		return error_wrap(err, APPARMOR_FIELD);
	if (labels.selinux_process && check_selinux(labels.selinux_process, err) < 0)
		return error_wrap(err, PROCESS_FIELD);
	if (labels.selinux_mount && check_selinux(labels.selinux_mount, err) < 0)
		return error_wrap(err, MOUNT_FIELD);
	*out = labels;
	return 0;
}

int lsm_label_exec(const struct lsm_labels *labels, int proc_fd, struct error *err)
{
	if (labels->apparmor_profile) {
		AUTO_ARENA struct arena arena = { 0 };
		/* AppArmor's own file: plain attr/exec belongs to whichever module comes first. */
		const char *command = arena_printf(&arena, "exec %s", labels->apparmor_profile);
		if (procfs_set(proc_fd, "thread-self/attr/apparmor/exec", command, err) < 0)
			return error_wrap(err, APPARMOR_FIELD ": apply \"%s\"", labels->apparmor_profile);
	}
	if (labels->selinux_process && procfs_set(proc_fd, "thread-self/attr/exec", labels->selinux_process, err) < 0)
		return error_wrap(err, PROCESS_FIELD ": apply \"%s\"", labels->selinux_process);
	return 0;
}

int lsm_label_keyrings(const struct lsm_labels *labels, int proc_fd, struct error *err)
{
	if (labels->selinux_process &&
	    procfs_set(proc_fd, "thread-self/attr/keycreate", labels->selinux_process, err) < 0)
		return error_wrap(err, PROCESS_FIELD ": apply \"%s\" to keyrings", labels->selinux_process);
	return 0;
}

void lsm_add_mount_label(struct arena *arena, const struct lsm_labels *labels, struct strings *data)
{
	if (labels->selinux_mount && !strings_have_prefix(*data, "context="))
		*LIST_PUSH(arena, *data) = arena_printf(arena, "context=\"%s\"", labels->selinux_mount);
}

int lsm_label_mount(const struct lsm_labels *labels, int mount_fd, struct error *err)
{
	const char *label = labels->selinux_mount;
	if (!label)
		return 0;
	/* A mount's descriptor is O_PATH, which fsetxattr does not take. */
	AUTO_CLOSE int fd = openat(mount_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fsetxattr(fd, "security.selinux", label, strlen(label) + 1, 0) < 0)
		return error_from_errno(err, MOUNT_FIELD ": apply \"%s\"", label);
	return 0;
}
