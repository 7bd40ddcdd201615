#include "machine/space.h"
#include "test.h"

#define PAGES 64
#define VERSIONS 8

/** The plain model: the offset that each address maps to, or 0. */
struct version {
	struct pm_space *space;
	uint64_t offsets[PAGES];
};

static const struct pm_module module = { .path = "" };

static void assert_matches(const struct version *version)
{
	for (uint64_t vaddr = 0; vaddr < PAGES; vaddr++) {
		const struct pm_mapping *mapping = pm_space_find(version->space, vaddr);
		assert_int_equal(mapping ? pm_mapping_offset(mapping, vaddr) : 0,
				 version->offsets[vaddr]);
		uint64_t next = vaddr;
		while (next < PAGES && !version->offsets[next])
			next++;
		assert_ptr_equal(pm_space_next(version->space, vaddr),
				 pm_space_find(version->space, next));
	}
}

static void change(struct version *version, uint64_t *seed)
{
	uint64_t start = test_random(seed) % PAGES;
	uint64_t length = test_random(seed) % 12;
	uint64_t end = PM_MIN(start + length, PAGES);
	uint64_t offset = test_random(seed) % 4 ? 1 + test_random(seed) : 0;
	if (offset)
		assert_ok(pm_space_map(&version->space,
				       &(struct pm_mapping){ start, end, offset, &module }));
	else
		assert_ok(pm_space_map(&version->space, &(struct pm_mapping){ start, end }));
	for (uint64_t vaddr = start; vaddr < end; vaddr++)
		version->offsets[vaddr] = offset ? offset + vaddr - start : 0;
}

static void a_change_to_one_version_leaves_the_others_as_they_were(void **state PM_UNUSED)
{
	struct version versions[VERSIONS] = { 0 };
	uint64_t seed = 1;
	for (int step = 0; step < 3000; step++) {
		struct version *version = &versions[test_random(&seed) % VERSIONS];
		if (test_random(&seed) % 8) {
			change(version, &seed);
		} else {
			struct version copy = versions[test_random(&seed) % VERSIONS];
			pm_space_retain(copy.space);
			pm_space_release(version->space);
			*version = copy;
		}
		for (size_t i = 0; i < VERSIONS; i++)
			assert_matches(&versions[i]);
	}
	for (size_t i = 0; i < VERSIONS; i++)
		pm_space_release(versions[i].space);
}

static size_t height(const struct pm_space *space)
{
	if (!space)
		return 0;
	size_t below = height(space->below);
	size_t above = height(space->above);
	return 1 + PM_MAX(below, above);
}

static void mappings_in_rising_order_keep_the_tree_shallow(void **state PM_UNUSED)
{
	struct pm_space *space = NULL;
	for (uint64_t vaddr = 0; vaddr < 100000 * UINT64_C(4096); vaddr += 4096)
		assert_ok(pm_space_map(&space,
				       &(struct pm_mapping){ vaddr, vaddr + 4096, 0, &module }));
	assert_between(height(space), 17, 60);
	pm_space_release(space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_change_to_one_version_leaves_the_others_as_they_were),
		cmocka_unit_test(mappings_in_rising_order_keep_the_tree_shallow),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
