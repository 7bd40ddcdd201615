/* Sorting by words and binary search, against their definitions. */
#include "base/bisect.h"
#include "base/ranking.h"
#include "test.h"

struct item {
	uint64_t word;
	uint32_t minor;
	uint32_t arrival;
};

static uint64_t word_of(const void *item)
{
	return ((const struct item *)item)->word;
}

static int compare_minors(const void *a, const void *b)
{
	return PM_COMPARE(((const struct item *)a)->minor, ((const struct item *)b)->minor);
}

static void check_sort(size_t count, uint64_t mask, bool compares, uint64_t *seed)
{
	PM_AUTO_FREE struct item *items = calloc(count + 1, sizeof(*items));
	PM_AUTO_FREE bool *is_seen = calloc(count + 1, sizeof(*is_seen));
	for (uint32_t i = 0; i < count; i++) {
		uint64_t word = test_random(seed) << 32 ^ test_random(seed);
		items[i] = (struct item){ word & mask, compares ? test_random(seed) % 3 : 0, i };
	}
	pm_sort_by_word(items, count, sizeof(*items), word_of, compares ? compare_minors : NULL);
	for (size_t i = 0; i < count; i++) {
		assert_false(is_seen[items[i].arrival]);
		is_seen[items[i].arrival] = true;
		int order = i ? PM_COMPARE(items[i - 1].word, items[i].word) : -1;
		assert_true((order ? order : compare_minors(&items[i - 1], &items[i])) <= 0);
	}
}

static void items_come_in_order_whichever_bits_differ(void **state PM_UNUSED)
{
	static const size_t counts[] = { 0, 1, 40, 600, 8192, 20000 };
	static const uint64_t masks[] = { 0, 1, 0xfff0, UINT64_C(0x8000000000000101), UINT64_MAX };
	uint64_t seed = 1;
	for (size_t i = 0; i < PM_COUNTOF(counts); i++) {
		for (size_t j = 0; j < 2 * PM_COUNTOF(masks); j++)
			check_sort(counts[i], masks[j / 2], j % 2, &seed);
	}
}

static void set_words(const void *words, struct pm_ranked *entries, size_t count,
		      size_t index PM_UNUSED)
{
	for (size_t i = 0; i < count; i++)
		entries[i].word = ((const uint64_t *)words)[entries[i].id];
}

static void ties_go_by_id_however_many_threads_share_the_work(void **state PM_UNUSED)
{
	enum { COUNT = 200001 };
	PM_AUTO_FREE uint64_t *words = calloc(COUNT, sizeof(*words));
	uint64_t seed = 1;
	for (size_t id = 0; id < COUNT; id++)
		words[id] = test_random(&seed) % (id % 2 ? 100000 : 3);
	for (unsigned jobs = 1; jobs < 6; jobs += 2) {
		PM_SCOPED(pm_ranking) ranking = { 0 };
		assert_ok(pm_ranking_init(&ranking, &(struct pm_ranking_key){ words, set_words },
					  COUNT, jobs));
		for (uint32_t rank = 1; rank < COUNT; rank++) {
			uint32_t before = ranking.ids[rank - 1];
			uint32_t id = ranking.ids[rank];
			assert_true(words[before] != words[id] ? words[before] < words[id] :
								 before < id);
			assert_int_equal(ranking.ranks[id], rank);
		}
	}
}

static void a_search_is_right_whatever_its_hint(void **state PM_UNUSED)
{
	static const struct item items[] = { { 2 }, { 4 }, { 4 }, { 4 }, { 4 }, { 5 }, { 9 } };
	for (size_t count = 0; count <= PM_COUNTOF(items); count++) {
		for (uint64_t key = 0; key < 11; key++) {
			size_t expected = 0;
			while (expected < count && items[expected].word <= key)
				expected++;
			assert_int_equal(PM_COUNT_UP_TO(items, count, word, key), expected);
			for (size_t start = 0; start < 10; start++) {
				size_t hint = start;
				assert_int_equal(
					PM_COUNT_UP_TO_NEAR(items, count, word, key, &hint),
					expected);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(items_come_in_order_whichever_bits_differ),
		cmocka_unit_test(ties_go_by_id_however_many_threads_share_the_work),
		cmocka_unit_test(a_search_is_right_whatever_its_hint),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
