#include "policy_support.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"

int fixture_setup(void **state)
{
	struct fixture *f = calloc(1, sizeof(*f));
	if (!f)
		return -1;
	uint64_t known = (UINT64_C(1) << 41) - 1;
	f->host = (struct host){
		.capabilities = known, .bounding = known, .kernel_major = 6, .kernel_minor = 6, .landlock_abi = 3
	};
	f->folder = scratch_make(&f->arena);
	*state = f;
	return 0;
}

int fixture_teardown(void **state)
{
	struct fixture *f = *state;
	scratch_remove(f->folder);
	arena_free(&f->arena);
	free(f);
	return 0;
}

struct bytes quoted(struct fixture *f, const char *text)
{
	char *copy = arena_strdup(&f->arena, text);
	for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
		*quote = '"';
	return (struct bytes){ copy, strlen(copy) };
}

static void expect_success(const struct fixture *f, int result)
{
	if (result < 0)
		fail_msg("%s", f->err.message);
}

const char *put_file(struct fixture *f, const char *name, const char *text)
{
	const char *path = arena_printf(&f->arena, "%s/%s", f->folder, name);
	expect_success(f, file_make_directories(AT_FDCWD, path_parent(&f->arena, path), 0700, &f->err));
	expect_success(f, file_replace(AT_FDCWD, path, quoted(f, text), 0600, &f->err));
	return path;
}

const struct profile *profile_of(struct fixture *f, const char *text)
{
	struct profile *profile = ARENA_NEW(&f->arena, struct profile);
	if (!profile_is_name(text))
		text = put_file(f, "own.json", arena_printf(&f->arena, "{'version': 1, 'name': 'own', %s}", text));
	expect_success(f, profile_load(&f->arena, text, (struct strings){ 0 }, profile, &f->err));
	return profile;
}

const struct spec *spec_of(struct fixture *f, const char *members)
{
	/* Objects that a config repeats are merged. */
	const char *text = arena_printf(
		&f->arena,
		"{'ociVersion': '1.3.0', 'root': {'path': 'rootfs'}, 'process': {'args': ['sh'], 'cwd': '/'}, 'linux': "
		"{'namespaces': [{'type': 'pid'}, {'type': 'network'}, {'type': 'ipc'}, {'type': 'uts'}, "
		"{'type': 'mount'}]}%s%s}",
		members[0] ? "," : "", members);
	struct spec *spec = NULL;
	expect_success(f, spec_parse(&f->arena, quoted(f, text), "/bundle", &spec, &f->err));
	return spec;
}

static int make(struct fixture *f, const char *text, const char *members, struct plan **out)
{
	struct profile *profile = ARENA_NEW(&f->arena, struct profile);
	*profile = *profile_of(f, text);
	profile->overlay.directory = "/overlays";
	return plan_make(&f->arena, "box", spec_of(f, members), profile, &f->host, out, &f->err);
}

const struct plan *plan_of(struct fixture *f, const char *profile, const char *members)
{
	struct plan *plan = NULL;
	expect_success(f, make(f, profile, members, &plan));
	return plan;
}

const char *refusal_of(struct fixture *f, const char *profile, const char *members)
{
	struct plan *plan;
	if (make(f, profile, members, &plan) == 0)
		fail_msg("%s accepted %s", profile, members);
	return f->err.message;
}

const char *joined(struct fixture *f, struct strings list)
{
	return text_join(&f->arena, list, " ");
}
