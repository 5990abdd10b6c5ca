#include "base/clock.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#define SECONDS_PER_DAY 86400

uint64_t clock_monotonic_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

int clock_timeout_until(uint64_t deadline_ms)
{
	uint64_t now = clock_monotonic_ms();
	if (now >= deadline_ms)
		return 0;
	return deadline_ms - now > INT_MAX ? INT_MAX : (int)(deadline_ms - now);
}

static bool is_leap(unsigned year)
{
	return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* gmtime_r would load the time zone files, even for UTC, on every start. */
struct timestamp clock_format(struct timespec time)
{
	uint64_t seconds = time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec;
	uint64_t day = seconds / SECONDS_PER_DAY;
	unsigned year = 1970;
	for (; year < 9999 && day >= 365U + is_leap(year); year++)
		day -= 365U + is_leap(year);

	const unsigned month_days[] = { 31, 28U + is_leap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	unsigned month = 0;
	for (; month < 11 && day >= month_days[month]; month++)
		day -= month_days[month];

	struct timestamp stamp;
	snprintf(stamp.text, sizeof(stamp.text), "%04u-%02u-%02uT%02u:%02u:%02u.%09uZ", year % 10000, month + 1,
	         (unsigned)(day % 31) + 1, (unsigned)(seconds / 3600 % 24), (unsigned)(seconds / 60 % 60),
	         (unsigned)(seconds % 60), (unsigned)time.tv_nsec % 1000000000);
	return stamp;
}

struct timestamp clock_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return clock_format(now);
}
