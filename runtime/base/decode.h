/*
 * From a JSON tree to structs, by tables of fields. An error begins with where it is: "mounts[2].options[0]: ...".
 * A null member counts as absent, and what is absent is left as it was, so defaults go in first.
 * After a failure the output is partly filled and must be dropped.
 *
 *     static const struct field limit_fields[] = {
 *             { FIELD("name", struct limit, name), .required = true },
 *             { FIELD("size", struct limit, size) },
 *             { FIELD_READ("uid", struct limit, uid, decode_id) },
 *             { 0 },
 *     };
 *     struct cursor top = { .json = document, .arena = arena, .err = err, .mode = DECODE_STRICT };
 *     TRY(decode_object(&top, limit_fields, &limit));
 */
#pragma once

#include "base/json.h"

/* The most that a list or a map may hold. Only the size of the document bounds a list of strings. */
#define DECODE_ITEMS_MAX 65536

enum decode_mode {
	/* Keys are exact. A repeated one is an error, and so is an unknown one, for which the nearest is suggested. */
	DECODE_STRICT,
	/* As Go reads: keys in any letter case, unknown ones ignored; of repeated ones the last wins, and objects
	 * merge. */
	DECODE_LIKE_GO,
};

/* A value, and where it is in its document. */
struct cursor {
	const struct json *json;
	struct arena *arena;
	struct error *err;
	enum decode_mode mode;
	const struct cursor *parent;
	const char *key; /* in an object. At the top, it may name the document's place in a larger one. */
	size_t index;    /* in an array */
};

typedef int decode_reader(const struct cursor *at, void *out);

/* One key of an object. A table ends with { 0 }. Fields are read in the table's order, not the document's. */
struct field {
	const char *key;
	size_t offset;
	const struct field *fields; /* if given, the value is an object with these fields */
	decode_reader *read;        /* reads the value; with `fields`, it runs after them, to check or complete them */
	size_t item_size;           /* if given, the member is a LIST, and `fields` and `read` are for each item */
	size_t pointee_size; /* if given, the member is a pointer to a struct, which is made if the key is there */
	bool required;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): types and member names */
/* clang-format off */
/* A member whose C type chooses its reader. */
#define FIELD(name, type, member) \
	FIELD_READ(name, type, member, _Generic(((type *)0)->member, \
		bool: decode_bool, \
		const char *: decode_string, \
		uint16_t: decode_u16, \
		uint32_t: decode_u32, \
		uint64_t: decode_u64, \
		int32_t: decode_i32, \
		int64_t: decode_i64, \
		struct optional_bool: decode_optional_bool, \
		struct optional_u64: decode_optional_u64, \
		struct optional_i64: decode_optional_i64, \
		struct strings: decode_strings))
/* clang-format on */
#define FIELD_AT(name, type, member) .key = (name), .offset = offsetof(type, member)
#define FIELD_READ(name, type, member, reader) FIELD_AT(name, type, member), .read = (reader)
/* Follow these two with .fields, .read or both. */
#define FIELD_LIST(name, type, member) FIELD_AT(name, type, member), .item_size = sizeof(*((type *)0)->member.items)
#define FIELD_POINTER(name, type, member) FIELD_AT(name, type, member), .pointee_size = sizeof(*((type *)0)->member)
/* NOLINTEND(bugprone-macro-parentheses) */
/* A row with only a key and .fields or .read works on the whole struct. A row with only a key is skipped. */

MUST_CHECK int decode_object(const struct cursor *at, const struct field *fields, void *out);
/* Replaces the LIST at `list` by one zeroed item for each of the array's, read by `read`. It can be pushed to. */
MUST_CHECK int decode_list(const struct cursor *at, decode_reader *read, void *list, size_t item_size);
/* The same for an object whose keys are data. `read` gets each key once, as at->key, in the document's order. */
MUST_CHECK int decode_map(const struct cursor *at, decode_reader *read, void *list, size_t item_size);
/* Calls `read` with the same `out` for each item of an array. */
MUST_CHECK int decode_each(const struct cursor *at, decode_reader *read, void *out);

/* Each writes the type in its name. */
decode_reader decode_bool, decode_u16, decode_u32, decode_u64, decode_i32, decode_i64;
decode_reader decode_optional_bool, decode_optional_u64, decode_optional_i64;
decode_reader decode_id;      /* uint32_t: a user or a group */
decode_reader decode_string;  /* const char *: NULL if it is empty */
decode_reader decode_text;    /* const char *: "" if it is empty */
decode_reader decode_strings; /* struct strings, each as decode_text reads it */

MUST_CHECK int decode_unsigned(const struct cursor *at, uint64_t max, uint64_t *out);
MUST_CHECK int decode_signed(const struct cursor *at, int64_t min, int64_t max, int64_t *out);
/* As decode_string, of at most `max` bytes. */
MUST_CHECK int decode_bounded(const struct cursor *at, size_t max, const char **out);

/* A word and what it stands for. A table ends with { 0 }. */
struct choice {
	const char *name;
	uint32_t value;
};

/* NULL if there is none. */
const struct choice *choice_find(const struct choice *choices, const char *name);
/* A string that must be one of `choices`, which an error lists. */
MUST_CHECK int decode_choice(const struct cursor *at, const struct choice *choices, uint32_t *out);

/* Each of these returns a negative errno, with the cursor's place before the message. */
#define decode_fail(at, ...) (error_set((at)->err, EINVAL, __VA_ARGS__), decode_locate(at))
/* For an error that another function has set. */
#define decode_locate(at) error_negative(decode_format_place(at))
/* `expected an integer, got "512m"` */
#define decode_mismatch(at, expected) error_negative(decode_format_mismatch(at, expected))

int decode_format_place(const struct cursor *at);
int decode_format_mismatch(const struct cursor *at, const char *expected);
