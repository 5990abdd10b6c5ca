/* Time for deadlines, and for stamps. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Milliseconds on a clock that is never set. */
uint64_t clock_monotonic_ms(void);
/* What poll() should wait to reach `deadline_ms` on that clock; 0 once it has passed. */
int clock_timeout_until(uint64_t deadline_ms);

/* RFC 3339 in UTC, with nanoseconds. */
struct timestamp {
	char text[sizeof("2006-01-02T15:04:05.999999999Z")];
};
struct timestamp clock_format(struct timespec time);
struct timestamp clock_now(void);
