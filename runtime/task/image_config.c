#include "task/image_config.h"

#include <fcntl.h>

#include "base/decode.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/in_root.h"
#include "base/number.h"
#include "base/path.h"
#include "task/image_reference.h"

#define ACCOUNTS_MAX ((size_t)4 * 1024 * 1024)
#define GROUPS_MAX 1024

static const struct field process_fields[] = {
	{ FIELD("Env", struct image_config, env) },     { FIELD("Entrypoint", struct image_config, entrypoint) },
	{ FIELD("Cmd", struct image_config, command) }, { FIELD("WorkingDir", struct image_config, working_directory) },
	{ FIELD("User", struct image_config, user) },   { 0 },
};

static const struct field rootfs_fields[] = {
	{ FIELD("diff_ids", struct image_config, diff_ids) },
	{ 0 },
};

static const struct field config_fields[] = {
	{ FIELD("os", struct image_config, os) },
	{ FIELD("architecture", struct image_config, architecture) },
	{ "config", .fields = process_fields },
	{ "rootfs", .fields = rootfs_fields, .required = true },
	{ 0 },
};

int image_config_parse(struct arena *arena, struct bytes text, struct image_config *out, struct error *err)
{
	struct image_config config = { 0 };
	struct cursor top = { .arena = arena, .err = err, .mode = DECODE_LIKE_GO };
	if (json_parse(arena, text, JSON_STRICT, &top.json, err) < 0 || decode_object(&top, config_fields, &config) < 0)
		return error_wrap(err, "config");
	FOR_EACH(digest, config.diff_ids)
		if (!image_digest_is_valid(*digest))
			return error_set(err, EINVAL, "config: rootfs.diff_ids: \"%.80s\" is no SHA-256 digest",
			                 *digest);
	FOR_EACH(variable, config.env)
		if (**variable == '=' || !strchr(*variable, '='))
			return error_set(err, EINVAL, "config: Env: expected NAME=VALUE, got \"%.80s\"", *variable);
	if (config.working_directory)
		config.working_directory = path_absolute(arena, "/", config.working_directory);
	/* This is how a Dockerfile clears the entrypoint of its base. */
	if (config.entrypoint.count == 1 && !*config.entrypoint.items[0])
		config.entrypoint.count = 0;
	*out = config;
	return 0;
}

/* The first four fields of a line of passwd or group. */
struct account {
	const char *name;
	uint32_t id;
	char *fourth; /* a user's group, or a group's members */
};

static bool parse_id(const char *text, uint32_t *out)
{
	struct error ignored;
	return number_parse_id(text, out, &ignored) == 0;
}

/* Takes *rest apart, and passes over lines that are not well formed. */
static bool next_account(char **rest, struct account *out)
{
	for (char *line; (line = strsep(rest, "\n"));) {
		out->name = strsep(&line, ":");
		strsep(&line, ":");
		const char *id = strsep(&line, ":");
		out->fourth = strsep(&line, ":");
		if (id && *out->name && *out->name != '#' && parse_id(id, &out->id))
			return true;
	}
	return false;
}

/* Digits are always a number: an account that is named "1000" cannot make that mean root. */
static int find_account(struct arena *arena, const char *file, const char *text, const char *wanted,
                        struct account *out, struct error *err)
{
	struct account fallback = { 0 };
	bool numeric = wanted[strspn(wanted, "0123456789")] == '\0';
	if (numeric)
		TRY(number_parse_id(wanted, &fallback.id, err));
	struct account account;
	for (char *rest = arena_strdup(arena, text); next_account(&rest, &account);)
		if (numeric ? account.id == fallback.id : streq(account.name, wanted)) {
			*out = account;
			return 0;
		}
	if (!numeric && !streq(wanted, "root"))
		return error_set(err, ESRCH, "the image's %s has no \"%.80s\"", file, wanted);
	*out = fallback;
	return 0;
}

static bool has_member(char *members, const char *name)
{
	for (const char *member; (member = strsep(&members, ","));)
		if (streq(member, name))
			return true;
	return false;
}

int image_user_resolve(struct arena *arena, const char *user, const char *passwd, const char *group,
                       struct image *image, struct error *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	char *group_name = arena_strdup(&scratch, user);
	const char *user_name = strsep(&group_name, ":");

	struct image found = *image;
	struct account account, membership;
	TRY(find_account(&scratch, "/etc/passwd", passwd, *user_name ? user_name : "0", &account, err));
	found.uid = account.id;
	found.gid = 0;
	/* A group that is named is the only one, as the image specification has it. */
	if (group_name && *group_name) {
		TRY(find_account(&scratch, "/etc/group", group, group_name, &membership, err));
		found.gid = membership.id;
	} else if (account.name) {
		if (!account.fourth || !parse_id(account.fourth, &found.gid))
			return error_set(err, EINVAL, "its line in the image's /etc/passwd has no valid group");
		for (char *rest = arena_strdup(&scratch, group); next_account(&rest, &membership);)
			if (has_member(membership.fourth, account.name))
				*LIST_PUSH(arena, found.additional_gids) = membership.id;
		if (found.additional_gids.count > GROUPS_MAX)
			return error_set(err, E2BIG, "it is in more than %d groups", GROUPS_MAX);
	}
	*image = found;
	return 0;
}

static int read_accounts(struct arena *arena, int root_fd, const char *path, struct bytes *out, struct error *err)
{
	AUTO_CLOSE int fd = in_root_open_regular(root_fd, path, err);
	if (fd == -ENOENT || fd == -ENOTDIR) {
		*out = (struct bytes){ "", 0 };
		return 0;
	}
	return fd < 0 ? fd : file_read_fd(arena, fd, path, ACCOUNTS_MAX, out, err);
}

int image_user_look_up(struct arena *arena, const char *user, struct image *image, struct error *err)
{
	if (!user)
		return 0;
	AUTO_CLOSE int root_fd = open(image->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root_fd < 0)
		return error_from_errno(err, "open %s", image->root);
	AUTO_ARENA struct arena scratch = { 0 };
	struct bytes passwd, group;
	if (read_accounts(&scratch, root_fd, "/etc/passwd", &passwd, err) < 0 ||
	    read_accounts(&scratch, root_fd, "/etc/group", &group, err) < 0 ||
	    image_user_resolve(arena, user, passwd.data, group.data, image, err) < 0)
		return error_wrap(err, "User \"%.80s\"", user);
	return 0;
}
