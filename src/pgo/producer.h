/* The steps of pm_afdo_run() for one target, whose counts are set. */
#ifndef PM_PGO_PRODUCER_H
#define PM_PGO_PRODUCER_H

#include "pgo/afdo_options.h"
#include "pgo/line_profile.h"

/**
 * Fills in @profile, which is empty but for its `compiler` and `gcov_version`. It counts lines,
 * probes or contexts, as the binary and the options call for. Fails, with the cause and its remedy,
 * when nothing usable comes of it.
 */
struct pm_error *pm_afdo_produce(const struct pm_afdo *afdo, const struct pm_target *target,
				 struct pm_compiler_profile *profile, struct pm_line_report *out);

/** Fails unless a context-sensitive profile for @compiler can be made of @target. */
struct pm_error *pm_afdo_check_contexts(const struct pm_afdo *afdo, const struct pm_target *target,
					enum pm_compiler compiler);
/** The part of pm_afdo_produce() for a binary with pseudo-probes. */
struct pm_error *pm_afdo_produce_probes(const struct pm_afdo *afdo, const struct pm_target *target,
					const struct pm_line_options *options,
					struct pm_compiler_profile *profile,
					struct pm_line_report *out);

/** Notes how much of @target the summarized @profile covers, and whether to record more. */
void pm_afdo_note_quality(const struct pm_afdo *afdo, const struct pm_target *target,
			  const struct pm_compiler_profile *profile,
			  const struct pm_line_report *report);

#endif
