/* The mounts that containerd's snapshotter asks for, at a bundle's rootfs folder. They are trusted. */
#pragma once

#include "shim/message.h"

/* Changes the working directory. On failure, call rootfs_unmount. */
MUST_CHECK int rootfs_mount(struct arena *arena, const char *bundle, Pb__Mount *const *mounts, size_t count,
                            struct error *err);
/* Can be repeated. */
MUST_CHECK int rootfs_unmount(const char *bundle, struct error *err);
