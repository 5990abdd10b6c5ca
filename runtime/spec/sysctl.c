/* A config's "linux.sysctl": names become paths, and only what a namespace of the container covers is let through. */
#include <limits.h>

#include "base/path.h"
#include "spec/readers.h"

static const struct {
	const char *path; /* with a slash at its end, all that lies beneath */
	enum namespace_kind kind;
} namespaced[] = {
	{ "fs/mqueue/", NAMESPACE_IPC },
	{ "kernel/domainname", NAMESPACE_UTS },
	{ "kernel/msgmax", NAMESPACE_IPC },
	{ "kernel/msgmnb", NAMESPACE_IPC },
	{ "kernel/msgmni", NAMESPACE_IPC },
	{ "kernel/sem", NAMESPACE_IPC },
	{ "kernel/shm_rmid_forced", NAMESPACE_IPC },
	{ "kernel/shmall", NAMESPACE_IPC },
	{ "kernel/shmmax", NAMESPACE_IPC },
	{ "kernel/shmmni", NAMESPACE_IPC },
	{ "net/", NAMESPACE_NETWORK },
	{ "user/", NAMESPACE_USER },
};

/* As sysctl.d(5) has it: the first separator decides, and in a dotted name a slash stands for a dot ("eth0/100"). */
static const char *path_of(struct arena *arena, const char *name)
{
	if (name[strcspn(name, "./")] != '.')
		return name;
	char *path = arena_strdup(arena, name);
	for (char *separator = path; (separator = strpbrk(separator, "./")); separator++)
		*separator = *separator == '.' ? '/' : '.';
	return path;
}

static int read_sysctl(const struct cursor *at, void *out)
{
	const char *path = at->key;
	if (strlen(path) >= PATH_MAX)
		return decode_fail(at, "the name is longer than the limit of %d bytes", PATH_MAX - 1);
	if (path[0] == '/' || path[0] == '.' || !streq(path, path_clean(at->arena, path)))
		return decode_fail(at, "not the name of a sysctl, such as net.ipv4.ip_forward");
	return spec_read_pair(at, out);
}

int spec_read_sysctls(const struct cursor *at, void *out)
{
	if (at->json->type != JSON_OBJECT)
		return decode_mismatch(at, "an object");

	/* Renamed before they are read, so that two spellings of one name count as a repeated key. */
	struct json renamed = *at->json;
	LIST_CLONE(at->arena, renamed.children);
	FOR_EACH(member, renamed.children)
		member->key = path_of(at->arena, member->key);
	struct cursor by_path = *at;
	by_path.json = &renamed;
	return decode_map(&by_path, read_sysctl, out, sizeof(struct pair));
}

static int check_sysctl(const struct spec *spec, const char *path, struct error *err)
{
	if (streq(path, "kernel/hostname"))
		return error_set(err, EINVAL, "conflicts with the config's hostname field; set that instead");
	FOR_EACH_IN_TABLE(known, namespaced) {
		if (!(*path_name(known->path) ? streq(path, known->path) : starts_with(path, known->path)))
			continue;
		if (spec->namespaces[known->kind].listed)
			return 0;
		return error_set(err, EINVAL,
		                 "would change the host, as there is no %s namespace; add one to linux.namespaces",
		                 namespace_info[known->kind].name);
	}
	return error_set(err, EINVAL,
	                 "is not in a separate kernel namespace, so it would change the host; set it there");
}

int spec_check_sysctls(const struct spec *spec, struct error *err)
{
	FOR_EACH(sysctl, spec->sysctls)
		if (check_sysctl(spec, sysctl->key, err) < 0)
			return error_wrap(err, "linux.sysctl.%.128s", sysctl->key);
	return 0;
}
