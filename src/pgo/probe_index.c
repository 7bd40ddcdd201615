#include "pgo/probe_index.h"

struct pm_error *pm_probe_index_want(struct pm_probe_index *index, struct pm_binary *binary,
				     uint64_t elf_addr)
{
	const struct pm_symbol *symbol = pm_function_at(binary, elf_addr);
	PM_TRY_ALLOC(!symbol || pm_map_entry(&index->wanted, symbol->elf_addr));
	return NULL;
}

bool pm_probe_index_is_hot(const struct pm_probe_index *index, uint64_t elf_addr)
{
	const struct pm_symbol *symbol = pm_function_at(index->binary, elf_addr);
	return symbol && pm_map_find(&index->hot.by_address, symbol->elf_addr);
}

/** Nothing tells whose probes are whose when two functions share a name, so neither gets any. */
static struct pm_error *read_probes(struct pm_probe_index *index)
{
	PM_SCOPED(pm_map) by_hash = { 0 };
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_binary_symbols(index->binary, &symbols, &count));
	for (const struct pm_symbol *symbol = symbols; count--; symbol++) {
		size_t known = by_hash.count;
		struct pm_map_entry *entry = pm_map_entry(&by_hash, pm_name_hash(symbol->name));
		PM_TRY_ALLOC(entry);
		const struct pm_symbol *other = entry->pointer;
		if (by_hash.count > known && pm_map_find(&index->wanted, symbol->elf_addr))
			entry->pointer = (void *)symbol;
		else if (other && other->elf_addr != symbol->elf_addr)
			entry->pointer = NULL;
	}
	return pm_probes_init(&index->probes, index->binary, &by_hash);
}

static bool has_probes(const struct pm_probe_index *index, const struct pm_symbol *symbol)
{
	uint64_t end = pm_saturating_add(symbol->elf_addr, symbol->size);
	return pm_probes_from(&index->probes, symbol->elf_addr) <
	       pm_probes_from(&index->probes, end);
}

static struct pm_line_report report_on(const struct pm_probe_index *index)
{
	struct pm_line_report report = { index->hot.hot_count, index->hot.total_count };
	PM_VECTOR_EACH(function, &index->hot.list) {
		const struct pm_symbol *symbol = function->symbol;
		uint64_t end = pm_saturating_add(symbol->elf_addr, symbol->size);
		uint64_t heat = pm_coverage_heat(&index->hot.coverage, symbol->elf_addr, end).sum;
		report.heat = pm_saturating_add(report.heat, heat);
		if (has_probes(index, symbol))
			continue;
		report.heat_without_lines = pm_saturating_add(report.heat_without_lines, heat);
		report.split_functions += has_probes(index, function->aliases);
	}
	return report;
}

static void report_on_call(const struct pm_probe_index *index, const struct pm_code_count *branch,
			   struct pm_line_report *report)
{
	if (branch->from_module != PM_INSIDE || branch->to_module != PM_INSIDE ||
	    pm_binary_flow(index->binary, branch->from_offset).kind != PM_FLOW_CALL)
		return;
	const struct pm_symbol *caller = pm_function_at(index->binary, branch->from_offset);
	const struct pm_symbol *callee = pm_function_at(index->binary, branch->to_offset);
	if (!caller || !callee || !has_probes(index, caller) || !has_probes(index, callee))
		return;
	report->calls = pm_saturating_add(report->calls, branch->count);
	if (!pm_probes_call_at(&index->probes, branch->from_offset))
		report->calls_without_probes =
			pm_saturating_add(report->calls_without_probes, branch->count);
}

struct pm_error *pm_probe_index_init(struct pm_probe_index *index,
				     const struct pm_binary_counts *counts,
				     const struct pm_line_options *options,
				     struct pm_line_report *out)
{
	index->binary = counts->binary;
	PM_TRY(pm_hot_functions_init(&index->hot, counts, options));
	PM_VECTOR_EACH(function, &index->hot.list)
		PM_TRY_ALLOC(pm_map_entry(&index->wanted, function->symbol->elf_addr));
	PM_VECTOR_EACH(branch, &counts->tables[PM_COUNT_BRANCH].counts) {
		if (branch->from_module == PM_INSIDE)
			PM_TRY(pm_probe_index_want(index, counts->binary, branch->from_offset));
		if (branch->to_module == PM_INSIDE)
			PM_TRY(pm_probe_index_want(index, counts->binary, branch->to_offset));
	}
	PM_TRY(read_probes(index));
	*out = report_on(index);
	PM_VECTOR_EACH(branch, &counts->tables[PM_COUNT_BRANCH].counts)
		report_on_call(index, branch, out);
	return NULL;
}

void pm_probe_index_fini(struct pm_probe_index *index)
{
	pm_hot_functions_fini(&index->hot);
	pm_map_fini(&index->wanted);
	pm_probes_fini(&index->probes);
}

struct pm_error *pm_probe_index_name(const struct pm_probe_index *index, uint32_t function,
				     struct pm_compiler_profile *profile, uint32_t *out)
{
	const struct pm_probed_function *described = &index->probes.functions.items[function];
	return pm_interner_add(&profile->names, described->name, described->name_size, out);
}

/** Of a function's aliases, Clang knows it by the one that its probes have. */
static struct pm_error *name_symbol(const struct pm_probe_index *index,
				    const struct pm_symbol *symbol,
				    struct pm_compiler_profile *profile, uint32_t *out)
{
	const struct pm_probes *probes = &index->probes;
	size_t first = pm_probes_from(probes, symbol->elf_addr);
	if (!has_probes(index, symbol))
		return pm_interner_add(&profile->names, symbol->name,
				       pm_name_length(symbol->name, PM_SUFFIXES_LLVM), out);
	const struct pm_probe_scope *scope =
		&probes->scopes.items[probes->by_address.items[first].scope];
	while (scope->parent != PM_NO_PROBE_SCOPE)
		scope = &probes->scopes.items[scope->parent];
	return pm_probe_index_name(index, scope->function, profile, out);
}

struct pm_error *pm_probe_index_add_target(const struct pm_probe_index *index, uint64_t elf_addr,
					   uint64_t count, struct pm_compiler_profile *profile,
					   uint32_t line)
{
	const struct pm_symbol *callee = pm_function_at(index->binary, elf_addr);
	if (!callee || callee->elf_addr != elf_addr || pm_symbol_is_split_part(callee))
		return NULL;
	uint32_t name;
	PM_TRY(name_symbol(index, callee, profile, &name));
	return pm_compiler_add_target(profile, line, name, count);
}
