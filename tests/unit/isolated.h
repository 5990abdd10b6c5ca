/* Tests that change the state of their process or of the kernel run in a child with namespaces of its own. */
#pragma once

#include "unit.h"

/* Runs `body` in a child with a private mount namespace and an empty network namespace. Skips without root. */
void isolated_run(void (*body)(void));
/* Runs `body` in a plain child, as the user nobody if we are root. */
void isolated_run_unprivileged(void (*body)(void));

#define ISOLATED_TEST(name) \
	static void name##_body(void); \
	static void name(void **state) \
	{ \
		(void)state; \
		isolated_run(name##_body); \
	} \
	static void name##_body(void)

/* Ends the child, and its test counts as skipped. */
void isolated_skip(const char *reason) __attribute__((noreturn));
/* Runs a shell command, which must succeed. */
void isolated_shell(const char *format, ...) PRINTF_LIKE(1, 2);
/* Mounts an empty tmpfs on /tmp and enters it. */
void isolated_enter_tmpfs(void);

/* Asserts that a call which describes its failure in `err` succeeds. */
#define assert_ok(call, err) \
	do { \
		if ((call) < 0) \
			fail_msg("%s", (err).message); \
	} while (0)
