#include "cli/signal_name.h"

#include <signal.h>
#include <strings.h>

#include "base/number.h"

/* Names that the C library knows only by another. */
static const struct {
	const char *name;
	int number;
} aliases[] = { { "IO", SIGIO }, { "IOT", SIGIOT }, { "CLD", SIGCHLD } };

/* -1 unless `text` is a number up to `max`. */
static int parse_number(const char *text, int max)
{
	uint64_t number;
	struct error ignored;
	return number_parse_u64(text, (uint64_t)max, &number, &ignored) < 0 ? -1 : (int)number;
}

/* -1 unless `rest` is empty, or is `sign` and a distance within the real-time signals. */
static int parse_realtime(int base, char sign, const char *rest)
{
	if (*rest == '\0')
		return base;
	int distance = *rest == sign ? parse_number(rest + 1, SIGRTMAX - SIGRTMIN) : -1;
	if (distance < 0)
		return -1;
	return sign == '+' ? base + distance : base - distance;
}

static int parse_name(const char *name)
{
	if (strncasecmp(name, "RTMIN", strlen("RTMIN")) == 0)
		return parse_realtime(SIGRTMIN, '+', name + strlen("RTMIN"));
	if (strncasecmp(name, "RTMAX", strlen("RTMAX")) == 0)
		return parse_realtime(SIGRTMAX, '-', name + strlen("RTMAX"));
	FOR_EACH_IN_TABLE(alias, aliases)
		if (strcasecmp(name, alias->name) == 0)
			return alias->number;
	for (int number = 1; number < SIGRTMIN; number++) {
		const char *known = sigabbrev_np(number);
		if (known && strcasecmp(name, known) == 0)
			return number;
	}
	return -1;
}

int signal_parse(const char *text, int *out, struct error *err)
{
	int number = parse_number(text, SIGRTMAX);
	if (number < 0)
		number = parse_name(strncasecmp(text, "SIG", strlen("SIG")) == 0 ? text + strlen("SIG") : text);
	if (number < 0)
		return error_set(err, EINVAL,
		                 "unknown signal \"%.64s\"; give a name such as TERM, or a number up to %d", text,
		                 SIGRTMAX);
	*out = number;
	return 0;
}
