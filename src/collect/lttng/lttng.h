/* An LTTng session, driven through the `lttng` command. Failures go to the log. */
#ifndef PM_COLLECT_LTTNG_LTTNG_H
#define PM_COLLECT_LTTNG_LTTNG_H

#include "collect/common/log.h"
#include "collect/common/options.h"

#include <sys/types.h>

/** Start from { .log = log }. */
struct pm_lttng {
	const struct pm_log *log;
	char session[48]; /* "" while there is none */
	pid_t daemon;	  /* that we started and must end, or 0 */
	bool has_user_events;
	bool has_kernel_events;
};

/** Traces into a folder below @directory, which is absolute, where LTTng is there and of use. */
void pm_lttng_start(struct pm_lttng *lttng, const struct pm_collect_options *options,
		    const char *directory);
/** Completes the trace so far as a folder of its own, and appends that folder's path. */
struct pm_error *pm_lttng_rotate(struct pm_lttng *lttng, struct pm_buffer *out_path);
/** Completes the trace and undoes all that pm_lttng_start() did. */
void pm_lttng_fini(struct pm_lttng *lttng);

#endif
