/* What was parsed can be written, and what was written parses and is written the same again. */
#include "fuzz.h"

#include "base/json.h"

/* A NULL result is a refusal. */
static struct bytes rewrite(struct arena *arena, struct bytes text, enum json_syntax syntax, bool indent)
{
	const struct json *document;
	struct error err;
	struct json_writer writer = { .text.arena = arena, .indent = indent };
	if (json_parse(arena, text, syntax, &document, &err) < 0)
		return (struct bytes){ 0 };
	json_put_value(&writer, NULL, document);
	return json_written(&writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes first = rewrite(&arena, (struct bytes){ (const char *)data, size }, JSON_WITH_COMMENTS, true);
	if (!first.data)
		return 0;
	/* The first writing may have replaced invalid UTF-8. From then on nothing changes. */
	struct bytes second = rewrite(&arena, first, JSON_STRICT, false);
	assert(second.data);
	struct bytes third = rewrite(&arena, second, JSON_STRICT, false);
	assert(third.data && streq(second.data, third.data));
	return 0;
}
