/* Makes probe-based and context-sensitive profiles, for binaries that have pseudo-probes. */
#include "arch/control_flow.h"
#include "object/probes.h"
#include "pgo/context_profile.h"
#include "pgo/probe_profile.h"
#include "pgo/producer.h"

#include <inttypes.h>

#define PROBE_FLAG "-fpseudo-probe-for-profiling"
#define NO_MERGING_FLAGS                                                                       \
	"-mllvm -simplifycfg-sink-common=false -mllvm -simplifycfg-hoist-common=false -mllvm " \
	"-enable-tail-merge=false"
#define HOW_TO_RECORD "record with `perf record -b -g`, or `perfmill record --branches -g`"

struct pm_error *pm_afdo_check_contexts(const struct pm_afdo *afdo, const struct pm_target *target,
					enum pm_compiler compiler)
{
	enum pm_architecture architecture = pm_binary_facts(target->binary)->architecture;
	if (!pm_binary_has_probes(target->binary))
		return pm_error_new(PM_EEMPTY,
				    "%s has no pseudo-probes, which --context needs; build it with "
				    "clang " PROBE_FLAG
				    " -fno-omit-frame-pointer, and do not strip it",
				    target->path);
	if (compiler != PM_COMPILER_LLVM)
		return pm_error_new(PM_EUSAGE, "GCC reads no contexts; leave out --context");
	if (!pm_flow_is_decoded(architecture))
		return pm_error_new(PM_EUNSUPPORTED,
				    "--context works on x86 and AArch64, not on %s",
				    pm_architecture_name(architecture));
	if (!afdo->contexts.hybrid_samples || !target->counts.totals[PM_COUNT_RANGE])
		return pm_error_new(PM_EEMPTY,
				    "no sample has both a branch stack and a call chain, which "
				    "--context needs; " HOW_TO_RECORD);
	struct pm_section code;
	uint64_t ran = target->counts.tables[PM_COUNT_RANGE].counts.items[0].from_offset;
	if (!pm_binary_bytes_at(target->binary, ran, &code))
		return pm_error_new(PM_EEMPTY,
				    "%s holds no code, which --context needs; give the program "
				    "itself, not its debug file",
				    target->path);
	const struct pm_context_counts *counts =
		pm_context_counting_find(&afdo->contexts, target->binary);
	if (!counts || !counts->ranges.counts.count)
		return pm_error_new(PM_EEMPTY,
				    "no call chain in %s fits its branch stack; record a precise "
				    "event (such as br_inst_retired.near_taken:upp), or use "
				    "`perfmill record --branches -g`",
				    target->path);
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

static void note_contexts(const struct pm_afdo *afdo, const struct pm_target *target,

			  const struct pm_context_counts *counts)
{
	if (pm_share_of(afdo->contexts.hybrid_samples, afdo->pgo.samples) < 1 - PM_NOTABLE_SHARE &&
	    afdo->pgo.samples)
		pm_notes_add(afdo->pgo.notes, PM_NOTE_WARNING,
			     "left out %" PRIu64 " samples that lack a call chain or a branch "
			     "stack; " HOW_TO_RECORD,
			     afdo->pgo.samples - afdo->contexts.hybrid_samples);
	pm_notes_count(afdo->pgo.notes,
		       counts->unsure_samples > counts->samples ? PM_NOTE_WARNING : PM_NOTE_DETAIL,
		       counts->unsure_samples,
		       "left out {count} sample{s} whose call chain may not fit the branch stack");
	if (share_with_callers(counts) < PM_NOTABLE_SHARE)
		pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING,
			      "the call chains hold hardly any callers; if -fno-omit-frame-pointer "
			      "is missing, add it to the build of",
			      "%s", target->name);
}

static void note_gaps(const struct pm_afdo *afdo, const struct pm_target *target,
		      const struct pm_line_report *report)
{
	pm_notes_count(afdo->pgo.notes, PM_NOTE_WARNING, report->split_functions,
		       "the cold code of {count} split function{s} may count as hot, since Clang "
		       "misplaces its probes; record a build without -fsplit-machine-functions "
		       "or Propeller");
	double lost = pm_share_of(report->heat_without_lines, report->heat);
	if (lost > PM_NOTABLE_SHARE)
		pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING,
			      "left out code that lacks pseudo-probes",
			      "%.0f%% of %s (build all of it with " PROBE_FLAG ")", 100 * lost,
			      target->name);
	double merged = pm_share_of(report->calls_without_probes, report->calls);
	if (merged > PM_NOTABLE_SHARE)
		pm_notes_add(
			afdo->pgo.notes, PM_NOTE_SUMMARY,
			"%.0f%% of the calls in %s were merged and lost their probes; for better "
			"inlining, record a build made with " NO_MERGING_FLAGS,
			100 * merged, target->name);
}

struct pm_error *pm_afdo_produce_probes(const struct pm_afdo *afdo, const struct pm_target *target,

					const struct pm_line_options *options,
					struct pm_compiler_profile *profile,
					struct pm_line_report *out)
{
	profile->traits |= PM_TRAIT_PROBES;
	if (afdo->options.counts_contexts) {
		struct pm_context_counts *counts =
			pm_context_counting_find(&afdo->contexts, target->binary);
		note_contexts(afdo, target, counts);
		PM_TRY(pm_context_profile_build(&target->counts, counts, afdo->contexts.depth,
						options, profile, out));
		pm_context_counts_fini(counts);
		if (!afdo->options.keeps_cold_contexts)
			PM_TRY(pm_context_profile_merge_cold(profile));
	} else {
		PM_TRY(pm_probe_profile_build(&target->counts, options, profile, out));
	}
	if (out->heat && !pm_compiler_profile_has_lines(profile))
		return pm_error_new(
			PM_EEMPTY,
			"the code that ran in %s has no pseudo-probes; build all of it "
			"with " PROBE_FLAG "%s",
			target->path,
			afdo->options.counts_contexts ? "" : ", or count lines with --no-probes");
	note_gaps(afdo, target, out);
	return NULL;
}
