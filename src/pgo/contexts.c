#include "pgo/contexts.h"

#include <inttypes.h>

static struct pm_error *merge_table(struct pm_count_table *sum, const struct pm_count_table *part,
				    const uint32_t *chains, uint64_t weight)
{
	PM_VECTOR_EACH(count, &part->counts) {
		struct pm_code_count moved = *count;
		moved.from_module = chains[count->from_module];
		moved.count = pm_saturating_multiply(count->count, weight);
		PM_TRY(pm_count_table_add(sum, &moved));
	}
	return NULL;
}

struct pm_error *pm_context_counts_merge(struct pm_context_counts *sum,
					 const struct pm_context_counts *part, uint64_t weight)
{
	PM_AUTO_FREE PM_VECTOR(uint32_t) chains = { 0 };
	PM_TRY(PM_VECTOR_RESIZE(&chains, (size_t)pm_interner_count(&part->chains) + 1));
	for (uint32_t id = 0; id < pm_interner_count(&part->chains); id++)
		PM_TRY(pm_interner_add(&sum->chains, pm_interner_bytes(&part->chains, id),
				       pm_interner_size(&part->chains, id), &chains.items[id]));
	PM_TRY(merge_table(&sum->ranges, &part->ranges, chains.items, weight));
	PM_TRY(merge_table(&sum->calls, &part->calls, chains.items, weight));
	sum->samples =
		pm_saturating_add(sum->samples, pm_saturating_multiply(part->samples, weight));
	sum->unsure_samples = pm_saturating_add(
		sum->unsure_samples, pm_saturating_multiply(part->unsure_samples, weight));
	if (sum->ranges.counts.count + sum->calls.counts.count <= PM_MAX_CONTEXT_COUNTS)
		return NULL;
	return pm_error_new(PM_ELIMIT,
			    "the calling contexts need more than %" PRIu64 " counts; keep fewer "
			    "callers, as with --context-depth 8",
			    PM_MAX_CONTEXT_COUNTS);
}

void pm_context_counts_fini(struct pm_context_counts *counts)
{
	pm_interner_fini(&counts->chains);
	pm_count_table_fini(&counts->ranges);
	pm_count_table_fini(&counts->calls);
	*counts = (struct pm_context_counts){ .binary = counts->binary };
}

size_t pm_context_chain(const struct pm_context_counts *counts, uint32_t chain,
			const uint64_t **out)
{
	*out = pm_interner_bytes(&counts->chains, chain);
	return pm_interner_size(&counts->chains, chain) / sizeof(**out);
}

size_t pm_fold_repeats(uint64_t *words, size_t count)
{
	for (size_t period = 1; 2 * period <= count; period++) {
		size_t kept = period;
		size_t repeated = 0; /* how many of the last words equal those one period earlier */
		for (size_t i = period; i < count; i++) {
			repeated = words[i] == words[kept - period] ? repeated + 1 : 0;
			words[kept++] = words[i];
			if (repeated == period) {
				kept -= period;
				repeated = 0;
			}
		}
		count = kept;
	}
	return count;
}
