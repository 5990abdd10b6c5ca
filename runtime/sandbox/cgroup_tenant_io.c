/* A tenant's budget of disk I/O: from paths to disks, and from rates to the lines of the kernel's files. */
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "sandbox/cgroup_files.h"
#include "sandbox/cgroup_tenant.h"

#define V2_UNLIMITED "rbps=max wbps=max riops=max wiops=max"

/* In the order in which io.max shows them. v1 has no file that would hold writes. */
static const struct throttle {
	const char *v2_key;
	const char *v1_file;
} throttles[THROTTLE_KINDS] = {
	[THROTTLE_READ_BPS] = { "rbps", "blkio.throttle.read_bps_device" },
	[THROTTLE_WRITE_BPS] = { "wbps", NULL },
	[THROTTLE_READ_IOPS] = { "riops", "blkio.throttle.read_iops_device" },
	[THROTTLE_WRITE_IOPS] = { "wiops", NULL },
};

/* "MAJOR:MINOR" of a whole disk, since the kernel throttles no partition. */
static int find_disk(struct arena *arena, const char *path, const char **out, struct error *err)
{
	struct stat status;
	if (stat(path, &status) < 0)
		return error_from_errno(err, "%s", path);
	dev_t device = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
	if (major(device) == 0)
		return error_set(err, ENOTBLK, "%s is on no single disk; name the disk's device, which lsblk shows",
		                 path);
	const char *number = arena_printf(arena, "%u:%u", major(device), minor(device));
	const char *folder = arena_printf(arena, "/sys/dev/block/%s", number);
	*out = *cgroup_peek(arena, folder, "partition") ? cgroup_peek(arena, folder, "../dev") : number;
	return 0;
}

static bool names_same_disk(const char *a, const char *b)
{
	size_t size = strcspn(a, " ");
	return strcspn(b, " ") == size && strncmp(a, b, size) == 0;
}

struct strings cgroup_tenant_io_changes(struct arena *arena, struct strings current, struct strings wanted,
                                        const char *unlimited)
{
	struct strings lines = { 0 };
	/* Each write begins a new period, so what is right already is left alone. */
	FOR_EACH(line, wanted)
		if (!strings_contain(current, *line))
			*LIST_PUSH(arena, lines) = *line;
	FOR_EACH(old, current) {
		bool kept = false;
		FOR_EACH(line, wanted)
			kept |= names_same_disk(*old, *line);
		if (!kept)
			*LIST_PUSH(arena, lines) =
				arena_printf(arena, "%.*s %s", (int)strcspn(*old, " "), *old, unlimited);
	}
	return lines;
}

static int hold_file(struct arena *arena, const char *folder, const char *file, struct strings wanted,
                     const char *unlimited, struct error *err)
{
	struct strings current = text_split(arena, cgroup_peek(arena, folder, file), "\n");
	struct strings lines = cgroup_tenant_io_changes(arena, current, wanted, unlimited);
	FOR_EACH(line, lines)
		if (cgroup_set(folder, file, *line, err) < 0)
			return error_hint(err, "it takes a disk that is attached, and CONFIG_BLK_DEV_THROTTLING");
	return 0;
}

static int hold_v2(struct arena *arena, const char *folder, const struct tenant *tenant, struct strings disks,
                   struct error *err)
{
	struct strings wanted = { 0 };
	for (size_t i = 0; i < disks.count; i++) {
		struct text line = { .arena = arena };
		text_add(&line, disks.items[i]);
		for (size_t kind = 0; kind < THROTTLE_KINDS; kind++) {
			uint64_t rate = tenant->io.items[i].rates[kind];
			text_printf(&line, " %s=%s", throttles[kind].v2_key,
			            rate ? arena_printf(arena, "%" PRIu64, rate) : "max");
		}
		*LIST_PUSH(arena, wanted) = text_string(&line);
	}
	return hold_file(arena, folder, "io.max", wanted, V2_UNLIMITED, err);
}

static int hold_v1(struct arena *arena, const char *folder, const struct tenant *tenant, struct strings disks,
                   struct error *err)
{
	for (size_t kind = 0; kind < THROTTLE_KINDS; kind++) {
		struct strings wanted = { 0 };
		for (size_t i = 0; i < disks.count; i++)
			if (tenant->io.items[i].rates[kind] > 0)
				*LIST_PUSH(arena, wanted) = arena_printf(arena, "%s %" PRIu64, disks.items[i],
				                                         tenant->io.items[i].rates[kind]);
		if (throttles[kind].v1_file)
			TRY(hold_file(arena, folder, throttles[kind].v1_file, wanted, "0", err));
		else if (wanted.count > 0)
			return error_set(
				err, ENOTSUP,
				"cgroup v1 cannot hold writes to a budget, since it does not see buffered ones; "
				"boot with cgroup v2, or remove write and write_iops");
	}
	return 0;
}

int cgroup_tenant_hold_io(struct arena *arena, const char *folder, bool unified, const struct tenant *tenant,
                          struct error *err)
{
	struct strings disks = { 0 };
	FOR_EACH(entry, tenant->io) {
		const char *disk = NULL;
		TRY(find_disk(arena, entry->path, &disk, err));
		if (strings_contain(disks, disk))
			return error_set(err, EINVAL, "%s is on disk %s, as an earlier entry is; merge the two",
			                 entry->path, disk);
		*LIST_PUSH(arena, disks) = disk;
	}
	return (unified ? hold_v2 : hold_v1)(arena, folder, tenant, disks, err);
}
