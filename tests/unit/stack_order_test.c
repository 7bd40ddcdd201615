/* The order of stacks, against its definition. */
#include "profile/stack_order.h"
#include "test.h"

#define LOCATIONS 300
#define DEEPEST 600

static bool comes_before(const struct pm_stack_profile *profile, const struct pm_stack_order *order,
			 uint32_t first, uint32_t second)
{
	const struct pm_profile_stack a = pm_stack_profile_stack_at(profile, first);
	const struct pm_profile_stack b = pm_stack_profile_stack_at(profile, second);
	const uint32_t *ranks = order->locations.ranks;
	for (size_t i = 0; i < PM_MIN(a.depth, b.depth); i++) {
		if (pm_stack_location(&a, i) != pm_stack_location(&b, i))
			return ranks[pm_stack_location(&a, i)] < ranks[pm_stack_location(&b, i)];
	}
	if (a.depth != b.depth)
		return a.depth < b.depth;
	return order->events.ranks[a.event] < order->events.ranks[b.event];
}

static void stacks_that_share_any_number_of_frames_are_in_order(void **state PM_UNUSED)
{
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_AUTO_FREE struct pm_stack_key *key = calloc(1, pm_stack_key_size(DEEPEST));
	uint32_t locations[LOCATIONS];
	uint32_t events[2];
	uint64_t seed = 1;
	assert_ok(pm_stack_profile_new(&profile));
	assert_ok(pm_stack_profile_event(profile, "later", "count", 1, &events[0]));
	assert_ok(pm_stack_profile_event(profile, "earlier", "count", 0, &events[1]));
	for (size_t i = 0; i < LOCATIONS; i++) {
		const char name[] = { (char)('z' - i % 26), (char)('a' + i / 26), 0 };
		assert_ok(pm_stack_profile_marker(profile, name, &locations[i]));
	}
	for (int round = 0; round < 20000; round++) {
		size_t depth = 1 + test_random(&seed) % (round % 4 ? 20 : DEEPEST);
		size_t shared = depth - test_random(&seed) % PM_MIN(depth + 1, 6);
		for (size_t i = 0; i < depth; i++)
			key->locations[i] =
				locations[i < shared ? 7 : test_random(&seed) % LOCATIONS];
		key->event = events[test_random(&seed) % 2];
		assert_ok(
			pm_stack_profile_add(profile, key, depth, (struct pm_stack_count){ 1, 1 }));
	}

	PM_SCOPED(pm_stack_order) order = { 0 };
	assert_ok(pm_stack_order_init(&order, profile, 3));
	assert_between(order.stacks.count, 10000, 19999);
	for (size_t rank = 1; rank < order.stacks.count; rank++)
		assert_true(comes_before(profile, &order, order.stacks.ids[rank - 1],
					 order.stacks.ids[rank]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_that_share_any_number_of_frames_are_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
