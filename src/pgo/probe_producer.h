/* Makes probe-based and context-sensitive profiles, for binaries that have pseudo-probes. */
#ifndef PM_PGO_PROBE_PRODUCER_H
#define PM_PGO_PROBE_PRODUCER_H

#include "pgo/count_contexts.h"
#include "pgo/line_profile.h"
#include "pgo/targets.h"

/** Checks the settings about contexts. *out is @counting, made ready, with --context; else NULL. */
struct pm_error *pm_job_prepare_contexts(struct pm_job *job, struct pm_context_counting *counting,
					 struct pm_context_counting **out);

/** Whether the profile of @binary for @compiler is to count probes, not lines. */
bool pm_job_uses_probes(const struct pm_job *job, struct pm_binary *binary,
			enum pm_compiler compiler);

/** Fails unless a context-sensitive profile for @compiler can be made of @subject. */
struct pm_error *pm_job_check_contexts(const struct pm_context_counting *contexts,
				       const struct pm_subject *subject, enum pm_compiler compiler);

/** Fills in the empty @profile. It is context-sensitive unless @contexts is NULL. */
struct pm_error *pm_job_produce_probes(struct pm_job *job, const struct pm_subject *subject,
				       const struct pm_context_counting *contexts,
				       const struct pm_line_options *options,
				       struct pm_compiler_profile *profile,
				       struct pm_line_report *out);

#endif
