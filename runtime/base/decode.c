#include "base/decode.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#define FIELDS_MAX 48
#define KEY_SHOWN_MAX 64

/* The layout of every LIST. */
struct any_list {
	char *items;
	size_t count;
};

static void add_place(struct text *text, const struct cursor *at)
{
	if (at->parent)
		add_place(text, at->parent);
	if (at->key)
		text_printf(text, "%s%.*s", text->size > 0 ? "." : "", KEY_SHOWN_MAX, at->key);
	else if (at->parent)
		text_printf(text, "[%zu]", at->index);
}

int decode_format_place(const struct cursor *at)
{
	struct text place = { .arena = at->arena };
	add_place(&place, at);
	return place.size > 0 ? error_wrap(at->err, "%s", place.data) : -at->err->code;
}

int decode_format_mismatch(const struct cursor *at, const char *expected)
{
	static const char *const kinds[] = {
		[JSON_NULL] = "null", [JSON_ARRAY] = "an array", [JSON_OBJECT] = "an object"
	};
	const struct json *json = at->json;
	if (json->type == JSON_STRING)
		return decode_fail(at, "expected %s, got \"%.64s\"", expected, json->text);
	if (json->type == JSON_BOOL)
		return decode_fail(at, "expected %s, got %s", expected, json->boolean ? "true" : "false");
	return decode_fail(at, "expected %s, got %.64s", expected,
	                   json->type == JSON_NUMBER ? json->text : kinds[json->type]);
}

static struct cursor step(const struct cursor *at, const struct json *json, const char *key, size_t index)
{
	return (struct cursor){ json, at->arena, at->err, at->mode, at, key, index };
}

/* Go folds by Unicode's rules, in which the Kelvin sign is a k and the long s is an s. */
static bool same_when_folded(const char *key, const char *name)
{
	for (; *name; name++) {
		int letter = tolower((unsigned char)*name);
		if (tolower((unsigned char)*key) == letter)
			key++;
		else if (letter == 'k' && starts_with(key, "\xe2\x84\xaa"))
			key += 3;
		else if (letter == 's' && starts_with(key, "\xc5\xbf"))
			key += 2;
		else
			return false;
	}
	return *key == '\0';
}

static const struct field *find_field(const struct field *fields, const char *key, enum decode_mode mode)
{
	for (const struct field *field = fields; field->key; field++)
		if (mode == DECODE_STRICT ? streq(key, field->key) : same_when_folded(key, field->key))
			return field;
	return NULL;
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t row[KEY_SHOWN_MAX + 1];
	size_t a_size = strnlen(a, KEY_SHOWN_MAX);
	size_t b_size = strnlen(b, KEY_SHOWN_MAX);
	for (size_t j = 0; j <= b_size; j++)
		row[j] = j;
	for (size_t i = 0; i < a_size; i++) {
		size_t diagonal = row[0]++;
		for (size_t j = 0; j < b_size; j++) {
			size_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
			diagonal = row[j + 1];
			row[j + 1] = smaller(replaced, smaller(row[j], row[j + 1]) + 1);
		}
	}
	return row[b_size];
}

static int refuse_unknown_key(const struct cursor *at, const struct field *fields, const char *key)
{
	const char *nearest = NULL;
	size_t best = strnlen(key, KEY_SHOWN_MAX) / 2 + 2;
	struct strings known = { 0 };
	for (const struct field *field = fields; field->key; field++) {
		size_t distance = edit_distance(key, field->key);
		nearest = distance < best ? field->key : nearest;
		best = smaller(distance, best);
		*LIST_PUSH(at->arena, known) = field->key;
	}
	if (nearest)
		return decode_fail(at, "unknown key \"%.64s\"; did you mean \"%s\"?", key, nearest);
	return decode_fail(at, "unknown key \"%.64s\"; the keys here are %s", key, text_join(at->arena, known, ", "));
}

/* What an object holds for one field. */
struct slot {
	const struct json *value;
	struct json *merged; /* the members of all the objects that were given for it, once there are two */
};

static void fill_slot(struct arena *arena, struct slot *slot, const struct json *value)
{
	if (!slot->value || slot->value->type != JSON_OBJECT || value->type != JSON_OBJECT) {
		*slot = (struct slot){ .value = value };
		return;
	}
	if (!slot->merged) {
		slot->merged = ARENA_NEW(arena, struct json);
		*slot->merged = *slot->value;
		LIST_CLONE(arena, slot->merged->children);
		slot->value = slot->merged;
	}
	FOR_EACH(member, value->children)
		*LIST_PUSH(arena, slot->merged->children) = *member;
}

static int read_one(const struct cursor *at, const struct field *field, void *out)
{
	if (field->fields)
		TRY(decode_object(at, field->fields, out));
	return field->read ? field->read(at, out) : 0;
}

static int check_count(const struct cursor *at, size_t count)
{
	if (count > DECODE_ITEMS_MAX)
		return decode_fail(at, "holds more than the limit of %d entries", DECODE_ITEMS_MAX);
	return 0;
}

static int read_items(const struct cursor *at, const struct field *field, void *out)
{
	if (at->json->type != JSON_ARRAY)
		return decode_mismatch(at, "an array");
	if (field->read != decode_text)
		TRY(check_count(at, at->json->children.count));

	struct any_list list = { 0 };
	FOR_EACH(child, at->json->children) {
		struct cursor item = step(at, child, NULL, list.count);
		list.items = arena_make_room(at->arena, list.items, list.count, field->item_size);
		TRY(read_one(&item, field, list.items + list.count++ * field->item_size));
	}
	memcpy(out, &list, sizeof(list));
	return 0;
}

static int read_field(const struct cursor *at, const struct field *field, void *member)
{
	if (field->item_size > 0)
		return read_items(at, field, member);
	if (field->pointee_size == 0)
		return read_one(at, field, member);
	void *pointee = arena_alloc(at->arena, 1, field->pointee_size);
	memcpy(member, &pointee, sizeof(pointee));
	return read_one(at, field, pointee);
}

int decode_object(const struct cursor *at, const struct field *fields, void *out)
{
	if (at->json->type != JSON_OBJECT)
		return decode_mismatch(at, "an object");

	struct slot slots[FIELDS_MAX] = { 0 };
	FOR_EACH(member, at->json->children) {
		const struct field *field = find_field(fields, member->key, at->mode);
		if (!field && at->mode == DECODE_STRICT)
			return refuse_unknown_key(at, fields, member->key);
		if (!field || member->type == JSON_NULL)
			continue;
		assert(field - fields < FIELDS_MAX);
		if (slots[field - fields].value && at->mode == DECODE_STRICT)
			return decode_fail(at, "the key \"%s\" is given twice", field->key);
		fill_slot(at->arena, &slots[field - fields], member);
	}

	for (const struct field *field = fields; field->key; field++) {
		assert(field - fields < FIELDS_MAX);
		struct cursor member = step(at, slots[field - fields].value, field->key, 0);
		if (member.json)
			TRY(read_field(&member, field, (char *)out + field->offset));
		else if (field->required)
			return decode_fail(&member, "is required");
	}
	return 0;
}

int decode_list(const struct cursor *at, decode_reader *read, void *list, size_t item_size)
{
	return read_items(at, &(struct field){ .read = read, .item_size = item_size }, list);
}

int decode_each(const struct cursor *at, decode_reader *read, void *out)
{
	if (at->json->type != JSON_ARRAY)
		return decode_mismatch(at, "an array");
	TRY(check_count(at, at->json->children.count));
	FOR_EACH(child, at->json->children) {
		struct cursor item = step(at, child, NULL, (size_t)(child - at->json->children.items));
		TRY(read(&item, out));
	}
	return 0;
}

static int by_key_then_position(const void *left, const void *right)
{
	const struct json *a = *(const struct json *const *)left;
	const struct json *b = *(const struct json *const *)right;
	int order = strcmp(a->key, b->key);
	return order != 0 ? order : (a > b) - (a < b);
}

/* For each member, whether a later one has its key. Sorted, not hashed: the document's author chooses the keys. */
static const bool *find_overridden(struct arena *arena, const struct json *object)
{
	size_t count = object->children.count;
	const struct json **sorted = arena_alloc(arena, count, sizeof(*sorted));
	for (size_t i = 0; i < count; i++)
		sorted[i] = &object->children.items[i];
	qsort(sorted, count, sizeof(*sorted), by_key_then_position);

	bool *overridden = arena_alloc(arena, count, sizeof(*overridden));
	for (size_t i = 0; i + 1 < count; i++)
		overridden[sorted[i] - object->children.items] = streq(sorted[i]->key, sorted[i + 1]->key);
	return overridden;
}

int decode_map(const struct cursor *at, decode_reader *read, void *list, size_t item_size)
{
	if (at->json->type != JSON_OBJECT)
		return decode_mismatch(at, "an object");
	TRY(check_count(at, at->json->children.count));

	const bool *overridden = find_overridden(at->arena, at->json);
	struct any_list result = { 0 };
	FOR_EACH(member, at->json->children) {
		if (!*overridden++) {
			struct cursor item = step(at, member, member->key, 0);
			result.items = arena_make_room(at->arena, result.items, result.count, item_size);
			TRY(read(&item, result.items + result.count++ * item_size));
		} else if (at->mode == DECODE_STRICT) {
			return decode_fail(at, "the key \"%.64s\" is given twice", member->key);
		}
	}
	memcpy(list, &result, sizeof(result));
	return 0;
}
