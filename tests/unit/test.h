/* cmocka, with the headers that it needs first, and assertions about errors. */
#ifndef TESTS_UNIT_TEST_H
#define TESTS_UNIT_TEST_H

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* cmocka 2 deprecates assert_in_range(), and cmocka 1 lacks what replaces it. */
#define assert_between(value, lowest, highest)                            \
	do {                                                              \
		uint64_t value_ = (value);                                \
		if (value_ - (lowest) > (uint64_t)(highest) - (lowest))   \
			fail_msg("%s is %ju", #value, (uintmax_t)value_); \
	} while (0)

#define assert_ok(call)                                           \
	do {                                                      \
		PM_AUTO(pm_error) error_ = (call);                \
		if (error_)                                       \
			fail_msg("%s", pm_error_message(error_)); \
	} while (0)

#define assert_fails(call, code)                               \
	do {                                                   \
		PM_AUTO(pm_error) error_ = (call);             \
		assert_int_equal(pm_error_code(error_), code); \
	} while (0)

/** A seeded generator, so that property tests repeat. */
static inline uint64_t test_random(uint64_t *state)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return *state >> 24;
}

#endif
