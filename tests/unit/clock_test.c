#include <limits.h>

#include "base/clock.h"
#include "unit.h"

static void stamps_agree_with_the_c_library(void **state)
{
	(void)state;
	uint64_t seed = 8;
	for (int round = 0; round < 5000; round++) {
		time_t seconds = (time_t)random_below(&seed, round % 2 ? 253402300800 : 5000000000);
		struct tm parts;
		char expected[64];
		strftime(expected, sizeof(expected), "%Y-%m-%dT%H:%M:%S.000000042Z", gmtime_r(&seconds, &parts));
		struct timestamp stamp = clock_format((struct timespec){ seconds, 42 });
		assert_string_equal(stamp.text, expected);
	}
}

static void a_timeout_is_never_negative(void **state)
{
	(void)state;
	assert_int_equal(clock_timeout_until(clock_monotonic_ms()), 0);
	assert_int_equal(clock_timeout_until(0), 0);
	assert_int_equal(clock_timeout_until(UINT64_MAX), INT_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stamps_agree_with_the_c_library),
		cmocka_unit_test(a_timeout_is_never_negative),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
