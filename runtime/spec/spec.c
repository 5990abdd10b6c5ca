/* The top level of a config. */
#include "spec/spec.h"

#include <limits.h>
#include <stdlib.h>

#include "base/path.h"
#include "spec/readers.h"

#define VERSION_SIZE_MAX 64

const char *const hook_names[HOOK_KINDS] = {
	[HOOK_PRESTART] = "prestart",
	[HOOK_CREATE_RUNTIME] = "createRuntime",
	[HOOK_CREATE_CONTAINER] = "createContainer",
	[HOOK_START_CONTAINER] = "startContainer",
	[HOOK_POSTSTART] = "poststart",
	[HOOK_POSTSTOP] = "poststop",
};

int spec_minor_version(const char *version)
{
	if (!version || !starts_with(version, "1."))
		return -1;
	size_t digits = strspn(version + 2, "0123456789");
	if (digits == 0 || digits > 4 || (version[2 + digits] != '.' && version[2 + digits] != '\0'))
		return -1;
	return (int)strtol(version + 2, NULL, 10);
}

static int read_version(const struct cursor *at, void *out)
{
	const char **version = out;
	TRY(decode_bounded(at, VERSION_SIZE_MAX, version));
	return spec_minor_version(*version) < 0 ? decode_mismatch(at, "a version 1.x, such as " SPEC_VERSION) : 0;
}

static int read_host_name(const struct cursor *at, void *out)
{
	return decode_bounded(at, HOST_NAME_MAX, out);
}

static int read_timeout(const struct cursor *at, void *out)
{
	struct optional_i64 *timeout = out;
	timeout->set = true;
	return decode_signed(at, 1, INT32_MAX, &timeout->value);
}

static const struct field hook_fields[] = {
	{ FIELD_READ("path", struct spec_hook, path, spec_read_absolute_path), .required = true },
	{ FIELD("args", struct spec_hook, args) },
	{ FIELD("env", struct spec_hook, env) },
	{ FIELD_READ("timeout", struct spec_hook, timeout, read_timeout) },
	{ 0 },
};

static int read_hooks(const struct cursor *at, void *out)
{
	struct field fields[HOOK_KINDS + 1] = { 0 };
	for (size_t kind = 0; kind < HOOK_KINDS; kind++)
		fields[kind] = (struct field){
			.key = hook_names[kind],
			.offset = kind * sizeof(struct spec_hooks),
			.fields = hook_fields,
			.item_size = sizeof(struct spec_hook),
		};
	return decode_object(at, fields, out);
}

/* A generator may leave an empty section behind. One that asks for something must not be passed over in silence. */
static int refuse_platform(const struct cursor *at, void *out)
{
	(void)out;
	if (at->json->type != JSON_OBJECT)
		return decode_mismatch(at, "an object");
	FOR_EACH(member, at->json->children)
		if (member->type != JSON_NULL)
			return decode_fail(at, "runberm runs only Linux containers; remove this section");
	return 0;
}

static const struct field root_fields[] = {
	{ FIELD_READ("path", struct spec, root_path, spec_read_needed_path), .required = true },
	{ FIELD("readonly", struct spec, root_readonly) },
	{ 0 },
};

static const struct field config_fields[] = {
	{ FIELD_READ("ociVersion", struct spec, version, read_version), .required = true },
	{ .key = "windows", .read = refuse_platform },
	{ .key = "solaris", .read = refuse_platform },
	{ .key = "freebsd", .read = refuse_platform },
	{ .key = "zos", .read = refuse_platform },
	{ .key = "vm", .read = refuse_platform },
	{ .key = "root", .fields = root_fields, .required = true },
	{ FIELD_POINTER("process", struct spec, process), .read = spec_read_process },
	{ FIELD_READ("hostname", struct spec, hostname, read_host_name) },
	{ FIELD_READ("domainname", struct spec, domainname, read_host_name) },
	{ FIELD_LIST("mounts", struct spec, mounts), .read = spec_read_mount },
	{ FIELD_READ("hooks", struct spec, hooks, read_hooks) },
	{ FIELD_READ("annotations", struct spec, annotations, spec_read_pairs) },
	{ .key = "linux", .read = spec_read_linux },
	{ 0 },
};

int spec_parse(struct arena *arena, struct bytes text, const char *bundle, struct spec **out, struct error *err)
{
	struct cursor top;
	struct spec *spec = ARENA_NEW(arena, struct spec);
	TRY(spec_open_document(arena, text, &top, err));
	TRY(decode_object(&top, config_fields, spec));
	TRY(spec_check(spec, err));

	spec->bundle = arena_strdup(arena, bundle);
	spec->root_path = path_absolute(arena, bundle, spec->root_path);
	FOR_EACH(mount, spec->mounts) {
		if (mount->bind)
			mount->source = path_absolute(arena, bundle, mount->source);
		/* As runc reads it, a destination may also be given as the host sees it. */
		if (!streq(spec->root_path, "/") && !streq(mount->destination, spec->root_path) &&
		    path_within(mount->destination, spec->root_path))
			mount->destination += strlen(spec->root_path);
	}
	spec_date_resources(&spec->resources, spec->version);
	*out = spec;
	return 0;
}
