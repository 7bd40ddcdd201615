/* What `optimize` prints at its end. */
#ifndef PM_OPTIMIZE_REPORT_H
#define PM_OPTIMIZE_REPORT_H

#include "optimize/candidate.h"

/** The first of @candidates is the plain build. */
void pm_put_timings(struct pm_buffer *out, const struct pm_candidate *candidates, size_t count,
		    const struct pm_candidate *best);
/** How to repeat the build of @candidate without perfmill. */
void pm_put_flags_to_commit(struct pm_buffer *out, const struct pm_candidate *candidate);
/** Appends @words, which end with NULL, quoted where a shell needs that. */
void pm_put_shell_words(struct pm_buffer *out, const char *const *words);

#endif
