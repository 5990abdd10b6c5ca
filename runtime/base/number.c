#include "base/number.h"

#include <inttypes.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD_BITS (8 * sizeof(unsigned long))
#define FRACTION_DIGITS_MAX 6

struct unit {
	const char *names[4]; /* the first is the one that we print */
	uint64_t scale;
};

static const struct unit size_units[] = {
	{ { "TiB", "t", "tb", "ti" }, UINT64_C(1) << 40 },
	{ { "GiB", "g", "gb", "gi" }, UINT64_C(1) << 30 },
	{ { "MiB", "m", "mb", "mi" }, UINT64_C(1) << 20 },
	{ { "KiB", "k", "kb", "ki" }, UINT64_C(1) << 10 },
	{ { "B", "" }, 1 },
	{ { NULL }, 0 },
};

static const struct unit duration_units[] = {
	{ { "d", "day", "days" }, 86400000 },
	{ { "h", "hr", "hour", "hours" }, 3600000 },
	{ { "m", "min", "minute", "minutes" }, 60000 },
	{ { "s", "sec", "second", "seconds" }, 1000 },
	{ { "ms" }, 1 },
	{ { NULL }, 0 },
};

/* Takes at least one digit from *text. False if there is none, or the number overflows. */
static bool take_digits(const char **text, uint64_t *out)
{
	size_t size = strspn(*text, DIGITS);
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, (*text)[i] - '0', &value))
			return false;
	*text += size;
	*out = value;
	return size > 0;
}

int number_parse_u64(const char *text, uint64_t max, uint64_t *out, struct error *err)
{
	const char *rest = text;
	uint64_t value;
	if (!take_digits(&rest, &value) || *rest || value > max)
		return error_set(err, EINVAL, "expected an integer from 0 to %" PRIu64 ", got \"%.64s\"", max, text);
	*out = value;
	return 0;
}

int number_parse_i64(const char *text, int64_t min, int64_t max, int64_t *out, struct error *err)
{
	bool negative = text[0] == '-';
	const char *rest = text + negative;
	uint64_t magnitude;
	int64_t value;
	if (!take_digits(&rest, &magnitude) || *rest || __builtin_mul_overflow(magnitude, negative ? -1 : 1, &value) ||
	    value < min || value > max)
		return error_set(err, EINVAL, "expected an integer from %" PRId64 " to %" PRId64 ", got \"%.64s\"", min,
		                 max, text);
	*out = value;
	return 0;
}

int number_parse_id(const char *text, uint32_t *out, struct error *err)
{
	uint64_t value;
	TRY(number_parse_u64(text, UINT32_MAX - 1, &value, err));
	*out = (uint32_t)value;
	return 0;
}

static uint64_t take_unit(const char **text, const struct unit *units)
{
	const char *word = *text + (**text == ' ' && strspn(*text + 1, LETTERS) > 0);
	size_t size = strspn(word, LETTERS);
	for (const struct unit *unit = units; unit->scale; unit++)
		FOR_EACH_IN_TABLE(name, unit->names)
			if (*name && strlen(*name) == size && strncasecmp(*name, word, size) == 0) {
				*text = word + size;
				return unit->scale;
			}
	return 0;
}

/* Takes a decimal number and its unit. `bare_scale` is for a number that ends the text without one; 0 refuses that. */
static bool take_quantity(const char **text, const struct unit *units, uint64_t bare_scale, uint64_t *out)
{
	uint64_t whole;
	uint64_t fraction = 0;
	uint64_t denominator = 1;
	if (!take_digits(text, &whole))
		return false;
	if (**text == '.') {
		size_t digits = strspn(++*text, DIGITS);
		if (digits > FRACTION_DIGITS_MAX || !take_digits(text, &fraction))
			return false;
		while (digits-- > 0)
			denominator *= 10;
	}
	uint64_t scale = **text ? take_unit(text, units) : bare_scale;
	if (scale == 0 || __builtin_mul_overflow(whole, scale, out) ||
	    __builtin_add_overflow(*out, fraction * scale / denominator, out))
		return false;
	/* Rounding a small amount down to zero could turn a limit into none. */
	return *out <= INT64_MAX && (*out > 0 || fraction == 0);
}

int number_parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	const char *rest = text;
	uint64_t value;
	if (!take_quantity(&rest, size_units, 1, &value) || *rest)
		return error_set(err, EINVAL, "expected a size such as 512M or 2g, got \"%.64s\"", text);
	*bytes = value;
	return 0;
}

int number_parse_duration(const char *text, uint64_t *milliseconds, struct error *err)
{
	const char *rest = text;
	uint64_t total = 0;
	do {
		uint64_t part;
		if (!take_quantity(&rest, duration_units, rest == text ? 1000 : 0, &part) || part > INT64_MAX - total)
			return error_set(err, EINVAL, "expected a time such as 90s or 10m, got \"%.64s\"", text);
		total += part;
	} while (*rest);
	*milliseconds = total;
	return 0;
}

static const char *format_quantity(struct arena *arena, uint64_t value, const struct unit *unit)
{
	while (value == 0 ? unit->scale > 1 : value % unit->scale != 0)
		unit++;
	return arena_printf(arena, "%" PRIu64 "%s", value / unit->scale, unit->names[0]);
}

const char *number_format_size(struct arena *arena, uint64_t bytes)
{
	return format_quantity(arena, bytes, size_units);
}

const char *number_format_duration(struct arena *arena, uint64_t milliseconds)
{
	return format_quantity(arena, milliseconds, duration_units);
}

static bool take_range(const char **text, struct bitmap *bitmap)
{
	uint64_t first;
	if (!take_digits(text, &first))
		return false;
	uint64_t last = first;
	if (**text == '-' && (++*text, !take_digits(text, &last)))
		return false;
	if (first > last || last >= BITMAP_BITS)
		return false;
	for (uint64_t word = first / WORD_BITS; word <= last / WORD_BITS; word++) {
		unsigned long from_first = word == first / WORD_BITS ? ~0UL << first % WORD_BITS : ~0UL;
		unsigned long to_last = word == last / WORD_BITS ? ~0UL >> (WORD_BITS - 1 - last % WORD_BITS) : ~0UL;
		bitmap->words[word] |= from_first & to_last;
	}
	return true;
}

int number_parse_bitmap(const char *text, struct bitmap *out, struct error *err)
{
	struct bitmap bitmap = { 0 };
	for (const char *rest = text + strspn(text, ", "); *rest; rest += strspn(rest, ", "))
		if (!take_range(&rest, &bitmap) || (*rest && rest[strspn(rest, " ")] && rest[strspn(rest, " ")] != ','))
			return error_set(err, EINVAL,
			                 "expected a list such as 0-3,7 of numbers below %d, got \"%.64s\"",
			                 BITMAP_BITS, text);
	*out = bitmap;
	return 0;
}

size_t bitmap_count(const struct bitmap *bitmap)
{
	size_t count = 0;
	FOR_EACH_IN_TABLE(word, bitmap->words)
		count += (size_t)__builtin_popcountl(*word);
	return count;
}
