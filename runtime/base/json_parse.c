#include "base/json.h"

#include <ctype.h>
#include <yajl/yajl_parse.h>

#include "base/file.h"

#define ESCAPE_SIZE (sizeof("\\u0000") - 1)

struct builder {
	struct arena *arena;
	struct json *root;
	struct json *open[JSON_DEPTH_MAX]; /* each is the last child of the one before, so none of them moves */
	size_t depth;
	const char *key;
	struct error refusal; /* why a callback stopped the parser */
};

static struct json *add(struct builder *builder, enum json_type type)
{
	struct json *value = builder->root;
	if (builder->depth > 0)
		value = LIST_PUSH(builder->arena, builder->open[builder->depth - 1]->children);
	value->type = type;
	value->key = builder->key;
	builder->key = NULL;
	return value;
}

static const char *copy_string(struct builder *builder, const unsigned char *text, size_t size)
{
	if (!memchr(text, '\0', size))
		return arena_copy(builder->arena, text, size);
	if (builder->key)
		error_set(&builder->refusal, EINVAL, "%.64s: a string may not contain a NUL", builder->key);
	else
		error_set(&builder->refusal, EINVAL, "a string may not contain a NUL");
	return NULL;
}

static int on_null(void *context)
{
	add(context, JSON_NULL);
	return true;
}

static int on_boolean(void *context, int value)
{
	add(context, JSON_BOOL)->boolean = value;
	return true;
}

static int on_number(void *context, const char *text, size_t size)
{
	struct builder *builder = context;
	add(builder, JSON_NUMBER)->text = arena_copy(builder->arena, text, size);
	return true;
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
	const char *copy = copy_string(context, text, size);
	add(context, JSON_STRING)->text = copy;
	return copy != NULL;
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
	struct builder *builder = context;
	builder->key = copy_string(builder, text, size);
	return builder->key != NULL;
}

static int begin(struct builder *builder, enum json_type type)
{
	if (builder->depth == JSON_DEPTH_MAX) {
		error_set(&builder->refusal, EINVAL, "nested deeper than the limit of %d", JSON_DEPTH_MAX);
		return false;
	}
	struct json *container = add(builder, type);
	builder->open[builder->depth++] = container;
	return true;
}

static int on_object(void *context)
{
	return begin(context, JSON_OBJECT);
}

static int on_array(void *context)
{
	return begin(context, JSON_ARRAY);
}

static int on_end(void *context)
{
	((struct builder *)context)->depth--;
	return true;
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_end,
	.yajl_start_array = on_array,
	.yajl_end_array = on_end,
};

/* Puts the line and column of the last byte of `before` in front of the message. */
static int add_position(struct bytes before, struct error *err)
{
	size_t line = 1;
	size_t column = 0;
	for (size_t i = 0; i < before.size; i++) {
		line += before.data[i] == '\n';
		column = before.data[i] == '\n' ? 0 : column + 1;
	}
	return error_wrap(err, "line %zu, column %zu", line, column > 0 ? column : 1);
}

static int describe_failure(yajl_handle parser, const struct builder *builder, struct bytes before, struct error *err)
{
	if (builder->refusal.code != 0) {
		*err = builder->refusal;
	} else {
		unsigned char *message = yajl_get_error(parser, false, NULL, 0);
		/* "parse error: premature EOF\n" */
		const char *cause = message ? strchr((const char *)message, ':') : NULL;
		cause = cause ? cause + 1 : " syntax error";
		error_set(err, EINVAL, "invalid JSON:%.*s", (int)strcspn(cause, "\n"), cause);
		yajl_free_error(parser, message);
	}
	return add_position(before, err);
}

/* Whether the escape at `at` is \uDXXX, with one of `digits` after the D. */
static bool is_surrogate(struct bytes input, size_t at, const char *digits)
{
	const char *escape = input.data + at;
	return input.size - at >= ESCAPE_SIZE && escape[0] == '\\' && escape[1] == 'u' &&
	       tolower((unsigned char)escape[2]) == 'd' && escape[3] && strchr(digits, escape[3]);
}

/* yajl turns half a pair into "?", or fuses it with the next escape, and so reads what no other parser does. */
static int refuse_lone_surrogates(struct bytes input, struct error *err)
{
	for (size_t at = 0; at < input.size; at += 2) {
		const char *escape = memchr(input.data + at, '\\', input.size - at);
		if (!escape)
			break;
		at = (size_t)(escape - input.data);
		if (is_surrogate(input, at, "89abAB") && is_surrogate(input, at + ESCAPE_SIZE, "cdefCDEF")) {
			at += ESCAPE_SIZE;
		} else if (is_surrogate(input, at, "89abcdefABCDEF")) {
			error_set(err, EINVAL, "invalid JSON: %.4s.. is half of a surrogate pair", escape);
			return add_position((struct bytes){ input.data, at + 1 }, err);
		}
	}
	return 0;
}

/* A line end goes first: without it, yajl overlooks a string that begins after the document and is never closed. */
static bool finish(yajl_handle parser)
{
	return yajl_parse(parser, (const unsigned char *)"\n", 1) == yajl_status_ok &&
	       yajl_complete_parse(parser) == yajl_status_ok;
}

static bool begins_with(struct bytes input, const char *mark)
{
	return input.size >= strlen(mark) && memcmp(input.data, mark, strlen(mark)) == 0;
}

int json_parse(struct arena *arena, struct bytes input, enum json_syntax syntax, const struct json **out,
               struct error *err)
{
	if (input.size > INPUT_FILE_MAX)
		return error_set(err, EFBIG, "larger than the limit of %zu MiB", INPUT_FILE_MAX >> 20);
	if (begins_with(input, "\xff\xfe") || begins_with(input, "\xfe\xff"))
		return error_set(err, EINVAL, "the text is UTF-16; save it as UTF-8");
	if (begins_with(input, "\xef\xbb\xbf"))
		input = (struct bytes){ input.data + 3, input.size - 3 };
	TRY(refuse_lone_surrogates(input, err));

	struct builder builder = { .arena = arena, .root = ARENA_NEW(arena, struct json) };
	yajl_handle parser = yajl_alloc(&callbacks, NULL, &builder);
	yajl_config(parser, yajl_allow_comments, syntax == JSON_WITH_COMMENTS);

	int result = 0;
	if (yajl_parse(parser, (const unsigned char *)input.data, input.size) != yajl_status_ok) {
		size_t consumed = yajl_get_bytes_consumed(parser);
		input.size = consumed < input.size ? consumed : input.size;
		result = describe_failure(parser, &builder, input, err);
	} else if (!finish(parser)) {
		result = describe_failure(parser, &builder, input, err);
	}
	yajl_free(parser);
	if (result == 0)
		*out = builder.root;
	return result;
}

const struct json *json_member(const struct json *object, const char *key)
{
	const struct json *found = NULL;
	if (object && object->type == JSON_OBJECT)
		FOR_EACH(member, object->children)
			if (streq(member->key, key))
				found = member;
	return found;
}
