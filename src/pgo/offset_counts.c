#include "pgo/offset_counts.h"

#include "base/text.h"
#include "perfdata/traced.h"
#include "pgo/code_lookup.h"

/** False for a place that is not in @target. */
static bool to_file_offset(const struct pm_pgo *pgo, const struct pm_target *target,
			   const struct pm_module *module, uint64_t *offset)
{
	if (!target->modules[module->index])
		return false;
	if (module->kind == PM_MODULE_FILE)
		return true;
	uint64_t elf_addr;
	if (target->binary)
		return pm_binary_locate(target->binary, module, *offset, &elf_addr) &&
		       pm_binary_file_offset(target->binary, elf_addr, offset);
	pm_notes_add(pgo->notes, PM_NOTE_WARNING,
		     "without the file %s, offsets count from where it was loaded, not from the "
		     "start of the file",
		     target->path);
	return true;
}

struct pm_error *pm_offset_counts_select(struct pm_pgo *pgo, struct pm_branch_profile *out)
{
	PM_TRY(pm_pgo_find_targets(pgo));
	struct pm_target *target = pgo->targets.items;
	PM_TRY(pm_target_match(pgo, target));
	const struct pm_module *modules = pgo->branches.modules.modules.items;
	/* As simpleperf has it, a branch that leaves a trace goes to 0. */
	bool keeps_exits =
		pgo->branches.event && pm_text_equal(pgo->branches.event, PM_TRACED_COUNTS_EVENT);
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++) {
		PM_VECTOR_EACH(count, &pgo->branches.tables[kind].counts) {
			struct pm_code_count kept = { 0, 0, count->from_offset, count->to_offset,
						      count->count };
			if (to_file_offset(pgo, target, &modules[count->from_module],
					   &kept.from_offset) &&
			    ((keeps_exits &&
			      modules[count->to_module].kind == PM_MODULE_UNMAPPED) ||
			     to_file_offset(pgo, target, &modules[count->to_module],
					    &kept.to_offset)))
				PM_TRY(pm_count_table_add(&out->tables[kind], &kept));
		}
	}
	return pm_branch_profile_is_empty(out) ? pm_target_idle_error(pgo, target) : NULL;
}

/** The file does not say which addresses came with ranges, so its readers cannot warn of this. */
static void note_plain_samples(const struct pm_pgo *pgo, const struct pm_branch_profile *written)
{
	uint64_t plain_samples =
		pm_saturating_add(pgo->branches.plain_samples, written->plain_samples);
	double samples = (double)written->plain_samples + (double)pgo->samples;
	if (written->tables[PM_COUNT_RANGE].counts.count &&
	    (double)plain_samples > PM_NOTABLE_SHARE * samples)
		pm_notes_count(pgo->notes, PM_NOTE_WARNING, plain_samples,
			       "a profile made from this file will leave out {count} sample{s} "
			       "without a branch stack, which cannot be added to those with one; "
			       "keep them in a file of their own");
}

void pm_offset_counts_finish(const struct pm_pgo *pgo, struct pm_branch_profile *counts)
{
	const char *name = pgo->targets.items->name;
	note_plain_samples(pgo, counts);
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		pm_count_table_sort(&counts->tables[kind]);
	pm_notes_add(pgo->notes, PM_NOTE_SUMMARY, "%s%s%zu ranges, %zu addresses, %zu branches",
		     name, *name ? ": " : "", counts->tables[PM_COUNT_RANGE].counts.count,
		     counts->tables[PM_COUNT_ADDRESS].counts.count,
		     counts->tables[PM_COUNT_BRANCH].counts.count);
}
