#include "pgo/producer.h"

#include "object/probes.h"
#include "object/source.h"

#include <inttypes.h>

#define FLOW_SENSITIVE_MARK "__llvm_fs_discriminator__"
/* With fewer lines than this, even a build with the right flags may have no discriminator. */
#define LINES_THAT_NEED_DISCRIMINATORS 12

static const char *debug_flags(const struct pm_compiler_profile *profile)
{
	return profile->compiler == PM_COMPILER_GCC ? "-g" : "-g -fdebug-info-for-profiling";
}

static enum pm_suffix_rule suffix_rule(enum pm_suffix_policy policy,
				       const struct pm_compiler_profile *profile)
{
	if (policy == PM_CUT_ALL_SUFFIXES)
		return PM_SUFFIXES_ALL;
	if (profile->compiler == PM_COMPILER_GCC)
		return profile->gcov_version == 3 ? PM_SUFFIXES_GCC_16 : PM_SUFFIXES_ALL;
	return policy == PM_CUT_NO_SUFFIXES ? PM_SUFFIXES_KEPT : PM_SUFFIXES_LLVM;
}

static enum pm_count_kind choose_counts(const struct pm_afdo *afdo, const struct pm_target *target)
{
	bool has_ranges = target->counts.totals[PM_COUNT_RANGE];
	if (has_ranges && !afdo->options.ignores_branches) {
		uint64_t plain_samples = afdo->pgo.branches.plain_samples;
		if (pm_share_of(plain_samples, afdo->pgo.samples) > PM_NOTABLE_SHARE)
			pm_notes_add(afdo->pgo.notes, PM_NOTE_WARNING,
				     "left out %" PRIu64 " samples without a branch stack, which "
				     "cannot be added to those with one",
				     plain_samples);
		return PM_COUNT_RANGE;
	}
	pm_notes_add(afdo->pgo.notes, PM_NOTE_WARNING,
		     "%s, so the profile is weak: it shows time, not how often code ran; %s",
		     has_ranges ? "the branch stacks are not used" : "there are no branch stacks",
		     has_ranges ? "using them is better" :
				  "use `perf record -b`, or `perfmill record --branches` on any "
				  "machine");
	return PM_COUNT_ADDRESS;
}

/** Refuses incomplete debug info: the compiler would take the functions it lacks for cold. */
static struct pm_error *check_parts(const struct pm_target *target, double lost_share)
{
	const char *shared = pm_source_missing_shared_file(target->binary);
	if (shared)
		return pm_error_new(
			PM_EREFUSED,
			"dwz moved part of the debug info of %s to %s, which is missing "
			"or of another build; put it back, or give its folder with "
			"--debug-dir",
			target->path, shared);
	if (lost_share > PM_NOTABLE_SHARE && pm_source_lacks_split_units(target->binary))
		return pm_error_new(PM_EREFUSED,
				    "the .dwo files for %.0f%% of the samples in %s are missing or "
				    "of another build; put them back, put its .dwp beside it, or "
				    "give their folder with --debug-dir",
				    100 * lost_share, target->path);
	return NULL;
}

static struct pm_error *check_debug_info(const struct pm_afdo *afdo, const struct pm_target *target,
					 const struct pm_compiler_profile *profile,
					 const struct pm_line_report *report)
{
	uint64_t lost_heat =
		pm_saturating_add(report->heat_without_lines, report->heat_without_declarations);
	double lost = pm_share_of(lost_heat, report->heat);
	PM_TRY(check_parts(target, lost));
	PM_AUTO(pm_error) unreadable = pm_source_check(target->binary);
	if (lost_heat == report->heat && unreadable)
		return PM_MOVE(unreadable);
	if (lost_heat == report->heat &&
	    report->heat_without_declarations > report->heat_without_lines)
		return pm_error_new(PM_EEMPTY,
				    "the debug info of %s does not say where its functions are "
				    "declared; build it with %s",
				    target->path, debug_flags(profile));
	if (lost_heat == report->heat)
		return pm_error_new(PM_EEMPTY,
				    "the code that ran in %s has no debug info; build all of it "
				    "with %s",
				    target->path, debug_flags(profile));
	if (!pm_compiler_profile_has_lines(profile))
		return pm_error_new(PM_EEMPTY,
				    "no sample in %s lies on a source line; record for "
				    "longer",
				    target->path);
	if (lost > PM_NOTABLE_SHARE && unreadable)
		pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING, "left out code",
			      "%.0f%% of %s, as %s", 100 * lost, target->name,
			      pm_error_message(unreadable));
	else if (lost > PM_NOTABLE_SHARE)
		pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING,
			      "left out code that lacks debug info",
			      "%.0f%% of %s (build all of it with %s)", 100 * lost, target->name,
			      debug_flags(profile));
	if (profile->compiler == PM_COMPILER_LLVM && report->has_clang_code &&
	    !report->has_discriminators && profile->lines.count >= LINES_THAT_NEED_DISCRIMINATORS)
		pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING,
			      "Clang will match only part of the profile; record a build with "
			      "-fdebug-info-for-profiling, as there are no discriminators in",
			      "%s", target->name);
	return NULL;
}

struct pm_error *pm_afdo_produce(const struct pm_afdo *afdo, const struct pm_target *target,

				 struct pm_compiler_profile *profile, struct pm_line_report *out)
{
	bool uses_probes = profile->compiler == PM_COMPILER_LLVM && !afdo->options.ignores_probes &&
			   pm_binary_has_probes(target->binary);
	if (afdo->options.counts_contexts)
		PM_TRY(pm_afdo_check_contexts(afdo, target, profile->compiler));
	if (!uses_probes && !pm_source_is_available(target->binary)) {
		PM_TRY(pm_source_check(target->binary));
		return pm_error_new(
			PM_EEMPTY,
			"%s has no debug info; build it with %s, or give the unstripped "
			"file or the --debug-dir that holds its debug file",
			target->path, debug_flags(profile));
	}
	if (afdo->options.ignores_branches && !target->counts.totals[PM_COUNT_ADDRESS])
		return pm_error_new(
			PM_EEMPTY,
			"%s has only ranges and branches, and no sampled addresses; drop "
			"--no-branches",
			target->path);
	uint64_t mark;
	struct pm_line_options options = {
		.compiler = profile->compiler,
		.suffixes = suffix_rule(afdo->options.suffixes, profile),
		.kind = choose_counts(afdo, target),
		.smallest_share = afdo->options.threshold,
		.is_flow_sensitive =
			afdo->options.is_flow_sensitive ||
			pm_binary_symbol_value(target->binary, FLOW_SENSITIVE_MARK, &mark),
		.ignores_factors = afdo->options.ignores_factors,
		.jobs = afdo->pgo.jobs,
	};
	if (options.is_flow_sensitive && profile->compiler == PM_COMPILER_LLVM)
		profile->traits |= PM_TRAIT_FLOW_SENSITIVE;
	if (uses_probes)
		PM_TRY(pm_afdo_produce_probes(afdo, target, &options, profile, out));
	else
		PM_TRY(pm_line_profile_build(&target->counts, &options, profile, out));
	if (!out->heat && options.smallest_share)
		return pm_error_new(PM_EEMPTY,
				    "no function of %s passes the threshold; lower it, or record "
				    "for longer",
				    target->path);
	if (!out->heat)
		return pm_target_idle_error(&afdo->pgo, target);
	return uses_probes ? NULL : check_debug_info(afdo, target, profile, out);
}
