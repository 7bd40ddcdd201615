/* Events by the names in their vendors' manuals, such as br_inst_retired.near_taken. */
#ifndef PM_RECORD_EVENTS_VENDOR_EVENTS_H
#define PM_RECORD_EVENTS_VENDOR_EVENTS_H

#include "record/events/pmus.h"

/** One of the names of the event that counts taken branches, which each processor answers to. */
#define PM_TAKEN_BRANCHES "br_inst_retired.near_taken"

/**
 * Asks libpfm4 for @name on the PMU of @core, and sets its config. False if there is none. What
 * else the name sets, as with ":precise=2", goes to @attr.
 */
bool pm_vendor_event_encode(const char *name, struct pm_encoding *core,
			    struct perf_event_attr *attr);
/** The same for a name such as "perf::CS" that says which PMU it means. Sets the type too. */
bool pm_vendor_event_encode_anywhere(const char *name, struct pm_encoding *out,
				     struct perf_event_attr *attr);

/** Whether @name is what some vendor calls taken branches. */
bool pm_vendor_event_is_taken_branches(const char *name);
/** Sets the config of @core to its event for those, also where libpfm4 is older than it. */
bool pm_vendor_event_encode_taken_branches(struct pm_encoding *core);

#endif
