/* From the options of mount(8) to the terms of the new mount API. */
#include <linux/mount.h>

#include "spec/readers.h"

#define OPTIONS_MAX 1024
/* Long enough for an overlay's list of layers. */
#define OPTION_SIZE_MAX 65536

/* Stands for MOUNT_ATTR_RELATIME, which is 0, while options are gathered. */
#define WANT_RELATIME 0x40000000
#define ATIME_MODES (WANT_RELATIME | MOUNT_ATTR_NOATIME | MOUNT_ATTR_STRICTATIME)

enum effect {
	SETS,
	CLEARS,
	SETS_RECURSIVELY,
	CLEARS_RECURSIVELY,
	BINDS,
	MAPS_IDS,
	REMOUNTS,
	COPIES_UP,
	IS_DATA, /* a flag of the superblock, which fsconfig takes by its name */
	DOES_NOTHING,
};

static const struct mount_option {
	const char *name;
	enum effect effect;
	uint32_t value;
} known_options[] = {
	{ "ro", SETS, MOUNT_ATTR_RDONLY },
	{ "rw", CLEARS, MOUNT_ATTR_RDONLY },
	{ "nosuid", SETS, MOUNT_ATTR_NOSUID },
	{ "suid", CLEARS, MOUNT_ATTR_NOSUID },
	{ "nodev", SETS, MOUNT_ATTR_NODEV },
	{ "dev", CLEARS, MOUNT_ATTR_NODEV },
	{ "noexec", SETS, MOUNT_ATTR_NOEXEC },
	{ "exec", CLEARS, MOUNT_ATTR_NOEXEC },
	{ "nosymfollow", SETS, MOUNT_ATTR_NOSYMFOLLOW },
	{ "symfollow", CLEARS, MOUNT_ATTR_NOSYMFOLLOW },
	{ "nodiratime", SETS, MOUNT_ATTR_NODIRATIME },
	{ "diratime", CLEARS, MOUNT_ATTR_NODIRATIME },
	{ "noatime", SETS, MOUNT_ATTR_NOATIME },
	{ "atime", CLEARS, MOUNT_ATTR_NOATIME },
	{ "relatime", SETS, WANT_RELATIME },
	{ "norelatime", CLEARS, WANT_RELATIME },
	{ "strictatime", SETS, MOUNT_ATTR_STRICTATIME },
	{ "nostrictatime", CLEARS, MOUNT_ATTR_STRICTATIME },

	{ "rro", SETS_RECURSIVELY, MOUNT_ATTR_RDONLY },
	{ "rrw", CLEARS_RECURSIVELY, MOUNT_ATTR_RDONLY },
	{ "rnosuid", SETS_RECURSIVELY, MOUNT_ATTR_NOSUID },
	{ "rsuid", CLEARS_RECURSIVELY, MOUNT_ATTR_NOSUID },
	{ "rnodev", SETS_RECURSIVELY, MOUNT_ATTR_NODEV },
	{ "rdev", CLEARS_RECURSIVELY, MOUNT_ATTR_NODEV },
	{ "rnoexec", SETS_RECURSIVELY, MOUNT_ATTR_NOEXEC },
	{ "rexec", CLEARS_RECURSIVELY, MOUNT_ATTR_NOEXEC },
	{ "rnosymfollow", SETS_RECURSIVELY, MOUNT_ATTR_NOSYMFOLLOW },
	{ "rsymfollow", CLEARS_RECURSIVELY, MOUNT_ATTR_NOSYMFOLLOW },
	{ "rnodiratime", SETS_RECURSIVELY, MOUNT_ATTR_NODIRATIME },
	{ "rdiratime", CLEARS_RECURSIVELY, MOUNT_ATTR_NODIRATIME },
	{ "rnoatime", SETS_RECURSIVELY, MOUNT_ATTR_NOATIME },
	{ "ratime", CLEARS_RECURSIVELY, MOUNT_ATTR_NOATIME },
	{ "rrelatime", SETS_RECURSIVELY, WANT_RELATIME },
	{ "rnorelatime", CLEARS_RECURSIVELY, WANT_RELATIME },
	{ "rstrictatime", SETS_RECURSIVELY, MOUNT_ATTR_STRICTATIME },
	{ "rnostrictatime", CLEARS_RECURSIVELY, MOUNT_ATTR_STRICTATIME },

	{ "bind", BINDS, false },
	{ "rbind", BINDS, true },
	{ "idmap", MAPS_IDS, MOUNT_IDMAP_TOP },
	{ "ridmap", MAPS_IDS, MOUNT_IDMAP_RECURSIVE },
	{ "remount", REMOUNTS, 0 },
	{ "tmpcopyup", COPIES_UP, 0 },

	{ "sync", IS_DATA, 0 },
	{ "async", IS_DATA, 0 },
	{ "dirsync", IS_DATA, 0 },
	{ "lazytime", IS_DATA, 0 },
	{ "nolazytime", IS_DATA, 0 },
	{ "mand", IS_DATA, 0 },
	{ "nomand", IS_DATA, 0 },

	/* The new API has no word for these: it logs to its caller, and a file system decides on i_version itself. */
	{ "defaults", DOES_NOTHING, 0 },
	{ "silent", DOES_NOTHING, 0 },
	{ "loud", DOES_NOTHING, 0 },
	{ "iversion", DOES_NOTHING, 0 },
	{ "noiversion", DOES_NOTHING, 0 },
};

const struct choice spec_propagations[] = {
	{ "private", MS_PRIVATE },
	{ "rprivate", MS_PRIVATE | MS_REC },
	{ "shared", MS_SHARED },
	{ "rshared", MS_SHARED | MS_REC },
	{ "slave", MS_SLAVE },
	{ "rslave", MS_SLAVE | MS_REC },
	{ "unbindable", MS_UNBINDABLE },
	{ "runbindable", MS_UNBINDABLE | MS_REC },
	{ 0 },
};

struct strings spec_mount_option_names(struct arena *arena)
{
	struct strings names = { 0 };
	FOR_EACH_IN_TABLE(option, known_options)
		*LIST_PUSH(arena, names) = option->name;
	for (const struct choice *propagation = spec_propagations; propagation->name; propagation++)
		*LIST_PUSH(arena, names) = propagation->name;
	return names;
}

static void change(struct mount_attributes *attributes, bool set, uint64_t bit)
{
	attributes->set = set ? attributes->set | bit : attributes->set & ~bit;
	attributes->clear = set ? attributes->clear & ~bit : attributes->clear | bit;
}

static void apply_option(struct arena *arena, const char *name, struct spec_mount *mount)
{
	const struct choice *propagation = choice_find(spec_propagations, name);
	if (propagation) {
		*LIST_PUSH(arena, mount->propagation) = propagation->value;
		return;
	}
	struct mount_option option = { name, IS_DATA, 0 };
	FOR_EACH_IN_TABLE(known, known_options)
		if (streq(known->name, name))
			option = *known;

	switch (option.effect) {
	case SETS:
	case CLEARS:
		mount->names_flags = true;
		change(&mount->attributes, option.effect == SETS, option.value);
		break;
	case SETS_RECURSIVELY:
	case CLEARS_RECURSIVELY:
		change(&mount->recursive_attributes, option.effect == SETS_RECURSIVELY, option.value);
		break;
	case BINDS:
		mount->bind = true;
		mount->recursive = mount->recursive || option.value;
		break;
	case MAPS_IDS:
		mount->idmap = (enum mount_idmap)option.value;
		break;
	case REMOUNTS:
		mount->remount = true;
		break;
	case COPIES_UP:
		mount->copy_up = true;
		break;
	case IS_DATA:
		*LIST_PUSH(arena, mount->data) = name;
		break;
	case DOES_NOTHING:
		break;
	}
}

/* Of several modes, mount(2) prefers strictatime, then noatime. Relatime is what remains. */
static void choose_atime_mode(struct mount_attributes *attributes)
{
	uint64_t mode = attributes->set & MOUNT_ATTR_STRICTATIME ? MOUNT_ATTR_STRICTATIME
	                                                         : attributes->set & MOUNT_ATTR_NOATIME;
	attributes->set = (attributes->set & ~(uint64_t)ATIME_MODES) | mode;
	attributes->clear = (attributes->clear & ~(uint64_t)ATIME_MODES) | MOUNT_ATTR__ATIME;
}

static void settle_atime(struct spec_mount *mount)
{
	/* As in mount(2), to ask for any atime flag replaces them all, and to deny one does nothing by itself. */
	struct mount_attributes *top = &mount->attributes;
	if (top->set & (ATIME_MODES | MOUNT_ATTR_NODIRATIME)) {
		choose_atime_mode(top);
		top->clear |= MOUNT_ATTR_NODIRATIME & ~top->set;
	} else {
		top->clear &= ~(uint64_t)(ATIME_MODES | MOUNT_ATTR_NODIRATIME);
	}

	struct mount_attributes *tree = &mount->recursive_attributes;
	if ((tree->set | tree->clear) & ATIME_MODES)
		choose_atime_mode(tree);
}

/* Splits at commas, but not within quotes: an SELinux context holds commas of its own. */
static int split_option(struct arena *arena, const char *option, struct strings *pieces, struct error *err)
{
	if (strlen(option) > OPTION_SIZE_MAX)
		return error_set(err, EINVAL, "is longer than the limit of %d bytes", OPTION_SIZE_MAX);
	while (*option) {
		bool quoted = false;
		size_t size = 0;
		for (; option[size] && (quoted || option[size] != ','); size++)
			quoted ^= option[size] == '"';
		if (quoted)
			return error_set(err, EINVAL, "a quote is not closed in %.64s", option);
		if (size > 0 && pieces->count == OPTIONS_MAX)
			return error_set(err, EINVAL, "a mount takes at most %d options", OPTIONS_MAX);
		if (size > 0)
			*LIST_PUSH(arena, *pieces) = arena_copy(arena, option, size);
		option += size + (option[size] == ',');
	}
	return 0;
}

int spec_mount_apply_options(struct arena *arena, struct strings options, struct spec_mount *mount, struct error *err)
{
	struct strings pieces = { 0 };
	FOR_EACH(option, options)
		if (split_option(arena, *option, &pieces, err) < 0)
			return error_wrap(err, "options[%td]", option - options.items);
	FOR_EACH(piece, pieces)
		apply_option(arena, *piece, mount);
	settle_atime(mount);

	if (mount->bind || (mount->type && streq(mount->type, "bind"))) {
		mount->bind = true;
		mount->type = NULL;
		mount->data = (struct strings){ 0 };
	}
	mount->copy_up = mount->copy_up && mount->type && streq(mount->type, "tmpfs");
	return 0;
}
