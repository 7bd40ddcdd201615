#include "pgo/probe_producer.h"

#include "arch/control_flow.h"
#include "object/probes.h"
#include "pgo/compare.h"
#include "pgo/context_profile.h"
#include "pgo/probe_profile.h"

#include <inttypes.h>

#define PROBE_FLAG "-fpseudo-probe-for-profiling"
#define NO_MERGING_FLAGS                                                                       \
	"-mllvm -simplifycfg-sink-common=false -mllvm -simplifycfg-hoist-common=false -mllvm " \
	"-enable-tail-merge=false"
#define HOW_TO_RECORD "record with `perf record -b -g`, or `perfmill record --branches -g`"
/* Start-up code and assembly never have probes. */
#define NOTABLE_SHARE 0.05

/** Matches one module as all will be matched once the inputs are read, which also says why not. */
static struct pm_error *choose_binary(void *context, const struct pm_module *module,
				      struct pm_binary **out)
{
	const struct pm_module identity = { .path = module->path,
					    .build_id = module->build_id,
					    .kind = module->kind,
					    .is_guest = module->is_guest };
	PM_SCOPED(pm_branch_profile) alone = { 0 };
	PM_SCOPED(pm_subjects) subjects = { 0 };
	uint32_t id;
	PM_TRY(pm_module_table_add(&alone.modules, &identity, &id));
	struct pm_error *error = pm_job_find_subjects(context, &alone, &subjects);
	PM_VECTOR_EACH(subject, &subjects.list) {
		if (*out || !pm_binary_has_probes(subject->binary))
			continue;
		pm_error_free(error);
		error = pm_job_match_subject(context, &alone, subject);
		*out = error ? NULL : subject->binary;
	}
	if (pm_error_code(error) == PM_ENOMEM)
		return error;
	pm_error_free(error);
	return NULL;
}

struct pm_error *pm_job_prepare_contexts(struct pm_job *job, struct pm_context_counting *counting,
					 struct pm_context_counting **out)
{
	uint64_t depth = PM_MAX_CONTEXT_DEPTH;
	PM_TRY(pm_job_number(job, "context-depth", 1, PM_MAX_CONTEXT_DEPTH, &depth));
	*out = NULL;
	if (!pm_job_has(job, "context")) {
		if (pm_job_has(job, "context-depth") || pm_job_has(job, "cold-contexts"))
			return pm_error_new(PM_EUSAGE,
					    "--context-depth and --cold-contexts need --context");
		return NULL;
	}
	if (pm_job_has(job, "no-probes") || pm_job_has(job, "no-branches"))
		return pm_error_new(PM_EUSAGE, "--context needs both probes and branch stacks, so "
					       "it does not go with --no-probes or --no-branches");
	*counting = (struct pm_context_counting){ .choose = choose_binary,
						  .context = job,
						  .depth = depth,
						  .lock = PTHREAD_MUTEX_INITIALIZER };
	*out = counting;
	return NULL;
}

bool pm_job_uses_probes(const struct pm_job *job, struct pm_binary *binary,
			enum pm_compiler compiler)
{
	return compiler == PM_COMPILER_LLVM && !pm_job_has(job, "no-probes") &&
	       pm_binary_has_probes(binary);
}

struct pm_error *pm_job_check_contexts(const struct pm_context_counting *contexts,
				       const struct pm_subject *subject, enum pm_compiler compiler)
{
	enum pm_architecture architecture = pm_binary_facts(subject->binary)->architecture;
	if (!pm_binary_has_probes(subject->binary))
		return pm_error_new(PM_EEMPTY,
				    "%s has no pseudo-probes, which --context needs; build it with "
				    "clang " PROBE_FLAG
				    " -fno-omit-frame-pointer, and do not strip it",
				    subject->path);
	if (compiler != PM_COMPILER_LLVM)
		return pm_error_new(PM_EUSAGE, "GCC reads no contexts; leave out --context");
	if (!pm_flow_is_decoded(architecture))
		return pm_error_new(PM_EUNSUPPORTED,
				    "--context works on x86 and AArch64, not on %s",
				    pm_architecture_name(architecture));
	if (!contexts->hybrid_samples || !subject->counts.totals[PM_COUNT_RANGE])
		return pm_error_new(PM_EEMPTY,
				    "no sample has both a branch stack and a call chain, which "
				    "--context needs; " HOW_TO_RECORD);
	struct pm_section code;
	uint64_t ran = subject->counts.tables[PM_COUNT_RANGE].counts.items[0].from_offset;
	if (!pm_binary_bytes_at(subject->binary, ran, &code))
		return pm_error_new(PM_EEMPTY,
				    "%s holds no code, which --context needs; give the program "
				    "itself, not its debug file",
				    subject->path);
	const struct pm_context_counts *counts =
		pm_context_counting_find(contexts, subject->binary);
	if (!counts || !counts->ranges.counts.count)
		return pm_error_new(PM_EEMPTY,
				    "no call chain in %s fits its branch stack; record a precise "
				    "event (such as br_inst_retired.near_taken:upp), or use "
				    "`perfmill record --branches -g`",
				    subject->path);
	return NULL;
}

/** The share of the ranges that have any caller. */
static double share_with_callers(const struct pm_context_counts *counts)
{
	uint64_t sums[2] = { 0 };
	PM_VECTOR_EACH(range, &counts->ranges.counts) {
		uint64_t *sum = &sums[pm_interner_size(&counts->chains, range->from_module) > 0];
		*sum = pm_saturating_add(*sum, range->count);
	}
	return pm_share_of(sums[1], pm_saturating_add(sums[0], sums[1]));
}

static void note_contexts(struct pm_job *job, const struct pm_subject *subject,
			  const struct pm_context_counting *contexts,
			  const struct pm_context_counts *counts)
{
	if (pm_share_of(contexts->hybrid_samples, subject->samples) < 1 - NOTABLE_SHARE &&
	    subject->samples)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "left out %" PRIu64 " samples that lack a call chain or a branch "
			     "stack; " HOW_TO_RECORD,
			     subject->samples - contexts->hybrid_samples);
	pm_notes_count(job->notes,
		       counts->unsure_samples > counts->samples ? PM_NOTE_WARNING : PM_NOTE_DETAIL,
		       counts->unsure_samples,
		       "left out {count} sample{s} whose call chain may not fit the branch stack");
	if (share_with_callers(counts) < NOTABLE_SHARE)
		pm_notes_item(job->notes, PM_NOTE_WARNING,
			      "the call chains hold hardly any callers; if -fno-omit-frame-pointer "
			      "is missing, add it to the build of",
			      "%s", subject->name);
}

static void note_gaps(struct pm_job *job, const struct pm_subject *subject,
		      const struct pm_probe_report *report)
{
	pm_notes_count(job->notes, PM_NOTE_WARNING, report->split_functions,
		       "the cold code of {count} split function{s} may count as hot, since Clang "
		       "misplaces its probes; record a build without -fsplit-machine-functions "
		       "or Propeller");
	double lost = pm_share_of(report->code.heat_without_lines, report->code.heat);
	if (lost > NOTABLE_SHARE)
		pm_notes_item(job->notes, PM_NOTE_WARNING, "left out code that lacks pseudo-probes",
			      "%.0f%% of %s (build all of it with " PROBE_FLAG ")", 100 * lost,
			      subject->name);
	double merged = pm_share_of(report->calls_without_probes, report->calls);
	if (merged > NOTABLE_SHARE)
		pm_notes_add(
			job->notes, PM_NOTE_SUMMARY,
			"%.0f%% of the calls in %s were merged and lost their probes; for better "
			"inlining, record a build made with " NO_MERGING_FLAGS,
			100 * merged, subject->name);
}

struct pm_error *pm_job_produce_probes(struct pm_job *job, const struct pm_subject *subject,
				       const struct pm_context_counting *contexts,
				       const struct pm_line_options *options,
				       struct pm_compiler_profile *profile,
				       struct pm_line_report *out)
{
	struct pm_probe_report report;
	if (contexts) {
		struct pm_context_counts *counts =
			pm_context_counting_find(contexts, subject->binary);
		note_contexts(job, subject, contexts, counts);
		PM_TRY(pm_compiler_count_contexts(&subject->counts, counts, contexts->depth,
						  options, profile, &report));
		pm_context_counts_fini(counts);
		if (!pm_job_has(job, "cold-contexts"))
			PM_TRY(pm_compiler_merge_cold_contexts(profile));
	} else {
		PM_TRY(pm_compiler_count_probes(&subject->counts, options, profile, &report));
	}
	*out = report.code;
	if (out->heat && !pm_compiler_profile_has_lines(profile))
		return pm_error_new(PM_EEMPTY,
				    "the code that ran in %s has no pseudo-probes; build all of it "
				    "with " PROBE_FLAG "%s",
				    subject->path,
				    contexts ? "" : ", or count lines with --no-probes");
	note_gaps(job, subject, &report);
	return NULL;
}
