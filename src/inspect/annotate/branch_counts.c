#include "inspect/annotate/branch_counts.h"

static int compare_places(const struct pm_branch_point *a, const struct pm_branch_point *b)
{
	int order = PM_COMPARE((uintptr_t)a->binary, (uintptr_t)b->binary);
	return order ? order : PM_COMPARE(a->elf_addr, b->elf_addr);
}

static int compare_points(const void *left, const void *right)
{
	const struct pm_branch_point *a = left;
	const struct pm_branch_point *b = right;
	int order = compare_places(a, b);
	if (order || !a->branch)
		return order;
	order = PM_COMPARE(b->branch->count, a->branch->count);
	return order ? order : PM_COMPARE(a->branch, b->branch);
}

static struct pm_error *add_range(struct pm_branch_counts *counts,
				  const struct pm_code_count *range, struct pm_branch_point start)
{
	uint64_t last = start.elf_addr + (range->to_offset - range->from_offset);
	start.runs = range->count;
	PM_TRY(PM_VECTOR_PUSH(&counts->ranges, start));
	PM_TRY(PM_VECTOR_PUSH(&counts->ranges, (struct pm_branch_point){ start.binary, last,
									 .taken = range->count }));
	return PM_VECTOR_PUSH(&counts->ranges, (struct pm_branch_point){ start.binary, last + 1,
									 .runs = -range->count });
}

static struct pm_error *add_table(struct pm_branch_counts *counts, enum pm_count_kind kind,
				  struct pm_binaries *binaries)
{
	const struct pm_module *known = NULL;
	struct pm_found_binary found = { 0 };
	PM_VECTOR_EACH(count, &counts->profile->tables[kind].counts) {
		const struct pm_module *module =
			&counts->profile->modules.modules.items[count->from_module];
		if (module != known)
			PM_TRY(pm_binaries_find(binaries, module, &found));
		known = module;
		struct pm_branch_point point = { found.binary };
		if (!found.binary || !pm_binary_module_address(found.binary, module,
							       count->from_offset, &point.elf_addr))
			continue;
		point.branch = kind == PM_COUNT_BRANCH ? count : NULL;
		PM_TRY(point.branch ? PM_VECTOR_PUSH(&counts->branches, point) :
				      add_range(counts, count, point));
	}
	return NULL;
}

/** Turns the changes of `runs` into their running sum. */
static void add_up(pm_branch_points *points)
{
	size_t kept = 0;
	uint64_t runs = 0;
	PM_VECTOR_EACH(each, points) {
		struct pm_branch_point point = *each;
		if (kept && compare_places(&points->items[kept - 1], &point) == 0)
			point.taken += points->items[--kept].taken;
		point.runs = runs += point.runs;
		points->items[kept++] = point;
	}
	points->count = kept;
}

struct pm_error *pm_branch_counts_init(struct pm_branch_counts *counts,
				       const struct pm_branch_profile *profile,
				       struct pm_binaries *binaries)
{
	counts->profile = profile;
	PM_TRY(add_table(counts, PM_COUNT_RANGE, binaries));
	PM_TRY(add_table(counts, PM_COUNT_BRANCH, binaries));
	PM_VECTOR_SORT(&counts->ranges, compare_points);
	PM_VECTOR_SORT(&counts->branches, compare_points);
	add_up(&counts->ranges);
	return NULL;
}

static size_t count_up_to(const pm_branch_points *points, const struct pm_branch_point *place)
{
	size_t low = 0;
	for (size_t high = points->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (compare_places(&points->items[middle], place) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct pm_instruction_counts pm_branch_counts_at(const struct pm_branch_counts *counts,
						 const struct pm_binary *binary, uint64_t elf_addr)
{
	const struct pm_branch_point place = { binary, elf_addr };
	struct pm_instruction_counts found = { 0 };
	size_t end = count_up_to(&counts->ranges, &place);
	if (end) {
		/* The last point of any binary has no runs, so it does no harm to the next one. */
		const struct pm_branch_point *point = &counts->ranges.items[end - 1];
		found.runs = point->runs;
		found.taken = compare_places(point, &place) == 0 ? point->taken : 0;
	}
	for (size_t i = count_up_to(&counts->branches, &place);
	     i && compare_places(&counts->branches.items[i - 1], &place) == 0; i--) {
		found.targets = &counts->branches.items[i - 1];
		found.target_count++;
		found.jumps = pm_saturating_add(found.jumps, found.targets->branch->count);
		found.mispredicted =
			pm_saturating_add(found.mispredicted, found.targets->branch->mispredicted);
	}
	return found;
}

void pm_branch_counts_fini(struct pm_branch_counts *counts)
{
	PM_VECTOR_FINI(&counts->ranges);
	PM_VECTOR_FINI(&counts->branches);
}
