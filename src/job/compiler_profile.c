#include "job/compiler_profile.h"

#include "base/text.h"
#include "job/load_branches.h"
#include "job/output.h"
#include "job/pgo_flags.h"
#include "object/source.h"
#include "pgo/afdo.h"

#include <errno.h>
#include <sys/stat.h>

/** A file to write. None is put in place until every one is written. */
struct result {
	const char *path;
	struct pm_buffer bytes;
	struct pm_output *staged;
};

struct conversion {
	const struct pm_job *job;
	struct pm_afdo afdo;
	PM_VECTOR(struct result) results;
};

static void conversion_fini(struct conversion *conversion)
{
	pm_afdo_fini(&conversion->afdo);
	PM_VECTOR_EACH(result, &conversion->results) {
		pm_buffer_fini(&result->bytes);
		pm_output_close(result->staged);
	}
	PM_VECTOR_FINI(&conversion->results);
}

/** For a format that leaves the choice of compiler to each binary. */
static void note_flags_of_other_compiler(const struct pm_job *job, enum pm_compiler compiler)
{
	bool is_gcc = compiler == PM_COMPILER_GCC;
	PM_VECTOR_EACH(flag, &job->settings->given) {
		if (pm_flag_is_in(*flag, pm_afdo_flags) &&
		    !pm_flag_is_in(*flag, is_gcc ? pm_gcov_flags : pm_extensible_flags))
			pm_notes_add(job->notes, PM_NOTE_WARNING, "--%s has no effect on %s output",
				     (*flag)->name, is_gcc ? "gcov" : "llvm");
	}
}

static void note_flags_for_samples(const struct pm_job *job)
{
	PM_VECTOR_EACH(flag, &job->settings->given) {
		if (PM_FLAG_SETS(*flag, pm_afdo_options, threshold) ||
		    PM_FLAG_SETS(*flag, pm_afdo_options, ignores_branches) ||
		    PM_FLAG_SETS(*flag, pm_afdo_options, ignores_probes) ||
		    PM_FLAG_SETS(*flag, pm_afdo_options, lists_cold_symbols))
			pm_notes_item(job->notes, PM_NOTE_WARNING,
				      "these flags have no effect on stored profiles, only on "
				      "recordings",
				      "--%s", (*flag)->name);
	}
}

static struct pm_error *add_result(struct conversion *conversion,
				   struct pm_compiler_profile *profile, const char *path)
{
	PM_VECTOR_EACH(result, &conversion->results) {
		if (pm_text_equal(result->path, path))
			return pm_error_new(
				PM_EUSAGE,
				"two binaries would both be written to %s; convert them "
				"apart, or give a copy of one under another name",
				path);
	}
	if (!conversion->afdo.options.compiler)
		note_flags_of_other_compiler(conversion->job, profile->compiler);
	PM_TRY(PM_VECTOR_PUSH(&conversion->results, (struct result){ .path = path }));
	return pm_afdo_encode(&conversion->afdo, profile,
			      &conversion->results.items[conversion->results.count - 1].bytes);
}

static struct pm_error *add_file_in_folder(void *context, const struct pm_target *target,
					   struct pm_compiler_profile *profile)
{
	struct conversion *conversion = context;
	const struct pm_job *job = conversion->job;
	const char *slash = pm_text_ends_with(job->output, "/") ? "" : "/";
	const char *ending = profile->compiler == PM_COMPILER_GCC ? ".gcov" : ".prof";
	PM_SCOPED(pm_buffer) stem = { 0 };
	pm_text_put_file_name(&stem, target->name);
	const char *path = pm_arena_printf(job->arena, "%s%s%s%s", job->output, slash,
					   pm_buffer_string(&stem), ending);
	PM_TRY(pm_buffer_check(&stem));
	const char *pattern = pm_arena_printf(job->arena, "%s%sNAME%s", job->output, slash, ending);
	PM_TRY_ALLOC(path && pattern);
	PM_TRY(add_result(conversion, profile, path));
	pm_afdo_note_use(&conversion->afdo, profile,
			 conversion->afdo.pgo.targets.count > 1 ? pattern : path);
	return NULL;
}

static struct pm_error *save_results(struct conversion *conversion)
{
	const struct pm_job *job = conversion->job;
	PM_TRY(pm_job_check(job));
	if (conversion->afdo.receive && mkdir(job->output, ACCESSPERMS) != 0 && errno != EEXIST)
		return pm_error_system(errno, "cannot make the folder %s", job->output);
	PM_VECTOR_EACH(result, &conversion->results)
		PM_TRY(pm_job_stage(job, result->path, &result->bytes, &result->staged));
	PM_VECTOR_EACH(result, &conversion->results)
		PM_TRY(pm_output_commit(result->staged));
	return NULL;
}

/** Decompresses the debug info and sorts the symbols while other threads count the samples. */
static void open_debug_info(void *context)
{
	const struct pm_job *job = context;
	struct pm_binary *binary;
	PM_AUTO(pm_error) reported_later = pm_binaries_open(
		job->pipeline.binaries, job->settings->search.binaries[0], &binary);
	if (reported_later)
		return;
	pm_source_is_available(binary);
	pm_binary_symbol_at(binary, 0);
}

struct pm_error *pm_job_write_compiler_profile(const struct pm_job *job,
					       struct pm_compiler_format format)
{
	const char *output = job->output;
	PM_SCOPED(conversion) conversion = { job, .afdo.context = &conversion };
	struct pm_afdo *afdo = &conversion.afdo;
	afdo->options = *PM_OPTIONS(job->settings, pm_afdo_options);
	afdo->options.compiler = format.compiler;
	afdo->options.form = format.form;
	struct stat status;
	if (pm_text_ends_with(output, "/") ||
	    (stat(output, &status) == 0 && S_ISDIR(status.st_mode)))
		afdo->receive = add_file_in_folder;
	PM_TRY(pm_afdo_prepare(afdo));
	struct pm_job preloading = *job;
	preloading.pipeline.preload =
		job->settings->search.binary_count == 1 ? open_debug_info : NULL;
	preloading.pipeline.preload_context = &preloading;
	PM_TRY(pm_job_load_branches(&preloading,
				    afdo->options.counts_contexts ? &afdo->contexts : NULL,
				    &afdo->pgo, &afdo->sum));
	PM_TRY(pm_afdo_run(afdo));
	if (pm_branch_profile_is_empty(&afdo->pgo.branches))
		note_flags_for_samples(job);
	if (!afdo->receive) {
		PM_TRY(add_result(&conversion, &afdo->sum, output));
		pm_afdo_note_use(afdo, &afdo->sum, pm_text_equal(output, "-") ? "FILE" : output);
	}
	return save_results(&conversion);
}
