#include "format/text_samples.h"

#include "base/text.h"
#include "job/convert.h"
#include "job/load_branches.h"
#include "pgo/targets.h"

/* Hardware leaves the odd branch stack empty. */
#define NOTABLE_SHARE 0.05

/** False for a place that is not in @subject. */
static bool to_file_offset(struct pm_job *job, const struct pm_subject *subject,
			   const struct pm_module *module, uint64_t *offset)
{
	if (!subject->modules[module->index])
		return false;
	if (module->kind == PM_MODULE_FILE)
		return true;
	uint64_t elf_addr;
	if (subject->binary)
		return pm_place_in_binary(subject->binary, module, *offset, &elf_addr) &&
		       pm_binary_file_offset(subject->binary, elf_addr, offset);
	pm_notes_add(job->notes, PM_NOTE_WARNING,
		     "without the file %s, offsets count from where it was loaded, not from the "
		     "start of the file",
		     subject->path);
	return true;
}

static struct pm_error *select_counts(struct pm_job *job, const struct pm_branch_profile *all,
				      const struct pm_subject *subject,
				      struct pm_branch_profile *out)
{
	const struct pm_module *modules = all->modules.modules.items;
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++) {
		PM_VECTOR_EACH(count, &all->tables[kind].counts) {
			struct pm_code_count kept = { 0, 0, count->from_offset, count->to_offset,
						      count->count };
			if (to_file_offset(job, subject, &modules[count->from_module],
					   &kept.from_offset) &&
			    to_file_offset(job, subject, &modules[count->to_module],
					   &kept.to_offset))
				PM_TRY(pm_count_table_add(&out->tables[kind], &kept));
		}
	}
	return pm_branch_profile_is_empty(out) ? pm_subject_is_idle(all, subject) : NULL;
}

/** The file of the "add-to" setting joins last, so that it cannot hide an input that is empty. */
static struct pm_error *add_running_total(struct pm_job *job, struct pm_branch_profile *selected)
{
	const char *path = pm_job_text(job, "add-to", NULL);
	if (!path)
		return NULL;
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	if (!pm_text_samples_recognize(input))
		return pm_error_new(
			PM_EREFUSED,
			"%s holds no text samples to add to; give the output another name", path);
	PM_SCOPED(pm_lines) lines = { .input = input };
	bool has_more;
	PM_TRY(pm_error_wrap(pm_text_samples_read(&lines, 1, selected), "%s", path));
	PM_TRY(pm_error_wrap(pm_text_samples_find_more(&lines, &has_more), "%s", path));
	if (has_more)
		return pm_error_new(PM_EREFUSED,
				    "%s has counts after its third block, which would be lost; "
				    "give the output another name",
				    path);
	return NULL;
}

/** The file does not say which addresses came with ranges, so its readers cannot warn of this. */
static void note_plain_samples(struct pm_job *job, const struct pm_branch_profile *all,
			       const struct pm_branch_profile *written)
{
	uint64_t plain_samples = pm_saturating_add(all->plain_samples, written->plain_samples);
	double samples = (double)written->plain_samples;
	PM_VECTOR_EACH(count, &all->tables[PM_COUNT_ADDRESS].counts)
		samples += (double)count->count;
	if (written->tables[PM_COUNT_RANGE].counts.count &&
	    (double)plain_samples > NOTABLE_SHARE * samples)
		pm_notes_count(job->notes, PM_NOTE_WARNING, plain_samples,
			       "a profile made from this file will leave out {count} sample{s} "
			       "without a branch stack, which cannot be added to those with one; "
			       "keep them in a file of their own");
}

static struct pm_error *write_samples(struct pm_job *job)
{
	if (job->search.binary_count > 1)
		return pm_error_new(PM_EUSAGE,
				    "text samples are about one binary; give one --binary");
	PM_SCOPED(pm_branch_profile) all = { 0 };
	PM_SCOPED(pm_branch_profile) selected = { 0 };
	PM_SCOPED(pm_subjects) subjects = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	job->search.allows_missing_binaries = true;
	PM_TRY(pm_job_load_branches(job, NULL, &all, NULL));
	PM_TRY(pm_job_find_subjects(job, &all, &subjects));
	struct pm_subject *subject = &subjects.list.items[0];
	PM_TRY(pm_job_match_subject(job, &all, subject));
	PM_TRY(select_counts(job, &all, subject, &selected));
	PM_TRY(add_running_total(job, &selected));
	note_plain_samples(job, &all, &selected);
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		pm_count_table_sort(&selected.tables[kind]);
	pm_text_samples_write(&selected, &text);
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "%s%s%zu ranges, %zu addresses, %zu branches",
		     subject->name, *subject->name ? ": " : "",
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
