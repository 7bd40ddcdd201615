#include "profile/compiler_profile.h"

#include "base/ranking.h"

#define MILLION 1000000

static const uint32_t shares[PM_CUTOFF_COUNT] = {
	10000,	100000, 200000, 300000, 400000, 500000, 600000, 700000,
	800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999,
};

static uint64_t falling(const void *count)
{
	return ~*(const uint64_t *)count;
}

static void find_cutoffs(const uint64_t *counts, struct pm_compiler_summary *summary)
{
	uint64_t sum = 0;
	size_t taken = 0;
	for (size_t i = 0; i < PM_CUTOFF_COUNT; i++) {
		uint64_t wanted = summary->total / MILLION * shares[i] +
				  summary->total % MILLION * shares[i] / MILLION;
		while (taken < summary->line_count &&
		       (sum < wanted || (taken && counts[taken] == counts[taken - 1])))
			sum = pm_saturating_add(sum, counts[taken++]);
		summary->cutoffs[i] =
			(struct pm_cutoff){ shares[i], taken ? counts[taken - 1] : 0, taken };
	}
}

/** Marks the instances whose counts are also in the function's own profile. */
static void find_copies(const struct pm_compiler_profile *profile, bool *is_a_copy)
{
	PM_VECTOR_EACH(instance, &profile->instances) {
		is_a_copy[instance - profile->instances.items] =
			instance->parent != PM_NO_INSTANCE &&
			(is_a_copy[instance->parent] ||
			 instance->attributes & PM_INSTANCE_COPIED_INTO_BASE);
	}
}

struct pm_error *pm_compiler_profile_summarize(struct pm_compiler_profile *profile)
{
	struct pm_compiler_summary *out = &profile->summary;
	if (out->function_count)
		return NULL;
	/* Contexts split a function's counts, which would lower the hot threshold. */
	PM_SCOPED(pm_compiler_profile) flat = { 0 };
	if (profile->traits & PM_TRAIT_CONTEXTS) {
		PM_TRY(pm_compiler_profile_merge(
			&flat, profile, 1, &(struct pm_compiler_edit){ .drops_contexts = true }));
		profile = &flat;
	}
	struct pm_compiler_summary summary = { 0 };
	PM_VECTOR_EACH(instance, &profile->instances) {
		summary.function_count += instance->parent == PM_NO_INSTANCE;
		summary.largest_head = PM_MAX(summary.largest_head, instance->head);
	}
	PM_AUTO_FREE uint64_t *counts = calloc(profile->lines.count + 1, sizeof(*counts));
	PM_AUTO_FREE bool *is_a_copy = calloc(profile->instances.count + 1, sizeof(*is_a_copy));
	PM_TRY_ALLOC(counts && is_a_copy);
	find_copies(profile, is_a_copy);
	size_t above_zero = 0; /* most lines are cold, and need no sorting */
	PM_VECTOR_EACH(line, &profile->lines) {
		if (is_a_copy[line->instance])
			continue;
		summary.line_count++;
		counts[above_zero] = line->count;
		above_zero += line->count != 0;
		summary.total = pm_saturating_add(summary.total, line->count);
	}
	pm_sort_by_word(counts, above_zero, sizeof(*counts), falling, NULL);
	summary.largest_count = counts[0];
	find_cutoffs(counts, &summary);
	*out = summary;
	return NULL;
}
