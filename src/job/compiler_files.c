#include "job/compiler_files.h"

#include "format/gcov/gcov.h"
#include "job/format.h"
#include "job/output.h"
#include "job/refit.h"
#include "job/save_flame.h"
#include "pgo/compare.h"

#define MAX_PROFILE_BYTES (2 * PM_GIB)

/** Fills in the empty @profile from a file of either compiler, in any form. */
static struct pm_error *read_profile(struct pm_input *input, struct pm_compiler_profile *profile)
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

static struct pm_error *check_no_filter(const struct pm_job *job)
{
	if (pm_job_is_filtered(job))
		return pm_error_new(PM_EUSAGE, "a compiler profile has no events, threads or times "
					       "to filter by; filter its recording instead");
	return NULL;
}

struct pm_error *pm_job_load_compiler_file(const struct pm_job *job, struct pm_input *input,
					   struct pm_load *load)
{
	PM_SCOPED(pm_compiler_profile) part = { 0 };
	PM_TRY(check_no_filter(job));
	PM_TRY(read_profile(input, &part));
	if (!pm_compiler_profile_has_counts(&part))
		pm_notes_item(job->notes, PM_NOTE_WARNING, "empty profiles", "%s", input->name);
	if (load->refit)
		PM_TRY(pm_refit_input(job, load->refit, input->name, &part));
	return pm_compiler_profile_merge(load->compiler, &part, load->weight, NULL);
}

struct pm_error *pm_job_dump_compiler_file(const struct pm_job *job, struct pm_input *input)
{
	PM_SCOPED(pm_compiler_profile) profile = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(read_profile(input, &profile));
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

static struct pm_error *compare(struct pm_input *before, struct pm_input *after,
				struct pm_compiler_comparison *out)
{
	PM_SCOPED(pm_compiler_profile) first = { 0 };
	PM_SCOPED(pm_compiler_profile) second = { 0 };
	PM_TRY(pm_error_wrap(read_profile(before, &first), "%s", before->name));
	PM_TRY(pm_error_wrap(read_profile(after, &second), "%s", after->name));
	PM_TRY(pm_compiler_compare(&first, &second, out));
	if (!out->totals[0] || !out->totals[1])
		return pm_error_new(PM_EEMPTY, "%s is empty, so there is nothing to compare",
				    out->totals[0] ? after->name : before->name);
	return NULL;
}

static struct pm_error *check_settings(const struct pm_job *job)
{
	static const struct pm_flag for_stacks[] = { PM_FLAME_FLAGS, { 0 } };
	const struct pm_output_format *format = pm_format_of_path(job->output);
	if (format)
		return pm_error_new(PM_EUSAGE,
				    "a comparison of compiler profiles is a table, and cannot be "
				    "written as %s; name a .txt file",
				    format->name);
	pm_job_note_idle(job, for_stacks, "compiler profiles");
	return check_no_filter(job);
}

struct pm_error *pm_job_diff_compiler_files(const struct pm_job *job, struct pm_input *before,
					    struct pm_input *after)
{
	PM_SCOPED(pm_compiler_comparison) comparison = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(check_settings(job));
	PM_TRY(compare(before, after, &comparison));
	pm_compiler_comparison_put(&comparison, job->settings->is_verbose, &text);
	return pm_job_save(job, &text);
}

PM_DEFINE_OPTIONS(pm_overlap_options, .cutoff_percent = 2);

static struct pm_error *print_overlap(const struct pm_job *job)
{
	const struct pm_overlap_options *options = PM_OPTIONS(job->settings, pm_overlap_options);
	PM_AUTO(pm_input) first = NULL;
	PM_AUTO(pm_input) second = NULL;
	PM_SCOPED(pm_compiler_comparison) comparison = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, job->settings->inputs.items[0].path, &first, &kind));
	PM_TRY(pm_job_open_input(job, job->settings->inputs.items[1].path, &second, &kind));
	PM_TRY(compare(first, second, &comparison));
	if (options->lists_functions)
		pm_compiler_comparison_put_hot(&comparison, options->cutoff_percent, &text);
	pm_buffer_printf(&text, "%.4f\n", comparison.function_overlap);
	return pm_job_save(job, &text);
}

const struct pm_command pm_command_overlap = { .run = print_overlap };

static struct pm_error *dump(const struct pm_job *job)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, pm_job_input_path(job), &input, &kind));
	return pm_error_wrap(pm_job_dump_compiler_file(job, input), "%s", input->name);
}

const struct pm_command pm_command_dump_compiler_file = { .run = dump };
