#include "sandbox/rdt_group.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* Far more than any machine has domains for. It also bounds the comparison, which is quadratic. */
#define SCHEMATA_MAX ((size_t)16 * 1024)

/* "L3:0=ff" is the key "l3:0" with the value "ff". */
static struct pairs read_settings(struct arena *arena, const char *schemata)
{
	char *plain = arena_strdup(arena, schemata);
	char *end = plain;
	for (const char *next = schemata; *next; next++)
		if (*next != ' ' && *next != '\t')
			*end++ = (char)tolower((unsigned char)*next);
	*end = '\0';

	struct pairs settings = { 0 };
	for (char *line; (line = strsep(&plain, "\n"));) {
		const char *resource = strsep(&line, ":");
		if (!line && resource[0])
			*LIST_PUSH(arena, settings) = (struct pair){ resource, "" };
		for (char *value; (value = strsep(&line, ";"));) {
			if (!value[0])
				continue;
			const char *key = arena_printf(arena, "%.32s:%s", resource, strsep(&value, "="));
			const char *digits = !value ? "" : starts_with(value, "0x") ? value + 2 : value;
			while (digits[0] == '0' && digits[1])
				digits++;
			*LIST_PUSH(arena, settings) = (struct pair){ key, digits };
		}
	}
	return settings;
}

bool rdt_schemata_match(const char *present, const char *wanted)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct pairs have = read_settings(&arena, present);
	for (struct pairs rest = read_settings(&arena, wanted); rest.count > 0;) {
		const struct pair *setting = rest.items++;
		rest.count--;
		if (pairs_find(rest, setting->key))
			continue; /* a later line overrides it */
		const char *value = pairs_find(have, setting->key);
		if (!value || !streq(value, setting->value))
			return false;
	}
	return true;
}

/* In the order that the specification gives. */
static int wanted_schemata(struct arena *arena, const struct spec_intel_rdt *rdt, const char **out, struct error *err)
{
	struct text text = { .arena = arena };
	if (rdt->l3_cache_schema)
		text_printf(&text, "%s\n", rdt->l3_cache_schema);
	if (rdt->memory_bandwidth_schema)
		text_printf(&text, "%s\n", rdt->memory_bandwidth_schema);
	FOR_EACH(line, rdt->schemata)
		text_printf(&text, "%s\n", *line);
	if (text.size > SCHEMATA_MAX)
		return error_set(err, E2BIG, "the schemata are longer than the limit of %zu bytes", SCHEMATA_MAX);
	*out = text_string(&text);
	return 0;
}

static const char *control_folder(const struct rdt_group *group)
{
	if (!group->rdt->clos_id)
		return group->id;
	return streq(group->rdt->clos_id, "/") ? "." : group->rdt->clos_id;
}

static const char *monitor_folder(struct arena *arena, const struct rdt_group *group)
{
	return arena_printf(arena, "%s/mon_groups/%s", control_folder(group), group->id);
}

/* resctrl gives its reasons in a file. */
static int add_reason(struct arena *arena, const struct rdt_group *group, struct error *err)
{
	struct bytes status;
	struct error ignored;
	if (file_read(arena, group->root_fd, "info/last_cmd_status", 4096, &status, &ignored) < 0 ||
	    starts_with(status.data, "ok"))
		return error_negative(-err->code);
	return error_hint(err, "resctrl says: %.*s", (int)strcspn(status.data, "\n"), status.data);
}

static int write_line(struct arena *arena, const struct rdt_group *group, const char *folder, const char *file,
                      const char *line, struct error *err)
{
	const char *path = arena_printf(arena, "%s/%s", folder, file);
	if (file_set(group->root_fd, path, arena_printf(arena, "%s\n", line), err) == 0)
		return 0;
	(void)error_from_code(err, err->code, "write \"%s\" to %s", line, path);
	return add_reason(arena, group, err);
}

static int make_folder(struct arena *arena, const struct rdt_group *group, const char *path, struct error *err)
{
	if (mkdirat(group->root_fd, path, 0755) == 0)
		return 0;
	(void)error_from_errno(err, "make the group %s", path);
	return add_reason(arena, group, err);
}

static int remove_folder(const struct rdt_group *group, const char *path, struct error *err)
{
	if (unlinkat(group->root_fd, path, AT_REMOVEDIR) < 0 && errno != ENOENT)
		return error_from_errno(err, "remove the group %s", path);
	return 0;
}

/* The folder that is this container's alone, or NULL. A control group takes its monitoring groups with it. */
static const char *own_folder(struct arena *arena, const struct rdt_group *group)
{
	if (!group->rdt->clos_id)
		return group->id;
	return group->rdt->enable_monitoring ? monitor_folder(arena, group) : NULL;
}

int rdt_group_check(const struct rdt_group *group, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = own_folder(&arena, group);
	if (path && faccessat(group->root_fd, path, F_OK, 0) == 0)
		return error_set(err, EEXIST, "resctrl already has a group %s; remove it, or choose another id", path);
	return 0;
}

int rdt_group_update(const struct rdt_group *group, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *wanted;
	TRY(wanted_schemata(&arena, group->rdt, &wanted, err));
	/* Line by line, since one write may not name a domain twice. */
	struct strings lines = text_split(&arena, wanted, "\n");
	FOR_EACH(line, lines)
		TRY(write_line(&arena, group, control_folder(group), "schemata", *line, err));
	return 0;
}

/* A class that exists is shared with others, so it is compared and never changed. */
static int check_class(struct arena *arena, const struct rdt_group *group, const char *wanted, struct error *err)
{
	struct bytes present;
	const char *path = arena_printf(arena, "%s/schemata", control_folder(group));
	TRY(file_read(arena, group->root_fd, path, SCHEMATA_MAX, &present, err));
	if (!rdt_schemata_match(present.data, wanted))
		return error_set(err, EEXIST, "closID \"%s\" exists with other schemata; match them, or leave them out",
		                 group->rdt->clos_id);
	return 0;
}

/* Returns 1 if it made the group, and 0 if it found it. */
static int prepare_control_group(struct arena *arena, const struct rdt_group *group, struct error *err)
{
	const char *wanted;
	TRY(wanted_schemata(arena, group->rdt, &wanted, err));
	const char *folder = control_folder(group);
	if (group->rdt->clos_id && !wanted[0]) {
		if (faccessat(group->root_fd, folder, F_OK, 0) == 0)
			return 0;
		return error_set(err, ENOENT, "closID \"%s\" does not exist; make it, or give its schemata", folder);
	}
	int result = make_folder(arena, group, folder, err);
	if (result == -EEXIST && group->rdt->clos_id)
		return check_class(arena, group, wanted, err);
	return result < 0 ? result : 1;
}

int rdt_group_create(const struct rdt_group *group, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	int made = prepare_control_group(&arena, group, err);
	if (made < 0)
		return made;
	int result = made ? rdt_group_update(group, err) : 0;
	if (result == 0 && group->rdt->enable_monitoring &&
	    make_folder(&arena, group, monitor_folder(&arena, group), err) < 0)
		result = error_wrap(err, "enableMonitoring");
	if (result < 0 && made)
		unlinkat(group->root_fd, control_folder(group), AT_REMOVEDIR);
	return result;
}

int rdt_group_add_process(const struct rdt_group *group, pid_t pid, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *number = arena_printf(&arena, "%d", pid);
	/* A monitoring group takes only tasks that are in its control group. */
	TRY(write_line(&arena, group, control_folder(group), "tasks", number, err));
	if (group->rdt->enable_monitoring)
		TRY(write_line(&arena, group, monitor_folder(&arena, group), "tasks", number, err));
	return 0;
}

int rdt_group_destroy(const struct rdt_group *group, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = own_folder(&arena, group);
	return path ? remove_folder(group, path, err) : 0;
}
