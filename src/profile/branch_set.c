#include "profile/branch_set.h"

static bool has_branch_stacks(const struct pm_branch_profile *profile)
{
	return profile->tables[PM_COUNT_BRANCH].counts.count ||
	       profile->tables[PM_COUNT_RANGE].counts.count;
}

static int compare_parts(const void *first, const void *second)
{
	const struct pm_branch_profile *a = first;
	const struct pm_branch_profile *b = second;
	int order = PM_COMPARE(has_branch_stacks(b), has_branch_stacks(a));
	return order ? order : strcmp(a->event ? a->event : "", b->event ? b->event : "");
}

struct pm_error *pm_branch_set_add(struct pm_branch_set *set,
				   const struct pm_branch_profile *profile, uint64_t weight)
{
	if (pm_branch_profile_is_empty(profile))
		return NULL;
	size_t index = 0;
	while (index < set->parts.count && compare_parts(&set->parts.items[index], profile))
		index++;
	if (index == set->parts.count)
		PM_TRY(PM_VECTOR_RESIZE(&set->parts, index + 1));
	return pm_branch_profile_merge(&set->parts.items[index], profile, weight);
}

struct pm_error *pm_branch_set_sort(struct pm_branch_set *set)
{
	PM_VECTOR_EACH(part, &set->parts)
		PM_TRY(pm_branch_profile_sort(part));
	PM_VECTOR_SORT(&set->parts, compare_parts);
	return NULL;
}

void pm_branch_set_fini(struct pm_branch_set *set)
{
	PM_VECTOR_EACH(part, &set->parts)
		pm_branch_profile_fini(part);
	PM_VECTOR_FINI(&set->parts);
}
