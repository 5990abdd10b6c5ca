/* The container's device nodes, and the links that belong in /dev. */
#pragma once

#include "sandbox/sandbox.h"

/* While the host's /dev is still in view. A /dev that is bound from elsewhere is left as it is. */
MUST_CHECK int devices_create(const struct sandbox *sandbox, struct error *err);
