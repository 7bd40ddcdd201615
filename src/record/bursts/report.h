/* Tells the user how the bursts of a recording went. */
#ifndef PM_RECORD_BURSTS_REPORT_H
#define PM_RECORD_BURSTS_REPORT_H

#include "record/bursts/outbox.h"

/** For the bursts since the last call. Fails when something kept all of them from running. */
struct pm_error *pm_bursts_report(struct pm_outbox *outbox, bool can_tick_faster,
				  struct pm_notes *notes);

#endif
