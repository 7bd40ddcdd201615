#include "pgo/quality.h"

#include "base/text.h"
#include "format/gcov/gcov.h"
#include "pgo/clang_names.h"
#include "pgo/compare.h"
#include "profile/compiler_summary.h"

#include <inttypes.h>

/*
 * A count of 50 is good to about 15%, which the coolest of the hot lines should be. The entries of
 * one stack are not independent, so there must be enough samples as well.
 */
#define ENOUGH_AT_HOT_CUTOFF 50
#define ENOUGH_SAMPLES 1000
#define SMALL_SHARE 0.25
#define NEGLIGIBLE_SHARE 0.01

static uint64_t shortfall(uint64_t count, uint64_t enough)
{
	return count >= enough ? 1 : (enough + count - 1) / PM_MAX(count, 1);
}

/** Where branch stacks make the profile, samples without one add nothing to it. */
static uint64_t samples_used(const struct pm_job *job, const struct pm_branch_profile *branches,
			     const struct pm_subject *subject)
{
	uint64_t samples = subject->counts.totals[PM_COUNT_ADDRESS];
	if (!subject->counts.totals[PM_COUNT_RANGE] || pm_job_has(job, "no-branches"))
		return samples;
	uint64_t stacks = subject->samples - PM_MIN(branches->plain_samples, subject->samples);
	return PM_MIN(samples, stacks);
}

static struct pm_error *put_advice(const struct pm_subject *subject, uint64_t samples,
				   const struct pm_compiler_profile *profile, struct pm_buffer *out)
{
	struct pm_compiler_summary summary;
	PM_TRY(pm_compiler_summarize(profile, &summary));
	uint64_t factor =
		shortfall(summary.cutoffs[PM_HOT_CUTOFF].smallest_count, ENOUGH_AT_HOT_CUTOFF);
	if (subject->samples)
		factor = PM_MAX(factor, shortfall(samples, ENOUGH_SAMPLES));
	if (factor > 1)
		pm_buffer_printf(out, "too few samples: record about %" PRIu64 " times as long",
				 factor);
	else
		pm_buffer_text(out, "enough samples, no more recording is needed");
	return NULL;
}

struct pm_error *pm_job_note_quality(struct pm_job *job, const struct pm_branch_profile *branches,
				     const struct pm_subject *subject,
				     const struct pm_compiler_profile *profile,
				     const struct pm_line_report *report, bool is_one_of_several)
{
	PM_SCOPED(pm_buffer) line = { 0 };
	double share = pm_share_of(subject->counts.totals[PM_COUNT_ADDRESS], subject->samples);
	if (subject->samples)
		pm_buffer_printf(&line, "%.1f%% of %" PRIu64 " sample%s; ", 100 * share,
				 subject->samples, pm_text_plural(subject->samples));
	pm_buffer_printf(&line, "%zu of %zu functions covered; ", report->hot_functions,
			 report->functions);
	PM_TRY(put_advice(subject, samples_used(job, branches, subject), profile, &line));
	if (is_one_of_several) {
		pm_notes_item(job->notes, PM_NOTE_SUMMARY, "{count} profiled", "%s (%s)",
			      subject->name, pm_buffer_string(&line));
		return NULL;
	}
	PM_SCOPED(pm_buffer) others = { 0 };
	if (subject->samples && share < SMALL_SHARE)
		pm_subject_put_others(branches, subject, &others);
	if (others.size && share < NEGLIGIBLE_SHARE)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "%s hardly ran, so its profile will gain little; the samples lie in "
			     "%s; give the file that does the work as the binary",
			     subject->name, pm_buffer_string(&others));
	else if (others.size)
		pm_buffer_printf(&line, "; most samples lie in %s", pm_buffer_string(&others));
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "%s: %s", subject->name, pm_buffer_string(&line));
	return NULL;
}

static void note_names_out_of_reach(struct pm_job *job, const struct pm_compiler_profile *profile)
{
	uint64_t count = 0;
	PM_VECTOR_EACH(function, &profile->instances)
		count += !function->depth && function->total &&
			 pm_name_is_cut_by_llvm(pm_compiler_name(profile, function->name));
	pm_notes_count(
		job->notes, PM_NOTE_WARNING, count,
		"LLVM will not find the counts of {count} Rust function{s}, as it cuts names "
		"at the first dot; give rustc -Csymbol-mangling-version=v0 in both builds");
}

void pm_job_note_use(struct pm_job *job, const struct pm_compiler_profile *profile,
		     const char *path)
{
	if (profile->compiler == PM_COMPILER_LLVM)
		note_names_out_of_reach(job, profile);
	if (profile->compiler == PM_COMPILER_GCC && profile->gcov_version > PM_GCOV_NEWEST_VERSION)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "no current GCC reads gcov version %#x; leave the version out to get "
			     "the right one",
			     profile->gcov_version);
	else if (profile->compiler == PM_COMPILER_GCC)
		pm_notes_add(job->notes, PM_NOTE_SUMMARY,
			     "compile with -fauto-profile=%s (gcov version %u, for %s)", path,
			     profile->gcov_version, pm_gcov_readers(profile->gcov_version));
	else
		pm_notes_add(job->notes, PM_NOTE_SUMMARY,
			     "compile with -fprofile-sample-use=%s %s%s", path,
			     profile->traits & PM_TRAIT_PROBES ? "-fpseudo-probe-for-profiling" :
								 "-fdebug-info-for-profiling",
			     profile->traits & PM_TRAIT_FLOW_SENSITIVE ?
				     " -mllvm -enable-fs-discriminator" :
				     "");
}
