/* Paths on the host that are as good as the host itself, and so cannot be bound into a container. */
#include "base/path.h"
#include "policy/planner.h"

/* A rootless engine has its own at the same place beneath /run/user/UID. */
static const char *const engine_sockets[] = {
	"/run/docker.sock",
	"/run/podman/podman.sock",
	"/run/containerd/containerd.sock",
	"/run/docker/containerd/containerd.sock",
	"/run/k3s/containerd/containerd.sock",
	"/run/crio/crio.sock",
	"/run/cri-dockerd.sock",
	"/run/buildkit/buildkitd.sock",
};

/* Folders beneath /dev that hold no devices. */
static const char *const harmless_in_dev[] = { "/dev/shm", "/dev/mqueue", "/dev/hugepages" };

/* /var/run is /run, and a user's runtime folder is laid out like it. */
static const char *as_under_run(struct arena *arena, const char *path)
{
	if (path_within(path, "/var/run"))
		path += strlen("/var");
	if (!path_within(path, "/run/user"))
		return path;
	const char *user = path + strlen("/run/user");
	return arena_printf(arena, "/run%s", *user ? strchrnul(user + 1, '/') : "");
}

static int check_engine_sockets(const struct planner *planner, const char *source)
{
	const char *usual = as_under_run(planner->arena, source);
	FOR_EACH_IN_TABLE(socket, engine_sockets)
		if (streq(path_name(source), path_name(*socket)))
			return planner_refuse(planner->profile, planner->err, "permit.binds",
			                      "a bind of the engine's socket %s", source);
	FOR_EACH_IN_TABLE(socket, engine_sockets)
		if (path_within(*socket, usual))
			return planner_refuse(planner->profile, planner->err, "permit.binds",
			                      "a bind of %s, where an engine's socket (%s) is kept", source,
			                      path_name(*socket));
	return 0;
}

static bool is_host_device(const char *source)
{
	FOR_EACH_IN_TABLE(folder, harmless_in_dev)
		if (path_within(source, *folder))
			return false;
	return path_within(source, "/dev") && !plan_is_default_device(source);
}

int plan_check_source(const struct planner *planner, const char *source)
{
	const struct profile *profile = planner->profile;
	if (profile_set_has(profile->permit.binds, source))
		return 0;
	if (streq(source, "/"))
		return planner_refuse(profile, planner->err, "permit.binds", "a bind of the host's root, /");
	/* /proc/1/root is the host's root too. */
	if (path_within(source, "/proc") && !plan_is_replaceable_in_proc(source))
		return planner_refuse(profile, planner->err, "permit.binds", "a bind of the host's %s", source);
	/* This is how a rootless engine passes a device, and no device filter stands behind it. */
	if (is_host_device(source) && !profile->permit.devices.all)
		return planner_refuse(profile, planner->err, "permit.binds", "a bind of the host device %s", source);
	return check_engine_sockets(planner, source);
}

static void forbid_socket(const struct planner *planner, const char *socket)
{
	const char *usual = as_under_run(planner->arena, socket);
	FOR_EACH(permitted, planner->profile->permit.binds.names)
		if (path_within(usual, as_under_run(planner->arena, *permitted)))
			return;
	*LIST_PUSH(planner->arena, planner->plan->engine_sockets) = socket;
}

void plan_forbid_sources(const struct planner *planner)
{
	struct profile_set binds = planner->profile->permit.binds;
	planner->plan->forbid_host_root_bind = !profile_set_has(binds, "/");
	if (!binds.all)
		FOR_EACH_IN_TABLE(socket, engine_sockets)
			forbid_socket(planner, *socket);
}
