#include "pgo/producer.h"

#include "base/text.h"
#include "object/source.h"
#include "pgo/compare.h"

#include <inttypes.h>

/* Start-up code and assembly never have lines, so a small share without them is normal. */
#define NOTABLE_SHARE 0.05
/* Code of fewer lines may need no discriminator. */
#define LINES_THAT_NEED_DISCRIMINATORS 12

static const char *debug_flags(const struct pm_compiler_profile *profile)
{
	return profile->compiler == PM_COMPILER_GCC ? "-g" : "-g -fdebug-info-for-profiling";
}

static struct pm_error *parse_threshold(const struct pm_job *job, double *out)
{
	const char *text = pm_job_text(job, "threshold", "0");
	char *end;
	*out = strtod(text, &end);
	if (end == text || *end || !(*out >= 0 && *out < 1))
		return pm_error_new(PM_EUSAGE,
				    "the threshold is a share below 1, such as 0.000005, not '%s'",
				    text);
	return NULL;
}

static enum pm_suffix_rule suffix_rule(const struct pm_job *job,
				       const struct pm_compiler_profile *profile)
{
	const char *policy = pm_job_text(job, "suffixes", "selected");
	if (pm_text_equal(policy, "all"))
		return PM_SUFFIXES_ALL;
	if (profile->compiler == PM_COMPILER_GCC)
		return profile->gcov_version == 3 ? PM_SUFFIXES_GCC_16 : PM_SUFFIXES_ALL;
	return pm_text_equal(policy, "none") ? PM_SUFFIXES_KEPT : PM_SUFFIXES_LLVM;
}

static enum pm_count_kind choose_counts(struct pm_job *job,
					const struct pm_branch_profile *branches,
					const struct pm_subject *subject)
{
	bool has_ranges = subject->counts.totals[PM_COUNT_RANGE];
	if (has_ranges && !pm_job_has(job, "no-branches")) {
		/* Hardware leaves the odd stack empty. */
		if (pm_share_of(branches->plain_samples, subject->samples) > NOTABLE_SHARE)
			pm_notes_add(job->notes, PM_NOTE_WARNING,
				     "left out %" PRIu64 " samples without a branch stack, which "
				     "cannot be added to those with one",
				     branches->plain_samples);
		return PM_COUNT_RANGE;
	}
	pm_notes_add(job->notes, PM_NOTE_WARNING,
		     "%s, so the profile is weak: it shows time, not how often code ran; %s",
		     has_ranges ? "the branch stacks are not used" : "there are no branch stacks",
		     has_ranges ? "using them is better" :
				  "use `perf record -b`, or `perfmill record --branches` on any "
				  "machine");
	return PM_COUNT_ADDRESS;
}

/** A profile without these functions would tell the compiler that they are cold. */
static struct pm_error *check_parts(const struct pm_subject *subject, double lost_share)
{
	const char *shared = pm_source_missing_shared_file(subject->binary);
	if (shared)
		return pm_error_new(
			PM_EREFUSED,
			"dwz moved part of the debug info of %s to %s, which is missing "
			"or of another build; put it back, or give its folder with "
			"--debug-dir",
			subject->path, shared);
	if (lost_share > NOTABLE_SHARE && pm_source_lacks_split_units(subject->binary))
		return pm_error_new(PM_EREFUSED,
				    "the .dwo files for %.0f%% of the samples in %s are missing or "
				    "of another build; put them back, put its .dwp beside it, or "
				    "give their folder with --debug-dir",
				    100 * lost_share, subject->path);
	return NULL;
}

static struct pm_error *check_debug_info(struct pm_job *job, const struct pm_subject *subject,
					 const struct pm_compiler_profile *profile,
					 const struct pm_line_report *report)
{
	uint64_t lost_heat =
		pm_saturating_add(report->heat_without_lines, report->heat_without_declarations);
	double lost = pm_share_of(lost_heat, report->heat);
	PM_TRY(check_parts(subject, lost));
	PM_AUTO(pm_error) unreadable = pm_source_check(subject->binary);
	if (lost_heat == report->heat && unreadable)
		return PM_MOVE(unreadable);
	if (lost_heat == report->heat &&
	    report->heat_without_declarations > report->heat_without_lines)
		return pm_error_new(PM_EEMPTY,
				    "the debug info of %s does not say where its functions are "
				    "declared; build it with %s",
				    subject->path, debug_flags(profile));
	if (lost_heat == report->heat)
		return pm_error_new(PM_EEMPTY,
				    "the code that ran in %s has no debug info; build all of it "
				    "with %s",
				    subject->path, debug_flags(profile));
	if (!pm_compiler_profile_has_lines(profile))
		return pm_error_new(PM_EEMPTY,
				    "no sample in %s lies on a source line; record for "
				    "longer",
				    subject->path);
	if (lost > NOTABLE_SHARE && unreadable)
		pm_notes_item(job->notes, PM_NOTE_WARNING, "left out code", "%.0f%% of %s, as %s",
			      100 * lost, subject->name, pm_error_message(unreadable));
	else if (lost > NOTABLE_SHARE)
		pm_notes_item(job->notes, PM_NOTE_WARNING, "left out code that lacks debug info",
			      "%.0f%% of %s (build all of it with %s)", 100 * lost, subject->name,
			      debug_flags(profile));
	if (profile->compiler == PM_COMPILER_LLVM && report->has_clang_code &&
	    !report->has_discriminators && profile->lines.count >= LINES_THAT_NEED_DISCRIMINATORS)
		pm_notes_item(job->notes, PM_NOTE_WARNING,
			      "Clang will match only part of the profile; record a build with "
			      "-fdebug-info-for-profiling, as there are no discriminators in",
			      "%s", subject->name);
	return NULL;
}

struct pm_error *pm_job_produce_source(struct pm_job *job, const struct pm_branch_profile *branches,
				       const struct pm_subject *subject,
				       const struct pm_context_counting *contexts,
				       struct pm_compiler_profile *profile,
				       struct pm_line_report *out)
{
	bool uses_probes = pm_job_uses_probes(job, subject->binary, profile->compiler);
	if (contexts)
		PM_TRY(pm_job_check_contexts(contexts, subject, profile->compiler));
	if (!uses_probes && !pm_source_is_available(subject->binary)) {
		PM_TRY(pm_source_check(subject->binary));
		return pm_error_new(
			PM_EEMPTY,
			"%s has no debug info; build it with %s, or give the unstripped "
			"file or the --debug-dir that holds its debug file",
			subject->path, debug_flags(profile));
	}
	struct pm_line_options options = {
		.compiler = profile->compiler,
		.suffixes = suffix_rule(job, profile),
		.kind = choose_counts(job, branches, subject),
		.is_flow_sensitive = pm_job_has(job, "flow-sensitive"),
		.ignores_factors = pm_job_has(job, "no-factors"),
		.jobs = job->pipeline.jobs,
	};
	PM_TRY(parse_threshold(job, &options.smallest_share));
	if (uses_probes)
		PM_TRY(pm_job_produce_probes(job, subject, contexts, &options, profile, out));
	else
		PM_TRY(pm_compiler_count_lines(&subject->counts, &options, profile, out));
	if (!out->heat && options.smallest_share)
		return pm_error_new(PM_EEMPTY,
				    "no function of %s passes the threshold; lower it, or record "
				    "for longer",
				    subject->path);
	if (!out->heat)
		return pm_subject_is_idle(branches, subject);
	return uses_probes ? NULL : check_debug_info(job, subject, profile, out);
}
