/* Lists and paths in a profile: how each is read, written and compared. */
#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "base/path.h"
#include "policy/profile_keys.h"
#include "spec/spec.h"

#define ALL "all"
/* Lists are searched for each item of a request, so they are kept short. */
#define LIST_SIZE_MAX 1024
#define WORD_SIZE_MAX 64
#define DEVICE_MAJOR_MAX 4095
#define DEVICE_MINOR_MAX 1048575

static bool is_all(const struct cursor *at)
{
	return at->json->type == JSON_STRING && streq(at->json->text, ALL);
}

static int read_names(const struct cursor *at, decode_reader *read, struct strings *out)
{
	if (at->json->type == JSON_ARRAY && at->json->children.count > LIST_SIZE_MAX)
		return decode_fail(at, "holds more than the limit of %d entries", LIST_SIZE_MAX);
	return decode_list(at, read, out, sizeof(*out->items));
}

static bool is_subset(struct strings part, struct strings whole)
{
	FOR_EACH(name, part)
		if (!strings_contain(whole, *name))
			return false;
	return true;
}

static int read_word(const struct cursor *at, const char *alphabet, const char *expected, const char **out)
{
	size_t size = at->json->type == JSON_STRING ? strspn(at->json->text, alphabet) : 0;
	if (size == 0 || size > WORD_SIZE_MAX || at->json->text[size] != '\0')
		return decode_mismatch(at, expected);
	*out = at->json->text;
	return 0;
}

static int read_call(const struct cursor *at, void *out)
{
	return read_word(at, "abcdefghijklmnopqrstuvwxyz0123456789_", "the name of a system call", out);
}

static int read_calls(const struct cursor *at, void *out)
{
	return read_names(at, read_call, out);
}

static void write_names(struct json_writer *writer, const char *key, const struct value_kind *kind, const void *value)
{
	(void)kind;
	json_put_strings(writer, key, *(const struct strings *)value);
}

static bool allows_no_more(const void *value, const void *base)
{
	return is_subset(*(const struct strings *)value, *(const struct strings *)base);
}

static bool denies_no_less(const void *value, const void *base)
{
	return allows_no_more(base, value);
}

const struct value_kind value_allowed_calls = { read_calls, write_names, allows_no_more, NULL };
const struct value_kind value_denied_calls = { read_calls, write_names, denies_no_less, NULL };

/* "all" is kept as no names, so an empty list, which would allow nothing, must not get in. */
static int read_only_calls(const struct cursor *at, void *out)
{
	*(struct strings *)out = (struct strings){ 0 };
	if (is_all(at))
		return 0;
	if (at->json->type != JSON_ARRAY || at->json->children.count == 0)
		return decode_mismatch(at, "an array of at least one call, or \"" ALL "\"");
	return read_calls(at, out);
}

static void write_only_calls(struct json_writer *writer, const char *key, const struct value_kind *kind,
                             const void *value)
{
	if (((const struct strings *)value)->count == 0)
		json_put_string(writer, key, ALL);
	else
		write_names(writer, key, kind, value);
}

static bool keeps_no_more(const void *value, const void *base)
{
	return ((const struct strings *)base)->count == 0 ||
	       (((const struct strings *)value)->count > 0 && allows_no_more(value, base));
}

const struct value_kind value_only_calls = { read_only_calls, write_only_calls, keeps_no_more, NULL };

static int read_pattern(const struct cursor *at, void *out)
{
	if (at->json->type != JSON_STRING || at->json->text[0] == '\0' || strlen(at->json->text) >= PATH_MAX)
		return decode_mismatch(at, "a pattern such as \"*.pem\"");
	*(const char **)out = at->json->text;
	return 0;
}

static int read_patterns(const struct cursor *at, void *out)
{
	return read_names(at, read_pattern, out);
}

/* A pattern that begins with "!" is an exception to the others, so one more of those is looser. */
static bool covers_no_less(const void *value, const void *base)
{
	const struct strings *patterns = value;
	const struct strings *base_patterns = base;
	if (base_patterns->count == 0)
		return true;
	FOR_EACH(pattern, *patterns)
		if (**pattern == '!' && !strings_contain(*base_patterns, *pattern))
			return false;
	FOR_EACH(pattern, *base_patterns)
		if (**pattern != '!' && !strings_contain(*patterns, *pattern))
			return false;
	return true;
}

const struct value_kind value_patterns = { read_patterns, write_names, covers_no_less, NULL };

static int add_capability(const struct cursor *at, void *out)
{
	int number = -1;
	if (at->json->type == JSON_STRING) {
		const char *name = at->json->text;
		number = spec_capability_number(
			strncasecmp(name, "CAP_", 4) == 0 ? name : arena_printf(at->arena, "CAP_%.64s", name));
	}
	if (number < 0)
		return decode_mismatch(at, "a capability such as \"NET_RAW\"");
	*(uint64_t *)out |= UINT64_C(1) << number;
	return 0;
}

static int read_capabilities(const struct cursor *at, void *out)
{
	*(uint64_t *)out = is_all(at) ? UINT64_MAX : 0;
	if (is_all(at))
		return 0;
	if (at->json->type != JSON_ARRAY)
		return decode_mismatch(at, "an array or \"" ALL "\"");
	return decode_each(at, add_capability, out);
}

static void write_capabilities(struct json_writer *writer, const char *key, const struct value_kind *kind,
                               const void *value)
{
	(void)kind;
	uint64_t capabilities = *(const uint64_t *)value;
	if (capabilities == UINT64_MAX) {
		json_put_string(writer, key, ALL);
		return;
	}
	json_begin_array(writer, key);
	for (int number = 0; number < 64; number++)
		if (capabilities >> number & 1)
			json_put_string(writer, NULL, spec_capability_name(writer->text.arena, number));
	json_end_array(writer);
}

static bool adds_no_capability(const void *value, const void *base)
{
	return (*(const uint64_t *)value & ~*(const uint64_t *)base) == 0;
}

const struct value_kind value_capabilities = { read_capabilities, write_capabilities, adds_no_capability, NULL };

static int read_namespace(const struct cursor *at, void *out)
{
	struct choice choices[NAMESPACE_KINDS + 1] = { 0 };
	for (uint32_t kind = 0; kind < NAMESPACE_KINDS; kind++)
		choices[kind] = (struct choice){ namespace_info[kind].name, kind };
	uint32_t kind;
	TRY(decode_choice(at, choices, &kind));
	*(const char **)out = namespace_info[kind].name;
	return 0;
}

/* Kept in one spelling, so that devices compare as text. */
static int read_device(const struct cursor *at, void *out)
{
	const char *text = at->json->type == JSON_STRING ? at->json->text : "";
	const char *colon = strchr(text, ':');
	uint64_t major;
	uint64_t minor;
	if ((starts_with(text, "c ") || starts_with(text, "b ")) && colon &&
	    number_parse_u64(arena_copy(at->arena, text + 2, (size_t)(colon - text) - 2), DEVICE_MAJOR_MAX, &major,
	                     at->err) == 0) {
		if (streq(colon, ":*")) {
			*(const char **)out = arena_printf(at->arena, "%c %" PRIu64 ":*", text[0], major);
			return 0;
		}
		if (number_parse_u64(colon + 1, DEVICE_MINOR_MAX, &minor, at->err) == 0) {
			*(const char **)out = arena_printf(at->arena, "%c %" PRIu64 ":%" PRIu64, text[0], major, minor);
			return 0;
		}
	}
	return decode_mismatch(at, "a device such as \"c 10:229\" or \"b 8:*\"");
}

static int read_path(const struct cursor *at, void *out)
{
	if (at->json->type != JSON_STRING || at->json->text[0] != '/' || strlen(at->json->text) >= PATH_MAX)
		return decode_mismatch(at, "an absolute path");
	*(const char **)out = path_clean(at->arena, at->json->text);
	return 0;
}

static int read_filesystem(const struct cursor *at, void *out)
{
	return read_word(at, "abcdefghijklmnopqrstuvwxyz0123456789_.-", "a type of file system", out);
}

static int read_set(const struct cursor *at, decode_reader *read, struct profile_set *set)
{
	*set = (struct profile_set){ .all = is_all(at) };
	if (set->all)
		return 0;
	if (at->json->type != JSON_ARRAY)
		return decode_mismatch(at, "an array or \"" ALL "\"");
	return read_names(at, read, &set->names);
}

static int read_namespaces(const struct cursor *at, void *out)
{
	return read_set(at, read_namespace, out);
}

static int read_devices(const struct cursor *at, void *out)
{
	return read_set(at, read_device, out);
}

static int read_paths(const struct cursor *at, void *out)
{
	return read_set(at, read_path, out);
}

static int read_filesystems(const struct cursor *at, void *out)
{
	return read_set(at, read_filesystem, out);
}

static void write_set(struct json_writer *writer, const char *key, const struct value_kind *kind, const void *value)
{
	(void)kind;
	const struct profile_set *set = value;
	if (set->all)
		json_put_string(writer, key, ALL);
	else
		json_put_strings(writer, key, set->names);
}

static bool permits_no_more(const void *value, const void *base)
{
	const struct profile_set *set = value;
	const struct profile_set *base_set = base;
	return base_set->all || (!set->all && is_subset(set->names, base_set->names));
}

const struct value_kind value_namespaces = { read_namespaces, write_set, permits_no_more, NULL };
const struct value_kind value_devices = { read_devices, write_set, permits_no_more, NULL };
const struct value_kind value_paths = { read_paths, write_set, permits_no_more, NULL };
const struct value_kind value_filesystems = { read_filesystems, write_set, permits_no_more, NULL };

static void write_directory(struct json_writer *writer, const char *key, const struct value_kind *kind,
                            const void *value)
{
	(void)kind;
	const char *directory = *(const char *const *)value;
	if (directory)
		json_put_string(writer, key, directory);
}

/* A profile that names no folder is given the base's. */
static bool names_no_other_directory(const void *value, const void *base)
{
	const char *directory = *(const char *const *)value;
	const char *base_directory = *(const char *const *)base;
	return !directory || (base_directory && streq(directory, base_directory));
}

const struct value_kind value_directory = { read_path, write_directory, names_no_other_directory, NULL };
