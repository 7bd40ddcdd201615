#include "job/compiler_profile.h"

#include "base/text.h"
#include "format/gcov/gcov.h"
#include "job/load_branches.h"
#include "object/source.h"
#include "pgo/producer.h"
#include "pgo/quality.h"

#include <errno.h>
#include <sys/stat.h>

#define DEFAULT_GCOV_VERSION 2
#define GCC_THAT_MISREADS_TARGETS 11

/** A file to write. None is put in place until every one is written. */
struct result {
	const char *path;
	struct pm_buffer bytes;
	struct pm_output *staged;
};

struct conversion {
	struct pm_job *job;
	enum pm_compiler compiler;
	enum pm_llvm_form form;
	uint64_t gcov_version; /* 0 unless it was asked for */
	const char *output;
	bool is_to_folder;

	struct pm_branch_profile branches;
	struct pm_compiler_profile sum; /* the inputs that are profiles, and what joins them */
	struct pm_subjects subjects;
	struct pm_context_counting context_counting;
	struct pm_context_counting *contexts; /* that, with --context; else NULL */
	PM_VECTOR(struct result) results;
};

static void conversion_fini(struct conversion *conversion)
{
	pm_branch_profile_fini(&conversion->branches);
	pm_compiler_profile_fini(&conversion->sum);
	pm_context_counting_fini(&conversion->context_counting);
	pm_subjects_fini(&conversion->subjects);
	PM_VECTOR_EACH(result, &conversion->results) {
		pm_buffer_fini(&result->bytes);
		pm_output_close(result->staged);
	}
	PM_VECTOR_FINI(&conversion->results);
}

static const char *name_of(enum pm_compiler compiler)
{
	return compiler == PM_COMPILER_GCC ? "GCC" : "LLVM";
}

static struct pm_error *read_settings(struct conversion *conversion)
{
	struct pm_job *job = conversion->job;
	const char *version = pm_job_text(job, "gcov-version", NULL);
	uint64_t *number = &conversion->gcov_version;
	if (version && (!pm_text_parse_u64(version, number) || !*number ||
			(*number > PM_GCOV_NEWEST_VERSION && *number != PM_GCOV_LEGACY_VERSION)))
		return pm_error_new(
			PM_EUSAGE, "the gcov version is 1 (%s), 2 (%s) or 3 (%s), not '%s'",
			pm_gcov_readers(1), pm_gcov_readers(2), pm_gcov_readers(3), version);
	struct stat status;
	conversion->output = pm_job_text(job, "output", "-");
	conversion->is_to_folder =
		pm_text_ends_with(conversion->output, "/") ||
		(stat(conversion->output, &status) == 0 && S_ISDIR(status.st_mode));
	return NULL;
}

/** Chooses whom @profile is for, and warns where that is not who built the code. */
static void choose_reader(const struct conversion *conversion, const struct pm_subject *subject,
			  struct pm_producer producer, struct pm_compiler_profile *profile)
{
	enum pm_compiler compiler = conversion->compiler     ? conversion->compiler :
				    conversion->sum.compiler ? conversion->sum.compiler :
							       producer.compiler;
	profile->compiler = compiler ? compiler : PM_COMPILER_LLVM;
	if (producer.compiler && producer.compiler != profile->compiler)
		pm_notes_item(conversion->job->notes, PM_NOTE_WARNING,
			      "a profile fits best the compiler that built the recorded code",
			      "%s was built by %s, but this is for %s", subject->name,
			      name_of(producer.compiler), name_of(profile->compiler));
	if (profile->compiler != PM_COMPILER_GCC)
		return;
	profile->gcov_version = conversion->gcov_version ? (uint32_t)conversion->gcov_version :
				producer.gcc_major	 ? pm_gcov_version_for(producer.gcc_major) :
							   DEFAULT_GCOV_VERSION;
}

/** GCC 11 takes a target's count for the length of an array, and crashes on a large one. */
static void spare_gcc_11(struct pm_job *job, struct pm_producer producer,
			 struct pm_compiler_profile *profile)
{
	if (producer.gcc_major != GCC_THAT_MISREADS_TARGETS || profile->gcov_version != 1)
		return;
	pm_compiler_profile_drop_targets(profile);
	pm_notes_add(job->notes, PM_NOTE_DETAIL, "left out call targets, which crash GCC 11");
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
	if (!conversion->compiler)
		note_idle_flags(conversion->job, profile->compiler);
	bool is_gcov = profile->compiler == PM_COMPILER_GCC;
	PM_TRY(PM_VECTOR_PUSH(&conversion->results, (struct result){ .path = path }));
	return pm_job_encode_source(
		conversion->job, profile, is_gcov ? PM_LLVM_NONE : conversion->form,
		&conversion->results.items[conversion->results.count - 1].bytes);
}

static struct pm_error *add_file_in_folder(struct conversion *conversion, const char *name,
					   struct pm_compiler_profile *profile)
{
	struct pm_job *job = conversion->job;
	const char *slash = pm_text_ends_with(conversion->output, "/") ? "" : "/";
	const char *ending = profile->compiler == PM_COMPILER_GCC ? ".gcov" : ".prof";
	PM_SCOPED(pm_buffer) stem = { 0 };
	pm_text_put_file_name(&stem, name);
	const char *path = pm_arena_printf(&job->arena, "%s%s%s%s", conversion->output, slash,
					   pm_buffer_string(&stem), ending);
	PM_TRY(pm_buffer_check(&stem));
	const char *pattern =
		pm_arena_printf(&job->arena, "%s%sNAME%s", conversion->output, slash, ending);
	PM_TRY_ALLOC(path && pattern);
	PM_TRY(add_result(conversion, profile, path));
	pm_job_note_use(job, profile, conversion->subjects.list.count > 1 ? pattern : path);
	return NULL;
}

static struct pm_error *convert_subject(struct conversion *conversion, struct pm_subject *subject)
{
	struct pm_job *job = conversion->job;
	PM_SCOPED(pm_compiler_profile) profile = { 0 };
	struct pm_producer producer;
	struct pm_line_report report;
	PM_TRY(pm_job_count_subject(job, &conversion->branches, subject));
	PM_TRY(pm_binary_counts_load_source(&subject->counts, job->pipeline.jobs));
	PM_TRY(pm_binary_counts_producer(&subject->counts, &producer));
	choose_reader(conversion, subject, producer, &profile);
	PM_TRY(pm_job_produce_source(job, &conversion->branches, subject, conversion->contexts,
				     &profile, &report));
	spare_gcc_11(job, producer, &profile);
	if (pm_job_has(job, "symbol-list") && profile.compiler == PM_COMPILER_LLVM &&
	    conversion->form == PM_LLVM_EXTENSIBLE)
		PM_TRY(pm_compiler_list_cold_symbols(&profile, subject->binary));
	PM_TRY(pm_job_note_quality(job, &conversion->branches, subject, &profile, &report,
				   conversion->subjects.list.count > 1));
	pm_binary_counts_fini(&subject->counts);
	if (conversion->is_to_folder)
		return add_file_in_folder(conversion, subject->name, &profile);
	if (conversion->sum.instances.count)
		return pm_compiler_profile_merge(&conversion->sum, &profile, 1, NULL);
	struct pm_compiler_profile empty = conversion->sum;
	conversion->sum = profile;
	profile = empty;
	return NULL;
}

/** Among several binaries, one that gives nothing costs only itself. */
static struct pm_error *convert_subjects(struct conversion *conversion)
{
	PM_TRY(pm_job_find_subjects(conversion->job, &conversion->branches, &conversion->subjects));
	PM_AUTO(pm_error) first_failure = NULL;
	bool has_profile = false;
	PM_VECTOR_EACH(subject, &conversion->subjects.list) {
		struct pm_error *error = convert_subject(conversion, subject);
		if (error && pm_error_code(error) != PM_EEMPTY)
			return error;
		if (error)
			pm_notes_item(conversion->job->notes, PM_NOTE_WARNING, "no profile", "%s",
				      pm_error_message(error));
		has_profile |= !error;
		first_failure = pm_error_first(first_failure, error);
	}
	return has_profile ? NULL : PM_MOVE(first_failure);
}

/** With only profiles to go by, a binary still tells which GCC will read the result. */
static struct pm_error *follow_binary(struct conversion *conversion)
{
	struct pm_job *job = conversion->job;
	struct pm_compiler_profile *sum = &conversion->sum;
	if (sum->compiler != PM_COMPILER_GCC || !job->search.binary_count)
		return NULL;
	PM_SCOPED(pm_binary_counts) counts = { 0 };
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_binaries_open(job->pipeline.binaries, job->search.binaries[0], &counts.binary));
	PM_TRY(pm_binary_symbols(counts.binary, &symbols, &count));
	for (size_t i = 0; i < count; i++) {
		uint32_t id;
		const struct pm_code_count sample = {
			.from_offset = symbols[i].elf_addr,
			.count = pm_interner_find(&sum->names, symbols[i].name,
						  strlen(symbols[i].name), &id),
		};
		PM_TRY(pm_count_table_add(&counts.tables[PM_COUNT_ADDRESS], &sample));
	}
	struct pm_producer producer;
	PM_TRY(pm_binary_counts_producer(&counts, &producer));
	if (producer.gcc_major && !conversion->gcov_version)
		sum->gcov_version = pm_gcov_version_for(producer.gcc_major);
	spare_gcc_11(job, producer, sum);
	return NULL;
}

static struct pm_error *check_stored(const struct conversion *conversion)
{
	const struct pm_compiler_profile *sum = &conversion->sum;
	if (!sum->compiler)
		return NULL;
	if (conversion->compiler && sum->compiler != conversion->compiler)
		return pm_error_new(PM_EUNSUPPORTED,
				    "a profile for %s cannot become one for %s, as they count in "
				    "different ways; convert the recording instead",
				    name_of(sum->compiler), name_of(conversion->compiler));
	if (conversion->contexts && !(sum->traits & PM_TRAIT_CONTEXTS))
		return pm_error_new(PM_EUNSUPPORTED,
				    "a profile without contexts cannot be given any; "
				    "convert the recording with --context");
	if (conversion->is_to_folder)
		return pm_error_new(PM_EUSAGE, "a folder takes a profile for each binary, which "
					       "needs recordings; name a file with -o");
	return NULL;
}

static struct pm_error *save_results(struct conversion *conversion)
{
	struct pm_job *job = conversion->job;
	PM_TRY(pm_job_check(job));
	if (conversion->is_to_folder && mkdir(conversion->output, ACCESSPERMS) != 0 &&
	    errno != EEXIST)
		return pm_error_system(errno, "cannot make the folder %s", conversion->output);
	PM_VECTOR_EACH(result, &conversion->results)
		PM_TRY(pm_job_stage(job, result->path, &result->bytes, &result->staged));
	PM_TRY(pm_job_set(job, "output", conversion->output));
	PM_VECTOR_EACH(result, &conversion->results)
		PM_TRY(pm_output_commit(result->staged));
	return NULL;
}

/** Expanding it and sorting the symbols is work for one thread, which need not wait for the
 * samples. */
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
	PM_SCOPED(conversion) conversion = { .job = job, .compiler = compiler, .form = form };
	struct pm_compiler_profile *sum = &conversion.sum;
	PM_TRY(read_settings(&conversion));
	PM_TRY(pm_job_prepare_contexts(job, &conversion.context_counting, &conversion.contexts));
	job->pipeline.errand = job->search.binary_count == 1 ? open_debug_info : NULL;
	job->pipeline.errand_context = job;
	PM_TRY(pm_job_load_branches(job, conversion.contexts, &conversion.branches, sum));
	PM_TRY(check_stored(&conversion));
	bool is_all_stored = pm_branch_profile_is_empty(&conversion.branches);
	if (is_all_stored)
		note_flags_for_samples(job);
	struct pm_error *error =
		is_all_stored ? follow_binary(&conversion) : convert_subjects(&conversion);
	/* A search that ran out of memory looks like a missing file or missing debug info. */
	PM_TRY(pm_error_first(pm_binaries_check(job->pipeline.binaries), error));
	if (!conversion.is_to_folder) {
		if (conversion.gcov_version)
			sum->gcov_version = (uint32_t)conversion.gcov_version;
		PM_TRY(add_result(&conversion, sum, conversion.output));
		pm_job_note_use(job, sum,
				pm_text_equal(conversion.output, "-") ? "FILE" : conversion.output);
	}
	return save_results(&conversion);
}
