#include "spec/readers.h"

#include <limits.h>

/* The kernel's limit on the lines of a uid_map. */
#define ID_MAPS_MAX 340

int spec_open_document(struct arena *arena, struct bytes text, struct cursor *top, struct error *err)
{
	const struct json *document;
	TRY(json_parse(arena, text, JSON_STRICT, &document, err));
	*top = (struct cursor){ .json = document, .arena = arena, .err = err, .mode = DECODE_LIKE_GO };
	return 0;
}

int spec_read_name(const struct cursor *at, void *out)
{
	return decode_bounded(at, SPEC_NAME_MAX, out);
}

int spec_read_path(const struct cursor *at, void *out)
{
	return decode_bounded(at, PATH_MAX - 1, out);
}

int spec_read_absolute_path(const struct cursor *at, void *out)
{
	const char **path = out;
	TRY(spec_read_path(at, path));
	return *path && **path == '/' ? 0 : decode_mismatch(at, "an absolute path");
}

int spec_read_needed_path(const struct cursor *at, void *out)
{
	const char **path = out;
	TRY(spec_read_path(at, path));
	return *path ? 0 : decode_mismatch(at, "a path");
}

int spec_read_pair(const struct cursor *at, void *out)
{
	struct pair *pair = out;
	pair->key = at->key;
	return decode_text(at, &pair->value);
}

int spec_read_pairs(const struct cursor *at, void *out)
{
	return decode_map(at, spec_read_pair, out, sizeof(struct pair));
}

static int read_id_map(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD_READ("containerID", struct id_map, container_id, decode_id) },
		{ FIELD_READ("hostID", struct id_map, host_id, decode_id) },
		{ FIELD("size", struct id_map, size) },
		{ 0 },
	};
	struct id_map *map = out;
	TRY(decode_object(at, fields, map));
	if (map->size == 0)
		return decode_fail(at, "size must be at least 1");
	if (map->size > UINT32_MAX - map->container_id || map->size > UINT32_MAX - map->host_id)
		return decode_fail(at, "the range runs past the highest id, %u", UINT32_MAX - 1);
	return 0;
}

static bool overlap(uint32_t a, uint32_t a_size, uint32_t b, uint32_t b_size)
{
	return a < b + b_size && b < a + a_size;
}

int spec_read_id_maps(const struct cursor *at, void *out)
{
	struct id_maps *maps = out;
	TRY(decode_list(at, read_id_map, maps, sizeof(*maps->items)));
	if (maps->count > ID_MAPS_MAX)
		return decode_fail(at, "holds more than the kernel's limit of %d ranges", ID_MAPS_MAX);
	FOR_EACH(map, *maps)
		for (const struct id_map *earlier = maps->items; earlier < map; earlier++)
			if (overlap(map->container_id, map->size, earlier->container_id, earlier->size) ||
			    overlap(map->host_id, map->size, earlier->host_id, earlier->size))
				return decode_fail(at, "ranges %td and %td overlap", earlier - maps->items,
				                   map - maps->items);
	return 0;
}

struct flag_set {
	const struct choice *choices;
	uint32_t bits;
};

static int read_flag(const struct cursor *at, void *out)
{
	struct flag_set *set = out;
	uint32_t flag;
	TRY(decode_choice(at, set->choices, &flag));
	set->bits |= flag;
	return 0;
}

int spec_read_flags(const struct cursor *at, const struct choice *choices, uint32_t *out)
{
	struct flag_set set = { .choices = choices };
	TRY(decode_each(at, read_flag, &set));
	*out |= set.bits;
	return 0;
}
