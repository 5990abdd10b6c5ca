#include "base/error.h"
#include "unit.h"

static void a_message_gains_context_and_a_remedy(void **state)
{
	(void)state;
	struct error err;
	errno = EACCES;
	assert_int_equal(error_from_errno(&err, "open %s", "/x"), -EACCES);
	assert_int_equal(error_wrap(&err, "config"), -EACCES);
	assert_int_equal(error_hint(&err, "ask"), -EACCES);
	assert_string_equal(err.message, "config: open /x: permission denied; ask");
}

static void a_long_name_does_not_crowd_out_the_cause(void **state)
{
	(void)state;
	struct error err;
	assert_int_equal(error_from_code(&err, ENOENT, "open %05000d", 0), -ENOENT);
	assert_int_equal(error_wrap(&err, "%05000d", 0), -ENOENT);
	assert_int_equal(error_hint(&err, "make it first"), -ENOENT);
	assert_contains(err.message, "...: no such file or directory; make it first");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_message_gains_context_and_a_remedy),
		cmocka_unit_test(a_long_name_does_not_crowd_out_the_cause),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
