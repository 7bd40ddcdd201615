#include "job/compiler_profile.h"

#include "base/text.h"
#include "job/load.h"
#include "job/load_branches.h"
#include "job/output.h"
#include "job/pgo_flags.h"
#include "object/source.h"
#include "pgo/afdo.h"
#include "pgo/use_hint.h"
#include "profile/select.h"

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
	struct pm_stack_profile *stacks; /* loaded once a Go program needs them */
};

static void conversion_fini(struct conversion *conversion)
{
	pm_afdo_fini(&conversion->afdo);
	pm_stack_profile_free(conversion->stacks);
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
	if (!conversion->afdo.options.compiler)
		note_flags_of_other_compiler(conversion->job, profile->compiler);
	PM_TRY(PM_VECTOR_PUSH(&conversion->results, (struct result){ .path = path }));
	return pm_afdo_encode(&conversion->afdo, profile,
			      &conversion->results.items[conversion->results.count - 1].bytes);
}

/** Of two binaries of one name, a/test and b/test become a_test and b_test. */
static const char *distinct_ending(const struct pm_pgo *pgo, const struct pm_target *target)
{
	const char *start = target->name;
	PM_VECTOR_EACH(other, &pgo->targets) {
		while (target->has_namesake && other != target && start > target->path &&
		       pm_text_ends_with(other->path, start - 1)) {
			const char *slash =
				memrchr(target->path, '/', (size_t)(start - 1 - target->path));
			start = slash ? slash + 1 : target->path;
		}
	}
	return start;
}

static struct pm_error *path_in_folder(const struct conversion *conversion,
				       const struct pm_target *target, const char *ending,
				       const char **out)
{
	const struct pm_job *job = conversion->job;
	PM_SCOPED(pm_buffer) stem = { 0 };
	pm_text_put_file_name(&stem, distinct_ending(&conversion->afdo.pgo, target));
	*out = pm_arena_printf(job->arena, "%s%s%s%s", job->output,
			       pm_text_ends_with(job->output, "/") ? "" : "/",
			       pm_buffer_string(&stem), ending);
	PM_TRY(pm_buffer_check(&stem));
	PM_TRY_ALLOC(*out);
	PM_VECTOR_EACH(result, &conversion->results) {
		if (pm_text_equal(result->path, *out))
			return pm_error_new(
				PM_EUSAGE,
				"two binaries would both be written to %s; convert them "
				"apart, or give a copy of one under another name",
				*out);
	}
	return NULL;
}

static struct pm_error *add_file_in_folder(void *context, const struct pm_target *target,
					   struct pm_compiler_profile *profile)
{
	struct conversion *conversion = context;
	const char *path;
	PM_TRY(path_in_folder(conversion, target,
			      profile->compiler == PM_COMPILER_GCC ? ".gcov" : ".prof", &path));
	PM_TRY(add_result(conversion, profile, path));
	pm_note_profile_use(conversion->job->notes, profile, target->toolchain, path);
	return NULL;
}

static struct pm_error *make_folder(const char *path)
{
	if (mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST)
		return pm_error_system(errno, "cannot make the folder %s", path);
	return NULL;
}

static bool can_read_again(const struct pm_job *job)
{
	PM_VECTOR_EACH(input, &job->settings->inputs) {
		struct stat status;
		if (stat(input->path, &status) != 0 ||
		    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
			return false;
	}
	return true;
}

static struct pm_error *select_stacks(const struct pm_stack_profile *all,
				      const struct pm_target *target, struct pm_stack_profile *kept)
{
	PM_AUTO_FREE bool *modules = calloc(all->modules.modules.count + 1, sizeof(bool));
	PM_TRY_ALLOC(modules);
	const struct pm_build_id id = pm_binary_id(target->binary);
	PM_VECTOR_EACH(module, &all->modules.modules)
		modules[module->index] = module->build_id.size ?
						 pm_build_id_matches(&module->build_id, &id) :
						 pm_text_equal(module->path, target->path);
	const struct pm_stack_selection selection = { .modules = modules,
						      .drops_kernel_frames = true };
	return pm_stack_profile_add_selected(kept, all, &selection, 1);
}

static struct pm_error *add_go_file(void *context, const struct pm_target *target)
{
	struct conversion *conversion = context;
	struct pm_job job = *conversion->job;
	if (!can_read_again(&job))
		return pm_error_new(PM_EEMPTY, "%s " PM_GO_RECIPE, target->name);
	if (!conversion->stacks)
		PM_TRY(pm_job_load_stacks(&job, &conversion->stacks));
	PM_AUTO(pm_stack_profile) stacks = NULL;
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_stack_profile_new(&stacks));
	PM_TRY(select_stacks(conversion->stacks, target, stacks));
	if (!stacks->counts.count)
		return pm_target_idle_error(&conversion->afdo.pgo, target);
	PM_TRY(make_folder(job.output));
	PM_TRY(path_in_folder(conversion, target, ".pgo", &job.output));
	PM_TRY(pm_job_open_output(&job, &output));
	PM_TRY(pm_error_wrap(pm_format_of_path(job.output)->write_stacks(&job, stacks, output),
			     "%s", target->name));
	return PM_VECTOR_PUSH(&conversion->results,
			      (struct result){ job.output, .staged = PM_MOVE(output) });
}

static struct pm_error *save_results(struct conversion *conversion)
{
	const struct pm_job *job = conversion->job;
	PM_TRY(pm_job_check(job));
	if (conversion->afdo.receive)
		PM_TRY(make_folder(job->output));
	PM_VECTOR_EACH(result, &conversion->results) {
		if (!result->staged)
			PM_TRY(pm_job_stage(job, result->path, &result->bytes, &result->staged));
	}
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
	    (stat(output, &status) == 0 && S_ISDIR(status.st_mode))) {
		afdo->receive = add_file_in_folder;
		afdo->receive_go = add_go_file;
	}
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
		pm_note_profile_use(job->notes, &afdo->sum, afdo->toolchain,
				    pm_text_equal(output, "-") ? "FILE" : output);
	}
	return save_results(&conversion);
}
