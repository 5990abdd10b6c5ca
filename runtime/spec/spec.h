/*
 * An OCI runtime config (runtime-spec 1.3, Linux) as typed structs, checked once.
 * Names have become the kernel's numbers. A string that was absent, null or empty is NULL, unless noted.
 */
#pragma once

#include "base/json.h"
#include "base/number.h"
#include "spec/mount.h"
#include "spec/process.h"
#include "spec/resources.h"
#include "spec/seccomp.h"

#define SPEC_VERSION "1.3.0"

enum namespace_kind {
	NAMESPACE_USER,
	NAMESPACE_MOUNT,
	NAMESPACE_PID,
	NAMESPACE_NETWORK,
	NAMESPACE_IPC,
	NAMESPACE_UTS,
	NAMESPACE_CGROUP,
	NAMESPACE_TIME,
	NAMESPACE_KINDS,
};

struct namespace_info {
	const char *name;      /* in a config: "network" */
	const char *proc_name; /* in /proc/PID/ns: "net" */
	int clone_flag;
};
extern const struct namespace_info namespace_info[NAMESPACE_KINDS];

struct spec_namespace {
	bool listed;      /* if not, the runtime's own is inherited */
	const char *path; /* joined if given, else made */
};

enum hook_kind {
	HOOK_PRESTART,
	HOOK_CREATE_RUNTIME,
	HOOK_CREATE_CONTAINER,
	HOOK_START_CONTAINER,
	HOOK_POSTSTART,
	HOOK_POSTSTOP,
	HOOK_KINDS,
};
extern const char *const hook_names[HOOK_KINDS];

struct spec_hook {
	const char *path;
	struct strings args;
	struct strings env;
	struct optional_i64 timeout; /* seconds, above 0 */
};

struct spec_hooks {
	struct spec_hook *items;
	size_t count;
};

struct spec_device {
	const char *path; /* clean and absolute */
	uint32_t type;    /* S_IFCHR, S_IFBLK or S_IFIFO */
	uint32_t major;
	uint32_t minor;
	uint32_t mode; /* permission bits; 0666 unless given */
	uint32_t uid;
	uint32_t gid;
};

struct spec_devices {
	struct spec_device *items;
	size_t count;
};

struct spec_time_offset {
	bool set;
	int64_t seconds;
	uint32_t nanoseconds;
};

struct spec_memory_policy {
	int mode; /* MPOL_*, with its MPOL_F_* flags */
	struct bitmap nodes;
};

struct spec_intel_rdt {
	const char *clos_id; /* one path component, or "/" */
	const char *l3_cache_schema;
	const char *memory_bandwidth_schema;
	struct strings schemata;
	bool enable_monitoring;
};

struct spec {
	const char *version;
	const char *bundle;           /* absolute */
	struct spec_process *process; /* may be NULL until start */
	const char *root_path;        /* absolute */
	bool root_readonly;
	bool is_task; /* no engine will give it a network, or look into its cgroup */
	/* For a task without an image: root_path is only a mount point, and the root starts out as these files. */
	struct planted_files root_files;
	const struct spec_mount *root_bind; /* for a task whose image needs an idmap: root_path, as that bind */
	const char *hostname;
	const char *domainname;
	struct spec_mounts mounts;
	struct spec_hooks hooks[HOOK_KINDS];
	struct pairs annotations;

	struct spec_namespace namespaces[NAMESPACE_KINDS];
	struct id_maps uid_maps;
	struct id_maps gid_maps;
	struct pairs sysctls; /* each key is a checked path beneath /proc/sys: "net/ipv4/ip_forward" */
	struct spec_resources resources;
	const char *cgroups_path;
	struct spec_devices devices;
	struct pairs net_devices; /* the name on the host, and the name inside */
	struct spec_seccomp *seccomp;
	unsigned long root_propagation; /* MS_SHARED and so on, perhaps with MS_REC; 0 unless given */
	struct strings masked_paths;    /* clean and absolute */
	struct strings readonly_paths;  /* clean and absolute */
	const char *mount_label;
	struct spec_intel_rdt *intel_rdt;
	struct spec_memory_policy *memory_policy;
	struct optional_u64 personality; /* PER_LINUX or PER_LINUX32 */
	struct spec_time_offset monotonic_offset;
	struct spec_time_offset boottime_offset;
};

/* Pure. An error names the field and the cause; the caller adds the file. `bundle` is absolute. */
MUST_CHECK int spec_parse(struct arena *arena, struct bytes text, const char *bundle, struct spec **out,
                          struct error *err);

/* The config.json that `runberm spec` writes. `uid` and `gid` are the caller's, for a rootless one. */
struct bytes spec_example(struct arena *arena, bool rootless, uint32_t uid, uint32_t gid);

/* The runtime-spec's features document: what spec_parse recognises. */
void spec_write_features(struct json_writer *writer, const char *runtime_version);
