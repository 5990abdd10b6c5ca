/* The kernel's descriptor-based mount interface. A new mount is detached, and unseen, until it is attached. */
#pragma once

#include <linux/mount.h>

#include "base/error.h"
#include "spec/mount.h"

#ifndef MOUNT_ATTR_NOSYMFOLLOW
#define MOUNT_ATTR_NOSYMFOLLOW 0x00200000
#endif

/* The longest value that mount_new can hand to a file system. */
#define MOUNT_VALUE_MAX 255

/* A new file system. `data` holds "key" or "key=value" items; `attributes` are MOUNT_ATTR_* bits. */
MUST_CHECK int mount_new(const char *type, const char *source, struct strings data, uint64_t attributes,
                         struct error *err);
/* A bind of `path`, or of `dir_fd` itself if `path` is empty. */
MUST_CHECK int mount_clone(int dir_fd, const char *path, bool recursive, struct error *err);
MUST_CHECK int mount_attach(int mount_fd, int target_fd, struct error *err);

/* Which of ro, nosuid, nodev, noexec and nosymfollow hold where `fd` is, as MOUNT_ATTR_* bits. */
MUST_CHECK int mount_restrictions(int fd, uint64_t *out, struct error *err);
/* Changes a mount's attributes, then reads them back: a restriction that did not take is an error. */
MUST_CHECK int mount_change(int mount_fd, struct mount_attributes attributes, bool recursive, struct error *err);
MUST_CHECK int mount_make_readonly(int mount_fd, bool recursive, struct error *err);
/* `propagation` is MS_SHARED or the like, perhaps with MS_REC. */
MUST_CHECK int mount_set_propagation(int mount_fd, unsigned long propagation, struct error *err);
MUST_CHECK int mount_set_idmap(int mount_fd, int user_namespace_fd, bool recursive, struct error *err);
/* Changes the options of the file system behind a mount. */
MUST_CHECK int mount_reconfigure(int mount_fd, struct strings data, struct error *err);

/* For options longer than MOUNT_VALUE_MAX: mounts on `target_fd` with mount(2). Changes the working directory. */
MUST_CHECK int mount_with_long_options(const char *type, const char *source, const char *options, uint64_t attributes,
                                       int target_fd, struct error *err);

/* Whether both are one file on one mount, or that cannot be ruled out. */
bool mount_same_place(int a_fd, int b_fd);

/* Detaches the topmost mount at a trusted path. Returns a bare negative errno. */
MUST_CHECK int mount_detach(const char *path);
