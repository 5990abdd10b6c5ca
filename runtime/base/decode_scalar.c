/* The readers of base/decode.h for single values. */
#include "base/decode.h"

#include "base/number.h"

int decode_bool(const struct cursor *at, void *out)
{
	if (at->json->type != JSON_BOOL)
		return decode_mismatch(at, "true or false");
	*(bool *)out = at->json->boolean;
	return 0;
}

int decode_unsigned(const struct cursor *at, uint64_t max, uint64_t *out)
{
	if (at->json->type != JSON_NUMBER)
		return decode_mismatch(at, "an integer");
	return number_parse_u64(at->json->text, max, out, at->err) < 0 ? decode_locate(at) : 0;
}

int decode_signed(const struct cursor *at, int64_t min, int64_t max, int64_t *out)
{
	if (at->json->type != JSON_NUMBER)
		return decode_mismatch(at, "an integer");
	return number_parse_i64(at->json->text, min, max, out, at->err) < 0 ? decode_locate(at) : 0;
}

int decode_id(const struct cursor *at, void *out)
{
	if (at->json->type != JSON_NUMBER)
		return decode_mismatch(at, "an integer");
	return number_parse_id(at->json->text, out, at->err) < 0 ? decode_locate(at) : 0;
}

int decode_u16(const struct cursor *at, void *out)
{
	uint64_t value;
	TRY(decode_unsigned(at, UINT16_MAX, &value));
	*(uint16_t *)out = (uint16_t)value;
	return 0;
}

int decode_u32(const struct cursor *at, void *out)
{
	uint64_t value;
	TRY(decode_unsigned(at, UINT32_MAX, &value));
	*(uint32_t *)out = (uint32_t)value;
	return 0;
}

int decode_u64(const struct cursor *at, void *out)
{
	return decode_unsigned(at, UINT64_MAX, out);
}

int decode_i32(const struct cursor *at, void *out)
{
	int64_t value;
	TRY(decode_signed(at, INT32_MIN, INT32_MAX, &value));
	*(int32_t *)out = (int32_t)value;
	return 0;
}

int decode_i64(const struct cursor *at, void *out)
{
	return decode_signed(at, INT64_MIN, INT64_MAX, out);
}

int decode_optional_bool(const struct cursor *at, void *out)
{
	struct optional_bool *optional = out;
	TRY(decode_bool(at, &optional->value));
	optional->set = true;
	return 0;
}

int decode_optional_u64(const struct cursor *at, void *out)
{
	struct optional_u64 *optional = out;
	TRY(decode_u64(at, &optional->value));
	optional->set = true;
	return 0;
}

int decode_optional_i64(const struct cursor *at, void *out)
{
	struct optional_i64 *optional = out;
	TRY(decode_i64(at, &optional->value));
	optional->set = true;
	return 0;
}

int decode_text(const struct cursor *at, void *out)
{
	/* Only an item of a list or a map can be null here, and Go reads that as an empty string. */
	if (at->json->type == JSON_NULL && at->mode == DECODE_LIKE_GO)
		*(const char **)out = "";
	else if (at->json->type == JSON_STRING)
		*(const char **)out = at->json->text;
	else
		return decode_mismatch(at, "a string");
	return 0;
}

int decode_bounded(const struct cursor *at, size_t max, const char **out)
{
	const char *text;
	TRY(decode_text(at, &text));
	if (strlen(text) > max)
		return decode_fail(at, "is longer than the limit of %zu bytes", max);
	*out = *text ? text : NULL;
	return 0;
}

int decode_string(const struct cursor *at, void *out)
{
	return decode_bounded(at, SIZE_MAX, out);
}

int decode_strings(const struct cursor *at, void *out)
{
	return decode_list(at, decode_text, out, sizeof(const char *));
}

const struct choice *choice_find(const struct choice *choices, const char *name)
{
	for (const struct choice *choice = choices; choice->name; choice++)
		if (streq(choice->name, name))
			return choice;
	return NULL;
}

int decode_choice(const struct cursor *at, const struct choice *choices, uint32_t *out)
{
	const struct choice *found = at->json->type == JSON_STRING ? choice_find(choices, at->json->text) : NULL;
	if (found) {
		*out = found->value;
		return 0;
	}
	struct text expected = { .arena = at->arena };
	for (const struct choice *choice = choices; choice->name; choice++)
		text_printf(&expected, "%s%s", choice == choices ? "" : choice[1].name ? ", " : " or ", choice->name);
	return decode_mismatch(at, text_string(&expected));
}
