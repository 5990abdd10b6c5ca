/* The container's root: made a mount of its own, and in the end the only one. */
#pragma once

#include "sandbox/sandbox.h"

/* Cuts the mount namespace off from the host, and opens the image's folder. Needs the host's ids to get there. */
MUST_CHECK int root_open_image(const struct sandbox *sandbox, struct error *err);
/* Mounts the image, or an overlay of it, on its own folder, and sets sandbox->root_fd. */
MUST_CHECK int root_mount(struct sandbox *sandbox, int image_fd, struct error *err);
/* In the parent: takes that mount away again, with all that is on it, where it was made in the host's namespace. */
void root_unmount(int root_fd);
/* Makes that mount our root and working directory, and drops the host's mounts. */
MUST_CHECK int root_switch(const struct sandbox *sandbox, struct error *err);
/* Last, since a shared or unbindable root would hinder the other steps. */
MUST_CHECK int root_set_propagation(const struct sandbox *sandbox, struct error *err);
