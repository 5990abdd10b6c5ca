/* Alerts over HTTP. Each is a file in the spool until the webhook has taken it, so it arrives at least once. */
#pragma once

#include "policy/config.h"

struct spool_status {
	size_t waiting;
	const char *failure; /* why the last delivery left some, or NULL */
};

MUST_CHECK int webhook_spool(const struct audit_config *config, struct bytes body, struct error *err);
struct spool_status webhook_status(struct arena *arena, const struct audit_config *config);

/*
 * Has a detached process deliver the spool, unless one is at it. That process holds none of our descriptors, and ends
 * within the webhook's timeout.
 */
MUST_CHECK int webhook_deliver_later(const struct audit_config *config, struct error *err);
/* The same for an alert that the spool could not take. */
MUST_CHECK int webhook_post_later(const struct audit_config *config, struct bytes body, struct error *err);

/* Delivers here, for as long as the webhook keeps taking alerts. Counts them in *sent, also on failure. */
MUST_CHECK int webhook_flush(const struct audit_config *config, size_t *sent, struct error *err);
