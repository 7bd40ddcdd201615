#include "job/compiler_profile.h"

#include "base/text.h"
#include "format/gcov/gcov.h"
#include "job/load_branches.h"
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
	struct pm_job *job;
	struct pm_afdo afdo;
	const char *output;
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

static struct pm_error *parse_gcov_version(const char *text, uint64_t *out)
{
	if (text && (!pm_text_parse_u64(text, out) || !*out ||
		     (*out > PM_GCOV_NEWEST_VERSION && *out != PM_GCOV_LEGACY_VERSION)))
		return pm_error_new(
			PM_EUSAGE, "the gcov version is 1 (%s), 2 (%s) or 3 (%s), not '%s'",
			pm_gcov_readers(1), pm_gcov_readers(2), pm_gcov_readers(3), text);
	return NULL;
}

static struct pm_error *parse_threshold(const char *text, double *out)
{
	char *end;
	*out = strtod(text, &end);
	if (end == text || *end || !(*out >= 0 && *out < 1))
		return pm_error_new(PM_EUSAGE,
				    "the threshold is a share below 1, such as 0.000005, not '%s'",
				    text);
	return NULL;
}

static struct pm_error *read_options(const struct pm_job *job, struct pm_afdo_options *options)
{
	const char *suffixes = pm_job_text(job, "suffixes", "selected");
	options->suffixes = pm_text_equal(suffixes, "all")  ? PM_CUT_ALL_SUFFIXES :
			    pm_text_equal(suffixes, "none") ? PM_CUT_NO_SUFFIXES :
							      PM_CUT_SELECTED_SUFFIXES;
	options->ignores_branches = pm_job_has(job, "no-branches");
	options->ignores_probes = pm_job_has(job, "no-probes");
	options->ignores_factors = pm_job_has(job, "no-factors");
	options->is_flow_sensitive = pm_job_has(job, "flow-sensitive");
	options->counts_contexts = pm_job_has(job, "context");
	options->keeps_cold_contexts = pm_job_has(job, "cold-contexts");
	options->lists_cold_symbols = pm_job_has(job, "symbol-list");
	options->is_partial = pm_job_has(job, "partial");
	options->llvm.compresses = pm_job_has(job, "compress");
	options->llvm.compresses_symbols = pm_job_has(job, "compress-symbol-list");
	options->llvm.hashes_names = pm_job_has(job, "md5");
	options->llvm.splits_layout = pm_job_has(job, "split-layout");
	options->stripped_functions = pm_job_text(job, "strip-functions", NULL);
	PM_TRY(parse_gcov_version(pm_job_text(job, "gcov-version", NULL), &options->gcov_version));
	PM_TRY(parse_threshold(pm_job_text(job, "threshold", "0"), &options->threshold));
	PM_TRY(pm_job_number(job, "max-targets", 0, UINT32_MAX, &options->max_call_targets));
	return pm_job_number(job, "context-depth", 1, PM_MAX_CONTEXT_DEPTH,
			     &options->context_depth);
}

static void note_idle_flags(struct pm_job *job, enum pm_compiler compiler)
{
	static const struct pm_flag for_llvm[] = { PM_EXTENSIBLE_FLAGS, { 0 } };
	static const struct pm_flag for_gcc[] = { PM_GCOV_FLAGS, { 0 } };
	if (compiler == PM_COMPILER_GCC)
		pm_job_note_idle(job, for_llvm, "gcov output");
	else
		pm_job_note_idle(job, for_gcc, "llvm output");
}

static void note_flags_for_samples(struct pm_job *job)
{
	static const char *const names[] = { "threshold", "no-branches", "no-probes",
					     "symbol-list" };
	for (size_t i = 0; i < PM_COUNTOF(names); i++) {
		if (pm_job_has(job, names[i]))
			pm_notes_item(job->notes, PM_NOTE_WARNING,
				      "these flags have no effect on stored profiles, only on "
				      "recordings",
				      "--%s", names[i]);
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
		note_idle_flags(conversion->job, profile->compiler);
	PM_TRY(PM_VECTOR_PUSH(&conversion->results, (struct result){ .path = path }));
	return pm_afdo_encode(&conversion->afdo, profile,
			      &conversion->results.items[conversion->results.count - 1].bytes);
}

static struct pm_error *add_file_in_folder(void *context, const struct pm_target *target,
					   struct pm_compiler_profile *profile)
{
	struct conversion *conversion = context;
	struct pm_job *job = conversion->job;
	const char *slash = pm_text_ends_with(conversion->output, "/") ? "" : "/";
	const char *ending = profile->compiler == PM_COMPILER_GCC ? ".gcov" : ".prof";
	PM_SCOPED(pm_buffer) stem = { 0 };
	pm_text_put_file_name(&stem, target->name);
	const char *path = pm_arena_printf(&job->arena, "%s%s%s%s", conversion->output, slash,
					   pm_buffer_string(&stem), ending);
	PM_TRY(pm_buffer_check(&stem));
	const char *pattern =
		pm_arena_printf(&job->arena, "%s%sNAME%s", conversion->output, slash, ending);
	PM_TRY_ALLOC(path && pattern);
	PM_TRY(add_result(conversion, profile, path));
	pm_afdo_note_use(&conversion->afdo, profile,
			 conversion->afdo.pgo.targets.count > 1 ? pattern : path);
	return NULL;
}

static struct pm_error *save_results(struct conversion *conversion)
{
	struct pm_job *job = conversion->job;
	PM_TRY(pm_job_check(job));
	if (conversion->afdo.receive && mkdir(conversion->output, ACCESSPERMS) != 0 &&
	    errno != EEXIST)
		return pm_error_system(errno, "cannot make the folder %s", conversion->output);
	PM_VECTOR_EACH(result, &conversion->results)
		PM_TRY(pm_job_stage(job, result->path, &result->bytes, &result->staged));
	PM_TRY(pm_job_set(job, "output", conversion->output));
	PM_VECTOR_EACH(result, &conversion->results)
		PM_TRY(pm_output_commit(result->staged));
	return NULL;
}

/** Decompresses the debug info and sorts the symbols while other threads count the samples. */
static void open_debug_info(void *context)
{
	struct pm_job *job = context;
	struct pm_binary *binary;
	PM_AUTO(pm_error) reported_later =
		pm_binaries_open(job->pipeline.binaries, job->search.binaries[0], &binary);
	if (reported_later)
		return;
	pm_source_is_available(binary);
	pm_binary_symbol_at(binary, 0);
}

struct pm_error *pm_job_write_compiler_profile(struct pm_job *job, enum pm_compiler compiler,
					       enum pm_llvm_form form)
{
	const char *output = pm_job_text(job, "output", "-");
	PM_SCOPED(conversion) conversion = { job,
					     { { compiler, form }, .context = &conversion },
					     output };
	struct pm_afdo *afdo = &conversion.afdo;
	struct stat status;
	if (pm_text_ends_with(output, "/") ||
	    (stat(output, &status) == 0 && S_ISDIR(status.st_mode)))
		afdo->receive = add_file_in_folder;
	PM_TRY(read_options(job, &afdo->options));
	PM_TRY(pm_afdo_prepare(afdo));
	job->pipeline.errand = job->search.binary_count == 1 ? open_debug_info : NULL;
	job->pipeline.errand_context = job;
	PM_TRY(pm_job_load_branches(job, afdo->options.counts_contexts ? &afdo->contexts : NULL,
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
