#include "spec/mount.h"

#include "base/path.h"
#include "spec/readers.h"

struct mount_entry {
	struct spec_mount mount;
	struct strings options;
};

static const struct field mount_fields[] = {
	{ FIELD_READ("destination", struct mount_entry, mount.destination, spec_read_needed_path), .required = true },
	{ FIELD_READ("type", struct mount_entry, mount.type, spec_read_name) },
	{ FIELD_READ("source", struct mount_entry, mount.source, spec_read_path) },
	{ FIELD_LIST("options", struct mount_entry, options), .read = decode_text },
	{ FIELD_READ("uidMappings", struct mount_entry, mount.uid_maps, spec_read_id_maps) },
	{ FIELD_READ("gidMappings", struct mount_entry, mount.gid_maps, spec_read_id_maps) },
	{ 0 },
};

static int check_mount(const struct cursor *at, const struct spec_mount *mount)
{
	if (mount->bind && !mount->source)
		return decode_fail(at, "a bind mount needs a source");
	if (!mount->bind && !mount->remount && !mount->type)
		return decode_fail(at, "needs a type, or the option bind or rbind");
	if (mount->idmap != MOUNT_IDMAP_NONE && (!mount->bind || mount->remount))
		return decode_fail(at, "only a new bind mount can be id-mapped");
	if ((mount->uid_maps.count == 0) != (mount->gid_maps.count == 0))
		return decode_fail(at, "an id-mapped mount needs both uidMappings and gidMappings");
	return 0;
}

int spec_read_mount(const struct cursor *at, void *out)
{
	struct mount_entry entry = { 0 };
	struct spec_mount *mount = &entry.mount;
	TRY(decode_object(at, mount_fields, &entry));
	if (spec_mount_apply_options(at->arena, entry.options, mount, at->err) < 0)
		return decode_locate(at);

	/* A relative destination is deprecated, but still sent. */
	mount->destination = path_absolute(at->arena, "/", mount->destination);
	if (mount->remount && !mount->source)
		mount->source = mount->destination;
	if (mount->idmap == MOUNT_IDMAP_NONE && mount->uid_maps.count > 0)
		mount->idmap = MOUNT_IDMAP_TOP;
	TRY(check_mount(at, mount));
	*(struct spec_mount *)out = *mount;
	return 0;
}
