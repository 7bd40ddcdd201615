#include "perfdata/periods.h"

/* The first period runs before the first sample: a second at the lowest rate. */
#define SLACK_NS (2 * PM_NS_PER_SECOND)
/* The fastest counter is that of issue slots, at about 8 in each of 5 cycles. */
#define MAX_EVENTS_PER_NS 64

void pm_period_check(struct pm_notes *notes, const char *name, bool counts_time, uint64_t period,
		     uint64_t span_ns)
{
	uint64_t needed_ns = counts_time ? period : period / MAX_EVENTS_PER_NS;
	if (needed_ns > pm_saturating_add(span_ns, SLACK_NS))
		pm_notes_item(notes, PM_NOTE_DAMAGE,
			      "a sample claims a period longer than the whole recording, which "
			      "distorts all shares; count samples instead (convert or diff with "
			      "--weight samples, report with -n). Event",
			      "%s", name);
}
