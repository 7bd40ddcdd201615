/* Moving the counts of a target from module offsets to its link-time addresses. */
#include "base/parallel.h"
#include "pgo/burst_advice.h"
#include "pgo/code_lookup.h"

struct mapper {
	const struct pm_branch_profile *profile;
	struct pm_target *target;
};

static void move_place(const struct mapper *mapper, uint32_t *module, uint64_t *offset)
{
	bool is_inside =
		mapper->target->modules[*module] &&
		pm_binary_locate(mapper->target->binary,
				 &mapper->profile->modules.modules.items[*module], *offset, offset);
	*module = is_inside ? PM_INSIDE : PM_OUTSIDE;
	*offset = is_inside ? *offset : 0;
}

static struct pm_error *move_table(void *context, size_t kind, unsigned worker PM_UNUSED)
{
	const struct mapper *mapper = context;
	const struct pm_count_table *from = &mapper->profile->tables[kind];
	/* On the stack meanwhile, as the tables of the other threads share its cache line. */
	struct pm_count_table table = { 0 };
	uint64_t total = 0;
	PM_TRY(PM_VECTOR_RESERVE(&table.counts, from->counts.count));
	PM_VECTOR_EACH(count, &from->counts) {
		struct pm_code_count moved = *count;
		move_place(mapper, &moved.from_module, &moved.from_offset);
		move_place(mapper, &moved.to_module, &moved.to_offset);
		int ends = (moved.from_module == PM_INSIDE) + (moved.to_module == PM_INSIDE);
		if (ends < (kind == PM_COUNT_BRANCH ? 1 : 2) ||
		    (kind == PM_COUNT_RANGE && moved.to_offset < moved.from_offset))
			continue;
		table.counts.items[table.counts.count++] = moved;
		total = pm_saturating_add(total, moved.count);
	}
	pm_count_table_sort(&table);
	mapper->target->counts.tables[kind] = table;
	mapper->target->counts.totals[kind] = total;
	return NULL;
}

/** The count of the ranges that do not end at a branch, as most do in another build. */
static uint64_t count_misfits(const struct pm_binary_counts *counts)
{
	uint64_t misfits = 0;
	PM_VECTOR_EACH(range, &counts->tables[PM_COUNT_RANGE].counts) {
		if (!pm_binary_branch_size(counts->binary, range->to_offset))
			misfits = pm_saturating_add(misfits, range->count);
	}
	return misfits;
}

struct pm_error *pm_target_count(const struct pm_pgo *pgo, struct pm_target *target)
{
	struct pm_binary_counts *counts = &target->counts;
	PM_TRY(pm_target_match(pgo, target));
	counts->binary = target->binary;
	PM_TRY(pm_parallel_for(pgo->jobs, PM_COUNT_KINDS, move_table,
			       &(struct mapper){ &pgo->branches, target }));
	uint64_t ranges = counts->totals[PM_COUNT_RANGE];
	if (!ranges && !counts->totals[PM_COUNT_ADDRESS])
		return pm_target_idle_error(pgo, target);
	if (target->is_unverified && count_misfits(counts) > ranges / 2)
		pm_notes_item(pgo->notes, PM_NOTE_DAMAGE,
			      "most recorded branches are no branch instructions, so this is "
			      "probably not the build that ran",
			      "%s", target->path);
	return pm_target_review_bursts(pgo, target);
}
