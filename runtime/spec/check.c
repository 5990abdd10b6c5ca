/* What one section of a config needs from another. Most of these keep a setting from landing on the host. */
#include "spec/readers.h"

static int check_namespaced_settings(const struct spec *spec, struct error *err)
{
	const struct {
		const char *field;
		bool given;
		enum namespace_kind needs;
	} settings[] = {
		{ "hostname", spec->hostname != NULL, NAMESPACE_UTS },
		{ "domainname", spec->domainname != NULL, NAMESPACE_UTS },
		{ "linux.maskedPaths", spec->masked_paths.count > 0, NAMESPACE_MOUNT },
		{ "linux.readonlyPaths", spec->readonly_paths.count > 0, NAMESPACE_MOUNT },
		{ "linux.netDevices", spec->net_devices.count > 0, NAMESPACE_NETWORK },
		{ "linux.uidMappings", spec->uid_maps.count > 0, NAMESPACE_USER },
		{ "linux.gidMappings", spec->gid_maps.count > 0, NAMESPACE_USER },
		{ "linux.timeOffsets", spec->monotonic_offset.set || spec->boottime_offset.set, NAMESPACE_TIME },
	};
	FOR_EACH_IN_TABLE(setting, settings)
		if (setting->given && !spec->namespaces[setting->needs].listed)
			return error_set(err, EINVAL, "%s: needs a %s namespace; add one to linux.namespaces",
			                 setting->field, namespace_info[setting->needs].name);

	if (spec->namespaces[NAMESPACE_TIME].path && (spec->monotonic_offset.set || spec->boottime_offset.set))
		return error_set(
			err, EINVAL,
			"linux.timeOffsets: a time namespace that is joined keeps its own; give offsets or a path");
	return 0;
}

static int check_mapped(struct id_maps maps, const char *kind, uint32_t id, struct error *err)
{
	FOR_EACH(map, maps)
		if (id >= map->container_id && id - map->container_id < map->size)
			return 0;
	return error_set(err, EINVAL, "process.user.%s: %u is not mapped by linux.%sMappings", kind, id, kind);
}

static int check_user_namespace(const struct spec *spec, struct error *err)
{
	/* Engines repeat the maps of a namespace that they join. The namespace's own are the ones that hold. */
	if (!spec->namespaces[NAMESPACE_USER].listed || spec->namespaces[NAMESPACE_USER].path)
		return 0;
	if (spec->uid_maps.count == 0 || spec->gid_maps.count == 0)
		return error_set(
			err, EINVAL,
			"linux.namespaces: a new user namespace needs linux.uidMappings and linux.gidMappings");
	if (!spec->process)
		return 0;
	TRY(check_mapped(spec->uid_maps, "uid", spec->process->uid, err));
	return check_mapped(spec->gid_maps, "gid", spec->process->gid, err);
}

static int check_idmapped_mounts(const struct spec *spec, struct error *err)
{
	FOR_EACH(mount, spec->mounts)
		if (mount->idmap != MOUNT_IDMAP_NONE && mount->uid_maps.count == 0 &&
		    !spec->namespaces[NAMESPACE_USER].listed)
			return error_set(
				err, EINVAL,
				"mounts[%td]: an id-mapped mount needs uidMappings and gidMappings, or a user namespace",
				mount - spec->mounts.items);
	return 0;
}

int spec_check(const struct spec *spec, struct error *err)
{
	TRY(check_namespaced_settings(spec, err));
	TRY(check_user_namespace(spec, err));
	TRY(check_idmapped_mounts(spec, err));
	return spec_check_sysctls(spec, err);
}
