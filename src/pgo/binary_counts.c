#include "pgo/binary_counts.h"

#include "arch/branch_size.h"
#include "base/parallel.h"
#include "object/source.h"

#define MAX_GCC_MAJOR 63

bool pm_place_in_binary(struct pm_binary *binary, const struct pm_module *module, uint64_t offset,
			uint64_t *out_elf_addr)
{
	if (module->kind != PM_MODULE_ANONYMOUS)
		return pm_binary_module_address(binary, module, offset, out_elf_addr);
	*out_elf_addr = offset;
	return pm_binary_symbol_at(binary, offset) != NULL;
}

struct mapper {
	const struct pm_branch_profile *profile;
	const bool *is_binary;
	struct pm_binary_counts *counts;
};

static void move_place(const struct mapper *mapper, uint32_t *module, uint64_t *offset)
{
	bool is_inside = mapper->is_binary[*module] &&
			 pm_place_in_binary(mapper->counts->binary,
					    &mapper->profile->modules.modules.items[*module],
					    *offset, offset);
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
	mapper->counts->tables[kind] = table;
	mapper->counts->totals[kind] = total;
	return NULL;
}

struct pm_error *pm_binary_counts_init(struct pm_binary_counts *counts,
				       const struct pm_branch_profile *profile,
				       const bool *is_binary, struct pm_binary *binary,
				       unsigned jobs)
{
	struct mapper mapper = { profile, is_binary, counts };
	counts->binary = binary;
	return pm_parallel_for(jobs, PM_COUNT_KINDS, move_table, &mapper);
}

void pm_binary_counts_fini(struct pm_binary_counts *counts)
{
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		pm_count_table_fini(&counts->tables[kind]);
}

unsigned pm_binary_branch_size(struct pm_binary *binary, uint64_t elf_addr)
{
	struct pm_section code;
	if (!pm_binary_bytes_at(binary, elf_addr, &code))
		return 1;
	return pm_branch_size(pm_binary_facts(binary)->architecture, code.bytes, code.size);
}

uint64_t pm_binary_counts_misfits(const struct pm_binary_counts *counts)
{
	uint64_t misfits = 0;
	PM_VECTOR_EACH(range, &counts->tables[PM_COUNT_RANGE].counts) {
		if (!pm_binary_branch_size(counts->binary, range->to_offset))
			misfits = pm_saturating_add(misfits, range->count);
	}
	return misfits;
}

/** Start-up files leave GCC's mark in Clang's programs too, so any other mark comes first. */
static struct pm_producer producer_in_comments(struct pm_binary *binary)
{
	struct pm_section marks;
	if (!pm_binary_section(binary, ".comment", &marks))
		return (struct pm_producer){ PM_COMPILER_UNKNOWN };
	if (memmem(marks.bytes, marks.size, "clang", strlen("clang")) ||
	    memmem(marks.bytes, marks.size, "rustc", strlen("rustc")))
		return (struct pm_producer){ PM_COMPILER_LLVM };
	bool is_gcc = memmem(marks.bytes, marks.size, "GCC: ", strlen("GCC: "));
	return (struct pm_producer){ is_gcc ? PM_COMPILER_GCC : PM_COMPILER_UNKNOWN };
}

static const struct pm_count_table *table_of_code(const struct pm_binary_counts *counts)
{
	return &counts->tables[counts->totals[PM_COUNT_RANGE] ? PM_COUNT_RANGE : PM_COUNT_ADDRESS];
}

struct pm_error *pm_binary_counts_load_source(const struct pm_binary_counts *counts, unsigned jobs)
{
	PM_AUTO_FREE PM_VECTOR(uint64_t) addresses = { 0 };
	const struct pm_symbol *function = NULL;
	PM_VECTOR_EACH(count, &table_of_code(counts)->counts) {
		if (function && count->from_offset - function->elf_addr < function->size)
			continue;
		function = pm_binary_symbol_at(counts->binary, count->from_offset);
		if (function)
			PM_TRY(PM_VECTOR_PUSH(&addresses, count->from_offset));
	}
	if (!addresses.count)
		return NULL;
	return pm_source_load(counts->binary, addresses.items, addresses.count, jobs);
}

struct pm_error *pm_binary_counts_producer(const struct pm_binary_counts *counts,
					   struct pm_producer *out)
{
	PM_AUTO_FREE struct pm_source_stack *stack = calloc(1, sizeof(*stack));
	PM_TRY_ALLOC(stack);
	uint64_t votes[MAX_GCC_MAJOR + 1] = { 0 }; /* by GCC's version, and LLVM's at 0 */
	uint64_t most_votes = 0;
	bool has_debug_info = false;
	struct pm_producer producer = { 0 };
	struct pm_producer winner = { 0 };
	const struct pm_symbol *function = NULL;
	PM_VECTOR_EACH(count, &table_of_code(counts)->counts) {
		const struct pm_symbol *symbol =
			pm_binary_symbol_at(counts->binary, count->from_offset);
		if (symbol && symbol != function) {
			PM_TRY(pm_source_lookup(counts->binary, count->from_offset, stack));
			producer = pm_producer_from(stack->depth ? stack->producer : "");
			has_debug_info |= stack->depth != 0;
			function = symbol;
		}
		if (!symbol || !producer.compiler)
			continue;
		uint64_t *tally = &votes[PM_MIN(producer.gcc_major, MAX_GCC_MAJOR)];
		*tally = pm_saturating_add(*tally, count->count);
		winner = *tally > most_votes ? producer : winner;
		most_votes = PM_MAX(most_votes, *tally);
	}
	*out = has_debug_info ? winner : producer_in_comments(counts->binary);
	return NULL;
}
