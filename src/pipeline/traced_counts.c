#include "pipeline/traced_counts.h"

#include "arch/stack_effect.h"
#include "object/kernel/addresses.h"
#include "perfdata/traced.h"

#define INSTRUCTION_BYTES 4
/* Without the binary and without a further sampled branch, a range is believed this far. */
#define MAX_BLIND_BYTES (4 * PM_KIB)

struct place {
	uint32_t module;
	uint64_t offset;
	bool has_offset;
};

static struct pm_error *find_place(struct pm_branch_tally *tally, const struct pm_view *view,
				   uint64_t vaddr, struct place *out)
{
	const struct pm_mapping *mapping = vaddr ? pm_view_find(view, vaddr) : NULL;
	*out = (struct place){ .has_offset =
				       mapping && mapping->module->kind != PM_MODULE_ANONYMOUS };
	if (out->has_offset)
		out->offset =
			pm_kernel_safe_offset(mapping->module, pm_mapping_offset(mapping, vaddr));
	return pm_branch_tally_add_module(tally, mapping ? mapping->module : NULL, &out->module);
}

static struct pm_error *add(struct pm_count_table *table, struct place from, struct place to,
			    uint64_t count)
{
	return pm_count_table_add(table, &(struct pm_code_count){ from.module, to.module,
								  from.offset, to.offset, count });
}

static struct pm_error *add_count(struct pm_branch_tally *tally, const struct pm_view *view,
				  const struct pm_traced_count *count, uint64_t time_ns)
{
	struct pm_count_table *tables = tally->counts.tables;
	struct place start;
	struct place from;
	struct place to;
	PM_TRY(find_place(tally, view, count->start_vaddr, &start));
	PM_TRY(find_place(tally, view, count->from_vaddr, &from));
	PM_TRY(find_place(tally, view, count->to_vaddr, &to));
	struct pm_code_count branch = { from.module, to.module, from.offset, to.offset,
					count->count };
	tally->samples += count->count;
	if (count->kind >= PM_COUNTED_OPERATION)
		PM_TRY(pm_count_table_add(
			&tables[PM_COUNT_ADDRESS],
			&(struct pm_code_count){ from.module, from.module, from.offset, from.offset,
						 count->count, .first_ns = time_ns }));
	if (start.has_offset && start.module == from.module && start.offset <= from.offset)
		PM_TRY(add(&tables[PM_COUNT_RANGE], start, from, count->count));
	if (count->kind == PM_COUNTED_NOT_TAKEN)
		return add(&tally->not_taken, from, from, count->count);
	if (count->kind == PM_COUNTED_OPERATION ||
	    (count->kind == PM_COUNTED_RUN && !count->to_vaddr))
		return NULL;
	tally->has_sampled_branches |= count->kind > PM_COUNTED_OPERATION;
	branch.mispredicted = count->kind == PM_COUNTED_MISPREDICTED ? count->count : 0;
	return pm_count_table_add(&tables[PM_COUNT_BRANCH], &branch);
}

struct pm_error *pm_traced_counts_add(struct pm_branch_tally *tally, const struct pm_view *view,
				      const struct pm_sample *sample)
{
	for (size_t i = 0; i < pm_sample_traced_counts(sample); i++) {
		const struct pm_traced_count count = pm_sample_traced_count(sample, i);
		PM_TRY(add_count(tally, view, &count, sample->who.time_ns));
	}
	return NULL;
}

static struct pm_error *add_table(struct pm_count_table *sum, const struct pm_count_table *part)
{
	PM_VECTOR_EACH(count, &part->counts)
		PM_TRY(pm_count_table_add(sum, count));
	return NULL;
}

struct pm_error *pm_traced_counts_merge(struct pm_branch_tally *sum,
					const struct pm_branch_tally *part)
{
	uint32_t id;
	PM_VECTOR_EACH(module, &part->modules)
		PM_TRY(pm_branch_tally_add_module(sum, *module, &id));
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		PM_TRY(add_table(&sum->counts.tables[kind], &part->counts.tables[kind]));
	sum->samples += part->samples;
	sum->has_sampled_branches |= part->has_sampled_branches;
	return add_table(&sum->not_taken, &part->not_taken);
}

/** What the samples say of one address. */
struct site {
	uint32_t module;
	uint64_t offset;
	bool is_branch;
	uint64_t arrivals;
	uint64_t not_taken;
};

typedef PM_VECTOR(struct site) site_list;

static void site_list_fini(site_list *sites)
{
	PM_VECTOR_FINI(sites);
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left;
	const struct site *b = right;
	int order = PM_COMPARE(a->module, b->module);
	return order ? order : PM_COMPARE(a->offset, b->offset);
}

static struct pm_error *list_sites(const struct pm_branch_tally *tally, site_list *sites)
{
	PM_VECTOR_EACH(branch, &tally->counts.tables[PM_COUNT_BRANCH].counts) {
		PM_TRY(PM_VECTOR_PUSH(
			sites, (struct site){ branch->from_module, branch->from_offset, true }));
		PM_TRY(PM_VECTOR_PUSH(sites, (struct site){ branch->to_module, branch->to_offset,
							    .arrivals = branch->count }));
	}
	PM_VECTOR_EACH(branch, &tally->not_taken.counts)
		PM_TRY(PM_VECTOR_PUSH(sites,
				      (struct site){ branch->from_module, branch->from_offset, true,
						     .not_taken = branch->count }));
	PM_VECTOR_SORT(sites, compare_sites);
	struct site *last = sites->items;
	for (const struct site *site = last + 1; site < sites->items + sites->count; site++) {
		if (compare_sites(last, site) != 0) {
			*++last = *site;
			continue;
		}
		last->is_branch |= site->is_branch;
		last->arrivals += site->arrivals;
		last->not_taken += site->not_taken;
	}
	sites->count = (size_t)(last + 1 - sites->items);
	return NULL;
}

/** The first branch from @offset on that lies before @end, which was not sampled; else @end. */
static uint64_t find_branch(struct pm_binary *binary, const struct pm_module *module,
			    uint64_t offset, uint64_t end)
{
	uint64_t elf_addr;
	struct pm_section code;
	if (!binary || !pm_binary_module_address(binary, module, offset, &elf_addr) ||
	    !pm_binary_bytes_at(binary, elf_addr, &code))
		return end;
	for (size_t at = 0; at < end - offset; at += INSTRUCTION_BYTES) {
		if (code.size - at < 2 * INSTRUCTION_BYTES ||
		    pm_transfer_of(PM_ARCH_AARCH64, code.bytes + at, INSTRUCTION_BYTES, 0).transfer)
			return offset + at;
	}
	return end;
}

/**
 * This is autofdo's rule. A weight flows down the code: what arrives at a target is added to it,
 * and past a branch it is what was not taken there. Once it is 0, it is until the next target.
 */
static struct pm_error *infer_in_module(struct pm_branch_tally *tally, struct pm_binary *binary,
					const struct site *site, const struct site *end)
{
	struct pm_count_table *ranges = &tally->counts.tables[PM_COUNT_RANGE];
	const struct pm_module *module = tally->modules.items[site->module];
	struct place start = { site->module };
	uint64_t weight = 0;
	uint64_t blind_end = 0;
	for (; site <= end; site++) {
		uint64_t next = site < end ? site->offset : PM_MAX(blind_end, start.offset);
		uint64_t branch = weight ? find_branch(binary, module, start.offset, next) : next;
		if (branch < next || site == end || site->arrivals) {
			uint64_t last = branch < next ? branch : next - INSTRUCTION_BYTES;
			if (next - start.offset >= INSTRUCTION_BYTES)
				PM_TRY(add(ranges, start, (struct place){ start.module, last },
					   weight));
			weight = branch < next ? 0 : weight;
			start.offset = next;
		}
		if (site == end)
			break;
		weight = pm_saturating_add(weight, site->arrivals);
		if (site->arrivals)
			blind_end = pm_saturating_add(next, MAX_BLIND_BYTES);
		if (site->is_branch && start.offset <= next) {
			PM_TRY(add(ranges, start, (struct place){ start.module, next }, weight));
			weight = weight ? site->not_taken : 0;
			start.offset = next + INSTRUCTION_BYTES;
		}
	}
	return NULL;
}

struct pm_error *pm_traced_counts_infer_ranges(struct pm_branch_tally *tally,
					       struct pm_binaries *binaries)
{
	if (!tally->has_sampled_branches) {
		/* Sampled loads and stores are samples like any other. */
		bool has_runs = tally->counts.tables[PM_COUNT_RANGE].counts.count;
		tally->counts.plain_samples = has_runs ? 0 : tally->samples;
		return NULL;
	}
	__attribute__((cleanup(site_list_fini))) site_list sites = { 0 };
	PM_TRY(list_sites(tally, &sites));
	for (const struct site *end, *first = sites.items; first < sites.items + sites.count;
	     first = end) {
		for (end = first; end < sites.items + sites.count && end->module == first->module;)
			end++;
		const struct pm_module *module = tally->modules.items[first->module];
		struct pm_found_binary found = { 0 };
		if (!module || module->kind >= PM_MODULE_KERNEL_CODE)
			continue;
		PM_TRY(pm_binaries_find(binaries, module, &found));
		PM_TRY(infer_in_module(tally, found.binary, first, end));
	}
	return NULL;
}
