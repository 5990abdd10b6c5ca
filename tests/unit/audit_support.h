/* Audit logs in a fixture's folder. */
#pragma once

#include "policy_support.h"

#include "record/audit.h"
#include "record/reader.h"

extern const struct denial denied_mount;
extern const struct result exited_well;

/* `members` are those of the config's "audit", but for its directory: "logs". */
const struct audit_config *audit_config_of(struct fixture *f, const char *members);
/* A writer that has written its start. `facts` may be NULL. */
struct audit *audit_started(struct fixture *f, const char *members, const struct request_facts *facts);
/* The whole life of a sandbox. Returns its log's path. */
const char *audit_whole_log(struct fixture *f, const char *members);

const char *file_text(struct fixture *f, const char *path);
struct log_check check_of(struct fixture *f, struct bytes log);
/* Asserts that the log is whole and sealed. */
struct log_check assert_sound(struct fixture *f, const char *path);
