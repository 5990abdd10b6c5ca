#include "policy/config.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "policy/profile_keys.h"

#define SYSTEM_CONFIG "/etc/runberm/config.json"
#define SYSTEM_OVERLAY_DIRECTORY "/var/lib/runberm/overlay"

static int read_profile(const struct cursor *at, void *out)
{
	if (at->json->type != JSON_STRING || at->json->text[0] == '\0')
		return decode_mismatch(at, "a profile's name or file");
	return decode_string(at, out);
}

static int read_requestable(const struct cursor *at, void *out)
{
	if (at->json->type != JSON_STRING || !profile_is_name(at->json->text))
		return decode_mismatch(at, "a profile's name, not its file");
	return decode_string(at, out);
}

const struct field config_fields[] = {
	{ .key = "version", .read = profile_read_version, .required = true },
	{ .key = "$schema" },
	{ FIELD_READ("profile", struct config, profile, read_profile) },
	{ FIELD_LIST("requestable", struct config, requestable), .read = read_requestable },
	{ 0 },
};

int config_parse(struct arena *arena, struct bytes text, struct config *config, struct error *err)
{
	struct cursor top = { .arena = arena, .err = err, .mode = DECODE_STRICT };
	struct config result = *config;
	TRY(json_parse(arena, text, JSON_WITH_COMMENTS, &top.json, err));
	TRY(decode_object(&top, config_fields, &result));
	*config = result;
	return 0;
}

/* `rest` beneath the folder that a variable names. The XDG rules ignore one that is not absolute. */
static const char *beneath_variable(struct arena *arena, const char *variable, const char *rest)
{
	const char *folder = secure_getenv(variable);
	return folder && folder[0] == '/' ? path_absolute(arena, folder, rest) : NULL;
}

static struct strings usual_paths(struct arena *arena, const struct host *host)
{
	struct strings paths = { 0 };
	if (host_is_unprivileged(host)) {
		const char *own = beneath_variable(arena, "XDG_CONFIG_HOME", "runberm/config.json");
		own = own ? own : beneath_variable(arena, "HOME", ".config/runberm/config.json");
		if (own)
			*LIST_PUSH(arena, paths) = own;
	}
	*LIST_PUSH(arena, paths) = SYSTEM_CONFIG;
	return paths;
}

static int read_config(struct arena *arena, const char *path, struct config *config, struct error *err)
{
	struct bytes text;
	TRY(file_read(arena, AT_FDCWD, path, INPUT_FILE_MAX, &text, err));
	if (config_parse(arena, text, config, err) < 0)
		return error_wrap(err, "%s", path);
	config->path = path;
	if (profile_is_file(config->profile) && config->profile[0] != '/')
		config->profile = arena_printf(arena, "%s/%s", path_parent(arena, path), config->profile);
	return 0;
}

int config_load(struct arena *arena, const char *path, const struct host *host, struct config *out, struct error *err)
{
	struct strings paths = path ? (struct strings){ &path, 1 } : usual_paths(arena, host);
	struct config config = { .path = paths.items[0], .profile = "default" };
	FOR_EACH(candidate, paths) {
		*LIST_PUSH(arena, config.folders) = arena_printf(arena, "%s/profiles", path_parent(arena, *candidate));
		int result = read_config(arena, *candidate, &config, err);
		if (result == 0)
			break;
		if (path || (result != -ENOENT && result != -ENOTDIR))
			return result;
	}
	*out = config;
	return 0;
}

const char *config_overlay_directory(struct arena *arena, const struct host *host)
{
	if (!host_is_unprivileged(host))
		return SYSTEM_OVERLAY_DIRECTORY;
	const char *directory = beneath_variable(arena, "XDG_STATE_HOME", "runberm/overlay");
	directory = directory ? directory : beneath_variable(arena, "XDG_DATA_HOME", "runberm/overlay");
	return directory ? directory : beneath_variable(arena, "HOME", ".local/state/runberm/overlay");
}
