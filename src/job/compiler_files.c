#include "job/compiler_files.h"

#include "format/gcov/gcov.h"

#define MAX_PROFILE_BYTES (2 * PM_GIB)

struct pm_error *pm_compiler_file_read(struct pm_input *input, struct pm_compiler_profile *profile)
{
	bool is_gcov = pm_gcov_recognize(input);
	enum pm_llvm_form form = pm_llvm_form_of(input);
	if (!is_gcov && form == PM_LLVM_NONE)
		return pm_error_new(PM_EUNSUPPORTED, "not an LLVM or GCC sample profile");
	if (!is_gcov && form == PM_LLVM_TEXT) {
		PM_SCOPED(pm_lines) lines = { .input = input };
		return pm_llvm_read_text(&lines, profile);
	}
	PM_SCOPED(pm_buffer) bytes = { 0 };
	PM_TRY(pm_input_read_rest(input, MAX_PROFILE_BYTES, &bytes));
	return (is_gcov ? pm_gcov_read : pm_llvm_read_binary)(bytes.data, bytes.size, profile);
}

struct pm_error *pm_job_check_source_filter(const struct pm_job *job)
{
	if (!pm_filter_is_empty(&job->pipeline.filter))
		return pm_error_new(PM_EUSAGE, "a compiler profile has no events, threads or times "
					       "to filter by; filter its recording instead");
	return NULL;
}

struct pm_error *pm_job_load_source(struct pm_job *job, struct pm_input *input,
				    struct pm_load *load)
{
	PM_SCOPED(pm_compiler_profile) part = { 0 };
	PM_TRY(pm_job_check_source_filter(job));
	PM_TRY(pm_compiler_file_read(input, &part));
	if (!pm_compiler_profile_has_counts(&part))
		pm_notes_item(job->notes, PM_NOTE_WARNING, "empty profiles", "%s", input->name);
	return pm_compiler_profile_merge(load->source, &part, load->weight, NULL);
}

struct pm_error *pm_job_dump_source(struct pm_job *job, struct pm_input *input)
{
	PM_SCOPED(pm_compiler_profile) profile = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_compiler_file_read(input, &profile));
	PM_TRY(pm_compiler_profile_order(&profile, job->pipeline.jobs));
	if (profile.compiler == PM_COMPILER_GCC)
		pm_gcov_dump(&profile, &text);
	else
		pm_llvm_write_text(&profile, &text);
	if (!text.size && !text.failed)
		return pm_error_new(PM_EEMPTY, "the profile is empty; make it again from its "
					       "recording with `perfmill convert`");
	return pm_job_save(job, &text);
}
