#include "pgo/hot_functions.h"

#define LOWEST_THRESHOLD 10

/** A function that has split parts, which are known as its own by their names. */
struct family {
	uint64_t part_heat;
	struct pm_hot_function whole; /* zero unless it is hot */
};

struct search {
	const struct pm_coverage *coverage;
	uint64_t threshold;
	struct pm_interner names;
	PM_VECTOR(struct family) families;
};

static void search_fini(struct search *search)
{
	pm_interner_fini(&search->names);
	PM_VECTOR_FINI(&search->families);
}

static uint64_t heat_of(const struct search *search, const struct pm_symbol *symbol)
{
	uint64_t end = pm_saturating_add(symbol->elf_addr, symbol->size);
	return pm_coverage_heat(search->coverage, symbol->elf_addr, end).sum;
}

static struct family *find_family(const struct search *search, const char *name, size_t length)
{
	uint32_t id;
	return pm_interner_find(&search->names, name, length, &id) ? &search->families.items[id] :
								     NULL;
}

static struct pm_error *weigh_part(struct search *search, const struct pm_symbol *part)
{
	uint32_t id;
	PM_TRY(pm_interner_add(&search->names, part->name, pm_name_length_unsplit(part->name),
			       &id));
	PM_TRY(PM_VECTOR_RESIZE(&search->families, pm_interner_count(&search->names)));
	struct family *family = &search->families.items[id];
	family->part_heat = pm_saturating_add(family->part_heat, heat_of(search, part));
	return NULL;
}

static bool judge_whole(struct search *search, const struct pm_hot_function *whole)
{
	uint64_t heat = heat_of(search, whole->symbol);
	struct family *family = NULL;
	for (size_t i = 0; i < whole->alias_count && !family; i++)
		family =
			find_family(search, whole->aliases[i].name, strlen(whole->aliases[i].name));
	if (pm_saturating_add(heat, family ? family->part_heat : 0) <= search->threshold)
		return false;
	if (family)
		family->whole = *whole;
	return true;
}

static struct pm_error *add_wholes(struct pm_hot_functions *hot, struct search *search,
				   const struct pm_symbol *symbols, size_t count)
{
	for (size_t first = 0, next = 0; first < count; first = next) {
		while (next < count && symbols[next].elf_addr == symbols[first].elf_addr)
			next++;
		struct pm_hot_function whole = { &symbols[first], &symbols[first], 0 };
		/* Labels without a size, such as _stext, sort last and name no function. */
		while (first + whole.alias_count < next &&
		       whole.aliases[whole.alias_count].is_unsized == whole.symbol->is_unsized)
			whole.alias_count++;
		if (whole.symbol->is_plt || pm_symbol_is_split_part(whole.symbol))
			continue;
		hot->total_count++;
		if (judge_whole(search, &whole))
			PM_TRY(PM_VECTOR_PUSH(&hot->list, whole));
	}
	hot->hot_count = hot->list.count;
	return NULL;
}

/** The heat that a function must exceed to be in the profile. */
static uint64_t find_threshold(const struct pm_line_options *options,
			       const struct pm_coverage *coverage)
{
	if (!options->smallest_share)
		return 0;
	double total = (double)pm_coverage_heat(coverage, 0, UINT64_MAX).sum;
	double threshold = PM_MIN(total * options->smallest_share, (double)INT64_MAX);
	return PM_MAX((uint64_t)threshold, LOWEST_THRESHOLD);
}

struct pm_error *pm_hot_functions_init(struct pm_hot_functions *hot,
				       const struct pm_binary_counts *counts,
				       const struct pm_line_options *options)
{
	PM_TRY(pm_coverage_init(&hot->coverage, counts, options->kind, options->jobs));
	PM_SCOPED(search) search = { &hot->coverage, find_threshold(options, &hot->coverage) };
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_binary_symbols(counts->binary, &symbols, &count));
	PM_AUTO_FREE PM_VECTOR(struct pm_hot_function) parts = { 0 };
	for (size_t i = 0; i < count; i++) {
		if ((i && symbols[i].elf_addr == symbols[i - 1].elf_addr) ||
		    !pm_symbol_is_split_part(&symbols[i]))
			continue;
		PM_TRY(weigh_part(&search, &symbols[i]));
		PM_TRY(PM_VECTOR_PUSH(&parts,
				      (struct pm_hot_function){ &symbols[i], &symbols[i], 1 }));
	}
	PM_TRY(add_wholes(hot, &search, symbols, count));
	PM_VECTOR_EACH(part, &parts) {
		const char *name = part->symbol->name;
		const struct family *family =
			find_family(&search, name, pm_name_length_unsplit(name));
		if (family->whole.symbol) {
			part->aliases = family->whole.aliases;
			part->alias_count = family->whole.alias_count;
		}
		if (family->whole.symbol || family->part_heat > search.threshold)
			PM_TRY(PM_VECTOR_PUSH(&hot->list, *part));
	}
	PM_VECTOR_EACH(function, &hot->list) {
		struct pm_map_entry *entry =
			pm_map_entry(&hot->by_address, function->symbol->elf_addr);
		PM_TRY_ALLOC(entry);
		entry->pointer = function;
	}
	return NULL;
}

void pm_hot_functions_fini(struct pm_hot_functions *hot)
{
	pm_coverage_fini(&hot->coverage);
	PM_VECTOR_FINI(&hot->list);
	pm_map_fini(&hot->by_address);
}
