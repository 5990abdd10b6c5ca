/*
 * A container's life, for every door: create, start, exec, kill, pause, update, delete.
 * A create that fails leaves nothing. One that is killed leaves only what a forced delete removes.
 */
#pragma once

#include <sys/types.h>

#include "base/log.h"
#include "checkpoint/options.h"
#include "checkpoint/streams.h"
#include "policy/policy.h"
#include "record/facts.h"
#include "record/result.h"
#include "sandbox/cgroup_systemd.h"
#include "sandbox/reaper.h"

/* What holds for every container of one caller. */
struct runtime {
	const char *root; /* the state store; absolute, and made on first use */
	const struct log *log;
	struct host host;
	struct policy_flags policy;
	bool systemd_cgroup; /* new containers get their cgroups from systemd */
};

enum container_status {
	STATUS_CREATING,
	STATUS_CREATED,
	STATUS_RUNNING,
	STATUS_PAUSED,
	STATUS_STOPPED,
};

/* A container's stored state. Starts as CONTAINER_NONE; all but the descriptor lives in `arena`. */
struct container {
	struct arena *arena;
	const struct runtime *runtime;
	int dir_fd;

	const char *id;
	const char *oci_version;
	const char *bundle;
	const char *rootfs;
	const char *created; /* RFC 3339 */
	struct pairs annotations;
	const char *profile_name;
	const char *level_reason; /* as the plan has it */
	struct bytes profile;     /* from policy_save */
	uid_t owner;
	pid_t pid;            /* of the init; 0 until it is ready */
	uint64_t start_time;  /* of the init, to tell it from a later process with its pid */
	pid_t supervisor_pid; /* 0 if it has none */
	uint64_t supervisor_start_time;
	struct cgroup cgroup;
	bool no_new_keyring;              /* holds for execs too */
	bool shipped_apparmor;            /* its init was given our AppArmor profile, and so its execs are */
	const char *overlay_directory;    /* NULL unless the overlay is a plain folder */
	const char *audit_path;           /* NULL if it has no log */
	bool attended;                    /* see create_options */
	struct stream_keys streams;       /* none for a kept sandbox, or if an older runberm made it */
	struct strings unenforced;        /* what the profile asks for and this container goes without */
	struct published_ports published; /* a task's, as they were bound */

	struct supervision *supervision; /* only in the process that created it */
	struct stream_keys kept_streams; /* likewise, for a kept sandbox, which only its keeper can save */
	struct scope_plan scope;         /* likewise, and only with the systemd driver */
	struct scope_keeper keeper;
	const struct plan *plan; /* NULL until container_plan */
};

#define CONTAINER_NONE ((struct container){ .dir_fd = -1 })
void container_close(struct container *container);
#define AUTO_CONTAINER __attribute__((cleanup(container_close)))

/* A process that we put in a container. It is the caller's child. Starts as LAUNCHED_NONE. */
struct launched {
	pid_t pid;
	int pid_fd;
	int terminal_fd; /* the master side, or -1 */
	/* With share_folders, and only during the publish callback, which borrows them: see sandbox/spawn.h. */
	int root_fd;
	int backing_fd;

	/* For an attended init. foreground_wait kills `cgroup` if this pidfd says that the supervisor has died. */
	int supervisor_fd;
	struct cgroup cgroup;
	bool output_taken; /* the supervisor reads the terminal, and leaves only its input to the caller */
	bool told_to_end;  /* set by foreground_wait: it was sent a signal that binds */
};

#define LAUNCHED_NONE \
	((struct launched){ .pid_fd = -1, .terminal_fd = -1, .root_fd = -1, .backing_fd = -1, .supervisor_fd = -1 })
void launched_close(struct launched *process);
#define AUTO_LAUNCHED __attribute__((cleanup(launched_close)))

struct process_end {
	bool signaled;
	int value; /* the signal, or the exit code */
};

/* How a new process is tied to its caller. */
struct launch_options {
	int extra_fds;      /* how many of the caller's descriptors after 0, 1 and 2 it gets too */
	const int *streams; /* the three to use in place of the caller's 0, 1 and 2, each above those or -1; or NULL */
	/*
	 * NULL, or NAMESPACE_KINDS descriptors that start as -1. An init fills them in, and an exec joins them: an
	 * ordinary user cannot open the namespaces of a reaper, which is not dumpable.
	 */
	int *namespace_fds;
	/*
	 * Called when the process is ready and has run nothing of the container's: the time to write a pid file or hand
	 * over the terminal. If this fails, the launch is undone. May be NULL.
	 */
	int (*publish)(void *context, const struct launched *process, struct error *err);
	void *context;
};

/* A bundle, read and planned, of which nothing exists yet. */
struct request {
	struct bytes config;
	struct plan *plan;
	struct audit_config audit;             /* from the operator's config */
	const struct agent_standing *standing; /* a bundle's, or NULL; a task has it among its facts */
	struct levels_config levels;           /* likewise */
	struct upstream_config upstream;       /* may hold a password, so it is neither logged nor stored */
};

/* `bundle` may be relative. */
MUST_CHECK int container_read_bundle(struct arena *arena, const struct runtime *runtime, const char *id,
                                     const char *bundle, struct request *out, struct error *err);

struct create_options {
	struct launch_options launch;
	bool start;                          /* as `run` does */
	const struct reaper_request *reaper; /* see sandbox/reaper.h; NULL: the command is the init */
	struct checkpoint *restore;          /* see checkpoint/restore.h: its processes take the place of the command */
	bool no_pivot;
	bool no_new_keyring;
	int listen_fds; /* how many of launch.extra_fds come from socket activation */

	/*
	 * The caller stays, as the supervisor's watchdog: it ends the container if launched.supervisor_fd becomes
	 * readable, as foreground_wait does, and calls container_conclude. If the caller dies, the container is killed.
	 */
	bool attended;
	const int *watchdog_fd; /* with `attended`: a pidfd for the process that stays, if that is not the caller */
	bool ephemeral;         /* if the watchdog dies, the container is deleted too */
	bool share_folders;     /* see struct launched */
	bool relay_output;      /* through the supervisor even without a cap, for the audit log's copy */
	const struct request_facts *facts; /* may be NULL */
	const struct witness *witness;     /* in place of an audit log: see supervisor/witness.h; may be NULL */
};

/* The caller must have gone through executable_seal. */
MUST_CHECK int container_create(struct arena *arena, const struct runtime *runtime, const struct request *request,
                                const struct create_options *options, struct container *out, struct launched *init,
                                struct error *err);

/* Those of a bundle that may have been refused; none if its config cannot be read. */
struct pairs container_read_annotations(struct arena *arena, const char *bundle);

/* Likewise its agent's standing; NULL if it has none. */
const struct agent_standing *container_read_standing(struct arena *arena, const struct runtime *runtime,
                                                     const char *bundle);

/*
 * Records a request that was refused before container_create, which records its own failures. The bundle's annotations
 * say which pod and agent asked. `bundle` and `facts` may be NULL.
 */
void container_record_refusal(const struct runtime *runtime, const char *id, const char *bundle,
                              const struct request_facts *facts, const struct error *why);

/*
 * For the watchdog of an attended container, once it has reaped the init: returns when all output is delivered and the
 * audit log is sealed. `extra` is what the caller itself denied. The container may have been opened later, and then
 * `init` may be NULL. Call it before the delete. Without a supervisor the result has only the status and the usage.
 */
MUST_CHECK int container_conclude(struct container *container, struct launched *init, struct process_end end,
                                  struct denials extra, struct result *out, struct error *err);

/* -ENOENT, "container does not exist", if there is none. */
MUST_CHECK int container_open(struct arena *arena, const struct runtime *runtime, const char *id, struct container *out,
                              struct error *err);
/* Opens another user's too, only to show it. */
MUST_CHECK int container_peek(struct arena *arena, const struct runtime *runtime, const char *id, struct container *out,
                              struct error *err);
/* Sorted. One may be gone by the time it is opened. */
MUST_CHECK int container_list(struct arena *arena, const struct runtime *runtime, struct strings *ids,
                              struct error *err);
/* Sets container->plan, from the config and profile as they were at create. */
MUST_CHECK int container_plan(struct container *container, struct error *err);

enum container_status container_status(const struct container *container);
const char *container_status_name(enum container_status status);
/* A pidfd for the init. -ESRCH, "container not running", once it has ended. */
MUST_CHECK int container_open_init(const struct container *container, struct error *err);
/* The same for its supervisor, for a watchdog that did not create the container itself. */
MUST_CHECK int container_open_supervisor(const struct container *container, struct error *err);

MUST_CHECK int container_start(struct container *container, struct error *err);

struct exec_options {
	struct launch_options launch;
	const struct spec_process *process;
	struct strings subgroups; /* exec --cgroup */
	bool ignore_paused;
	struct strings masked_args;          /* for the record, if there are any */
	struct strings final_env;            /* overrides what the plan sets, too */
	const struct reaper_request *reaper; /* see sandbox/reaper.h; may be NULL */
};

/* Returns once the command runs. The caller must have gone through executable_seal. */
MUST_CHECK int container_exec(struct container *container, const struct exec_options *options, struct launched *out,
                              struct error *err);

/* Signals the init, or with `all`, every process; then it is no error that the container has stopped. */
MUST_CHECK int container_kill(struct container *container, int signal, bool all, struct error *err);
MUST_CHECK int container_pause(struct container *container, struct error *err);
MUST_CHECK int container_resume(struct container *container, struct error *err);
/* If this fails, the container goes on as it was. */
MUST_CHECK int container_checkpoint(struct container *container, const struct checkpoint_options *options,
                                    struct error *err);
/* For a kept sandbox's keeper. `outputs` is as in struct stream_keys. */
MUST_CHECK int container_checkpoint_kept(const struct container *container, struct strings outputs,
                                         const struct checkpoint_options *options, struct error *err);
/* `rdt` may be NULL. */
MUST_CHECK int container_update(struct container *container, const struct spec_resources *resources,
                                const struct spec_intel_rdt *rdt, struct error *err);

/* Without `force`, only a container that is stopped or was never started. */
MUST_CHECK int container_delete(struct container *container, bool force, struct error *err);
/* As container_delete. With `force`, also clears what a killed create left, and a missing container is no error. */
MUST_CHECK int container_delete_id(const struct runtime *runtime, const char *id, bool force, struct error *err);
