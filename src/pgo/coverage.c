#include "pgo/coverage.h"

#include "base/parallel.h"
#include "base/ranking.h"

#define COUNTS_PER_TASK 2048

struct step {
	uint64_t elf_addr;
	uint64_t count;
	bool is_end;
};

struct layering {
	const struct pm_binary_counts *counts;
	enum pm_count_kind kind;
	struct step *steps; /* two for each count; those outside any function stay zeros */
};

static uint64_t address_of(const void *step)
{
	return ((const struct step *)step)->elf_addr;
}

static struct pm_error *find_steps(void *context, size_t start, size_t end)
{
	const struct layering *layering = context;
	struct pm_binary *binary = layering->counts->binary;
	const struct pm_count_table *table = &layering->counts->tables[layering->kind];
	for (size_t i = start; i < end; i++) {
		const struct pm_code_count *count = &table->counts.items[i];
		const struct pm_symbol *function = pm_function_at(binary, count->from_offset);
		if (!function)
			continue;
		unsigned last_size = layering->kind == PM_COUNT_RANGE ?
					     pm_binary_branch_size(binary, count->to_offset) :
					     1;
		uint64_t after = pm_saturating_add(count->to_offset, PM_MAX(last_size, 1));
		after = PM_MIN(after, pm_saturating_add(function->elf_addr, function->size));
		layering->steps[2 * i] = (struct step){ count->from_offset, count->count };
		layering->steps[2 * i + 1] = (struct step){ after, count->count, true };
	}
	return NULL;
}

struct pm_error *pm_coverage_init(struct pm_coverage *coverage,
				  const struct pm_binary_counts *counts, enum pm_count_kind kind,
				  unsigned jobs)
{
	PM_AUTO_FREE PM_VECTOR(struct step) steps = { 0 };
	size_t count = counts->tables[kind].counts.count;
	PM_TRY(PM_VECTOR_RESIZE(&steps, 2 * count));
	struct layering layering = { counts, kind, steps.items };
	PM_TRY(pm_parallel_for_ranges(jobs, count, COUNTS_PER_TASK, find_steps, &layering));
	PM_VECTOR_SORT_BY_WORD(&steps, address_of, NULL);
	uint64_t level = 0;
	int64_t carries = 0; /* a saturated level could not come down again */
	for (size_t i = 0; i + 1 < steps.count; i++) {
		const struct step *step = &steps.items[i];
		if (step->is_end)
			carries -= __builtin_sub_overflow(level, step->count, &level);
		else
			carries += __builtin_add_overflow(level, step->count, &level);
		if (step->elf_addr < step[1].elf_addr && (level || carries))
			PM_TRY(PM_VECTOR_PUSH(
				&coverage->spans,
				(struct pm_covered_span){ step->elf_addr, step[1].elf_addr,
							  carries ? UINT64_MAX : level }));
	}
	return NULL;
}

void pm_coverage_fini(struct pm_coverage *coverage)
{
	PM_VECTOR_FINI(&coverage->spans);
}

struct pm_heat pm_coverage_heat(const struct pm_coverage *coverage, uint64_t start_elf_addr,
				uint64_t end_elf_addr)
{
	size_t hint = 0;
	return pm_coverage_next_heat(coverage, start_elf_addr, end_elf_addr, &hint);
}

struct pm_heat pm_coverage_next_heat(const struct pm_coverage *coverage, uint64_t start_elf_addr,
				     uint64_t end_elf_addr, size_t *hint)
{
	const struct pm_covered_span *spans = coverage->spans.items;
	struct pm_heat heat = { 0 };
	for (size_t i = PM_COUNT_UP_TO_NEAR(spans, coverage->spans.count, end_elf_addr,
					    start_elf_addr, hint);
	     i < coverage->spans.count && spans[i].start_elf_addr < end_elf_addr; i++) {
		uint64_t bytes = PM_MIN(spans[i].end_elf_addr, end_elf_addr) -
				 PM_MAX(spans[i].start_elf_addr, start_elf_addr);
		heat.highest = PM_MAX(heat.highest, spans[i].count);
		heat.sum =
			pm_saturating_add(heat.sum, pm_saturating_multiply(bytes, spans[i].count));
	}
	return heat;
}
