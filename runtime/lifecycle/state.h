/* The stored form of a container: state.json. Every later release must read every version that was ever written. */
#pragma once

#include "lifecycle/container.h"

#define STATE_VERSION 1

struct bytes state_encode(const struct container *container);
/* Fills in what is stored, from container->arena. */
MUST_CHECK int state_decode(struct container *container, struct bytes text, struct error *err);
