#include "spec_support.h"

struct bytes requoted(struct arena *arena, const char *text)
{
	char *copy = arena_strdup(arena, text);
	for (char *letter = copy; *letter; letter++)
		if (*letter == '\'')
			*letter = '"';
	return (struct bytes){ copy, strlen(copy) };
}

static int parse(struct arena *arena, const char *members, struct spec **spec, struct error *err)
{
	const char *text = arena_printf(arena, "{'ociVersion':'1.3.0','root':{'path':'rootfs'},%s}", members);
	return spec_parse(arena, requoted(arena, text), "/bundle", spec, err);
}

struct spec *config_with(struct arena *arena, const char *members)
{
	struct spec *spec = ARENA_NEW(arena, struct spec);
	struct error err;
	if (parse(arena, members, &spec, &err) < 0)
		fail_msg("%.200s: %s", members, err.message);
	return spec;
}

void assert_refusals(const char *before, const char *after, const struct refusal *cases, size_t count)
{
	for (const struct refusal *refusal = cases; refusal < cases + count; refusal++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct spec *spec = NULL;
		struct error err = { 0 };
		if (parse(&arena, arena_printf(&arena, "%s%s%s", before, refusal->input, after), &spec, &err) == 0)
			fail_msg("accepted: %.200s", refusal->input);
		assert_null(spec);
		assert_contains(err.message, refusal->message);
	}
}
