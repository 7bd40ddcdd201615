/* Turns SDT probes into events that the recorder can open. Failures go to the log. */
#ifndef PM_COLLECT_SDT_PROBES_H
#define PM_COLLECT_SDT_PROBES_H

#include "base/interner.h"
#include "collect/common/log.h"
#include "collect/common/options.h"
#include "record/events/options.h"

/** Start from { .log = log, .definitions_fd = -1 }. */
struct pm_sdt_probes {
	const struct pm_log *log;
	PM_VECTOR(struct pm_recorder_event) events; /* one for each place where a probe is */

	int definitions_fd;	 /* tracefs's uprobe_events, while it has probes of ours */
	PM_VECTOR(int) file_fds; /* through which the other events name their files */
	struct pm_arena arena;
};

/** With @defines, the kernel learns each probe's arguments; without, it is left untouched. */
struct pm_error *pm_sdt_probes_find(struct pm_sdt_probes *probes,
				    const struct pm_collect_options *options, bool defines);
/** Removes the definitions, which the recorder must have closed. */
void pm_sdt_probes_fini(struct pm_sdt_probes *probes);

#endif
