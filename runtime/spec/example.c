/* The config that `runberm spec` writes: a shell in a read-only root. */
#include "spec/spec.h"

/* Lists are written with spaces between their items. */
static const struct example_mount {
	const char *destination;
	const char *type;
	const char *source;
	const char *options;
} mounts[] = {
	{ "/proc", "proc", "proc", "" },
	{ "/dev", "tmpfs", "tmpfs", "nosuid strictatime mode=755 size=65536k" },
	{ "/dev/pts", "devpts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5" },
	{ "/dev/shm", "tmpfs", "shm", "nosuid noexec nodev mode=1777 size=65536k" },
	{ "/dev/mqueue", "mqueue", "mqueue", "nosuid noexec nodev" },
	{ "/sys", "sysfs", "sysfs", "nosuid noexec nodev ro" },
	{ "/sys/fs/cgroup", "cgroup", "cgroup", "nosuid noexec nodev relatime ro" },
};

/* With one group mapped there is no group 5. A bind of /sys works in the host's network namespace too. */
static const struct example_mount rootless_mounts[] = {
	{ "/dev/pts", "devpts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620" },
	{ "/sys", "none", "/sys", "rbind nosuid noexec nodev ro" },
};

static void put_words(struct json_writer *writer, const char *key, const char *words)
{
	if (*words)
		json_put_strings(writer, key, text_split(writer->text.arena, words, " "));
}

static void put_process(struct json_writer *writer)
{
	static const char *const sets[] = { "bounding", "effective", "permitted" };
	json_begin_object(writer, "process");
	json_put_bool(writer, "terminal", true);
	json_begin_object(writer, "user");
	json_put_u64(writer, "uid", 0);
	json_put_u64(writer, "gid", 0);
	json_end_object(writer);
	put_words(writer, "args", "sh");
	put_words(writer, "env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin TERM=xterm");
	json_put_string(writer, "cwd", "/");

	json_begin_object(writer, "capabilities");
	FOR_EACH_IN_TABLE(set, sets)
		put_words(writer, *set, "CAP_AUDIT_WRITE CAP_KILL CAP_NET_BIND_SERVICE");
	json_end_object(writer);

	json_begin_array(writer, "rlimits");
	json_begin_object(writer, NULL);
	json_put_string(writer, "type", "RLIMIT_NOFILE");
	json_put_u64(writer, "hard", 1024);
	json_put_u64(writer, "soft", 1024);
	json_end_object(writer);
	json_end_array(writer);
	json_put_bool(writer, "noNewPrivileges", true);
	json_end_object(writer);
}

static void put_mounts(struct json_writer *writer, bool rootless)
{
	json_begin_array(writer, "mounts");
	FOR_EACH_IN_TABLE(usual, mounts) {
		const struct example_mount *mount = usual;
		FOR_EACH_IN_TABLE(other, rootless_mounts)
			if (rootless && streq(other->destination, usual->destination))
				mount = other;
		json_begin_object(writer, NULL);
		json_put_string(writer, "destination", mount->destination);
		json_put_string(writer, "type", mount->type);
		json_put_string(writer, "source", mount->source);
		put_words(writer, "options", mount->options);
		json_end_object(writer);
	}
	json_end_array(writer);
}

static void put_root_mapping(struct json_writer *writer, const char *key, uint32_t host_id)
{
	json_begin_array(writer, key);
	json_begin_object(writer, NULL);
	json_put_u64(writer, "containerID", 0);
	json_put_u64(writer, "hostID", host_id);
	json_put_u64(writer, "size", 1);
	json_end_object(writer);
	json_end_array(writer);
}

static void put_resources(struct json_writer *writer)
{
	json_begin_object(writer, "resources");
	json_begin_array(writer, "devices");
	json_begin_object(writer, NULL);
	json_put_bool(writer, "allow", false);
	json_put_string(writer, "access", "rwm");
	json_end_object(writer);
	json_end_array(writer);
	json_end_object(writer);
}

static void put_namespaces(struct json_writer *writer, const char *words)
{
	struct strings types = text_split(writer->text.arena, words, " ");
	json_begin_array(writer, "namespaces");
	FOR_EACH(type, types) {
		json_begin_object(writer, NULL);
		json_put_string(writer, "type", *type);
		json_end_object(writer);
	}
	json_end_array(writer);
}

struct bytes spec_example(struct arena *arena, bool rootless, uint32_t uid, uint32_t gid)
{
	struct json_writer writer = { .text.arena = arena, .indent = true };
	json_begin_object(&writer, NULL);
	json_put_string(&writer, "ociVersion", SPEC_VERSION);
	put_process(&writer);
	json_begin_object(&writer, "root");
	json_put_string(&writer, "path", "rootfs");
	json_put_bool(&writer, "readonly", true);
	json_end_object(&writer);
	json_put_string(&writer, "hostname", "runberm");
	put_mounts(&writer, rootless);

	json_begin_object(&writer, "linux");
	if (rootless) {
		put_root_mapping(&writer, "uidMappings", uid);
		put_root_mapping(&writer, "gidMappings", gid);
	} else {
		put_resources(&writer);
	}
	put_namespaces(&writer, rootless ? "pid network ipc uts mount user" : "pid network ipc uts mount");
	put_words(&writer, "maskedPaths",
	          "/proc/acpi /proc/asound /proc/kcore /proc/keys /proc/latency_stats /proc/timer_list "
	          "/proc/timer_stats /proc/sched_debug /sys/firmware /proc/scsi");
	put_words(&writer, "readonlyPaths", "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger");
	json_end_object(&writer);

	json_end_object(&writer);
	text_add(&writer.text, "\n");
	return json_written(&writer);
}
