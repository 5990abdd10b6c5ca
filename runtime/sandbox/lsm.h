/* AppArmor and SELinux labels. */
#pragma once

#include "spec/spec.h"

/* Labels that were checked against the host. NULL: nothing to apply. */
struct lsm_labels {
	const char *apparmor_profile;
	const char *selinux_process;
	const char *selinux_mount; /* for a mount's context= option */
};

/* A label that the host cannot apply is an error. May load libraries, so call it on the host's side. */
MUST_CHECK int lsm_prepare(struct arena *arena, const struct spec_process *process, const char *mount_label,
                           struct lsm_labels *out, struct error *err);

/* These take a handle from procfs_open. The first labels the caller's next exec, and that of its children. */
MUST_CHECK int lsm_label_exec(const struct lsm_labels *labels, int proc_fd, struct error *err);
MUST_CHECK int lsm_label_keyrings(const struct lsm_labels *labels, int proc_fd, struct error *err);

/* Adds SELinux's context option to a mount's `data`, if there is a mount label. */
void lsm_add_mount_label(struct arena *arena, const struct lsm_labels *labels, struct strings *data);
/* Gives the root of a file system that takes no context= option, such as mqueue, the mount label. */
MUST_CHECK int lsm_label_mount(const struct lsm_labels *labels, int mount_fd, struct error *err);

/* Whether the host enforces it. These load no library. */
bool lsm_has_apparmor(void);
bool lsm_has_selinux(void);
