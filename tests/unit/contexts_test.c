#include "pgo/contexts.h"

#include "arch/control_flow.h"
#include "test.h"

static void repeats_are_folded(void **state PM_UNUSED)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "abc", "abc" },
		{ "aaaa", "a" },
		{ "abcbcbcd", "abcd" },
		{ "abcbcb", "abcb" },
		{ "aabbaabbc", "abc" },
		{ "abacaba", "abacaba" },
		{ "xabcabcaby", "xabcaby" },
	};
	for (size_t i = 0; i < PM_COUNTOF(cases); i++) {
		uint64_t words[16];
		char folded[16] = { 0 };
		size_t count = strlen(cases[i][0]);
		for (size_t j = 0; j < count; j++)
			words[j] = (uint64_t)cases[i][0][j];
		for (size_t j = pm_fold_repeats(words, count); j-- > 0;)
			folded[j] = (char)words[j];
		assert_string_equal(folded, cases[i][1]);
	}
}

static void aarch64_calls_and_returns_are_told_from_jumps(void **state PM_UNUSED)
{
	static const struct {
		uint8_t code[4];
		enum pm_flow_kind kind;
	} cases[] = {
		{ { 0x10, 0x00, 0x00, 0x94 }, PM_FLOW_CALL },	/* bl */
		{ { 0x00, 0x01, 0x3f, 0xd6 }, PM_FLOW_CALL },	/* blr x8 */
		{ { 0x09, 0x09, 0x3f, 0xd7 }, PM_FLOW_CALL },	/* blraa x8, x9 */
		{ { 0xc0, 0x03, 0x5f, 0xd6 }, PM_FLOW_RETURN }, /* ret */
		{ { 0xff, 0x0b, 0x5f, 0xd6 }, PM_FLOW_RETURN }, /* retaa */
		{ { 0x10, 0x00, 0x00, 0x14 }, PM_FLOW_OTHER },	/* b */
		{ { 0x00, 0x01, 0x1f, 0xd6 }, PM_FLOW_OTHER },	/* br x8 */
	};
	for (size_t i = 0; i < PM_COUNTOF(cases); i++) {
		struct pm_flow flow = pm_flow_decode(PM_ARCH_AARCH64, cases[i].code, 4);
		assert_int_equal(flow.kind, cases[i].kind);
		assert_int_equal(flow.size, 4);
		assert_int_equal(pm_flow_decode(PM_ARCH_AARCH64, cases[i].code, 3).size, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(repeats_are_folded),
		cmocka_unit_test(aarch64_calls_and_returns_are_told_from_jumps),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
