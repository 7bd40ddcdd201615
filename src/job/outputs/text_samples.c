#include "format/text_samples.h"

#include "base/text.h"
#include "job/convert.h"
#include "job/load_branches.h"
#include "job/targets.h"

#include <inttypes.h>

/** False for a place that is not in @target. */
static bool to_file_offset(struct pm_job *job, const struct pm_target *target,
			   const struct pm_module *module, uint64_t *offset)
{
	if (!target->modules[module->index])
		return false;
	if (module->kind == PM_MODULE_FILE)
		return true;
	uint64_t elf_addr;
	if (target->binary)
		return pm_place_in_binary(target->binary, module, *offset, &elf_addr) &&
		       pm_binary_file_offset(target->binary, elf_addr, offset);
	pm_notes_add(job->notes, PM_NOTE_WARNING,
		     "without the file %s, offsets count from where it was loaded, not from the "
		     "start of the file",
		     target->path);
	return true;
}

static struct pm_error *select_counts(struct pm_job *job, const struct pm_branch_profile *all,
				      const struct pm_target *target, struct pm_branch_profile *out)
{
	const struct pm_module *modules = all->modules.modules.items;
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++) {
		PM_VECTOR_EACH(count, &all->tables[kind].counts) {
			struct pm_code_count kept = { 0, 0, count->from_offset, count->to_offset,
						      count->count };
			if (to_file_offset(job, target, &modules[count->from_module],
					   &kept.from_offset) &&
			    to_file_offset(job, target, &modules[count->to_module], &kept.to_offset))
				PM_TRY(pm_count_table_add(&out->tables[kind], &kept));
		}
		pm_count_table_sort(&out->tables[kind]);
	}
	return pm_branch_profile_is_empty(out) ? pm_target_is_idle(all, target) : NULL;
}

static struct pm_error *write_samples(struct pm_job *job)
{
	if (job->search.binary_count > 1)
		return pm_error_new(PM_EUSAGE, "text samples are about one binary; give one --binary");
	PM_SCOPED(pm_branch_profile) all = { 0 };
	PM_SCOPED(pm_branch_profile) selected = { 0 };
	PM_SCOPED(pm_targets) targets = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	job->search.allows_missing_binaries = true;
	PM_TRY(pm_job_load_branches(job, NULL, &all, NULL));
	PM_TRY(pm_job_find_targets(job, &all, &targets));
	struct pm_target *target = &targets.list.items[0];
	PM_TRY(pm_job_match_target(job, &all, target));
	PM_TRY(select_counts(job, &all, target, &selected));
	pm_text_samples_write(&selected, &text);
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "%s%s%zu ranges, %zu addresses, %zu branches",
		     target->name, *target->name ? ": " : "",
		     selected.tables[PM_COUNT_RANGE].counts.count,
		     selected.tables[PM_COUNT_ADDRESS].counts.count,
		     selected.tables[PM_COUNT_BRANCH].counts.count);
	return pm_job_save(job, &text);
}

const struct pm_output_format pm_output_text_samples = {
	.name = "text-samples",
	.read_by = "autofdo's --profiler=text",
	.write = write_samples,
};
