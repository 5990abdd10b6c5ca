/* Fills a new tmpfs with what it is about to cover. */
#pragma once

#include "base/error.h"

/* Copies the folder's content with modes, owners, times and links. Follows no link; leaves out devices and sockets. */
MUST_CHECK int copy_up(int from_fd, int to_fd, struct error *err);
