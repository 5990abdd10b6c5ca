/* A container's network namespace: loopback, the egress wall, and devices moved in from the host. */
#pragma once

#include "spec/spec.h"

/* 127.0.0.11, where Docker answers DNS inside a container. It counts as egress. */
#define NETWORK_ENGINE_RESOLVER 0x7f00000bU

/* These two act on the caller's network namespace, and need CAP_NET_ADMIN over it. */
MUST_CHECK int network_raise_loopback(struct error *err);
/*
 * Denies all that leaves, over IPv4 and IPv6 and through devices added later too, but for loopback and replies to
 * inbound connections. The rules belong to the namespace; repeating the call for a pod's next container is harmless.
 */
MUST_CHECK int network_deny_egress(struct error *err);

/* Moves devices from the caller's namespace to `namespace_fd`, renamed, with their global addresses, and up. */
MUST_CHECK int network_move_devices(struct pairs devices, int namespace_fd, struct error *err);
