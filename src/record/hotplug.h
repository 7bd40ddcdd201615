/*
 * CPUs that come and go during a recording. Events on threads outlast that, and are opened on
 * offline CPUs too. Those on a whole CPU end when it goes offline, as all but the first do when a
 * machine sleeps, and have to be opened again.
 */
#ifndef PM_RECORD_HOTPLUG_H
#define PM_RECORD_HOTPLUG_H

#include "record/events/counters.h"
#include "record/events/plan.h"

/** An idle event beside the others of a CPU. It ends with them, and its time then stands still. */
struct pm_heartbeat {
	int fd;
	uint64_t enabled_ns;
	bool has_stopped;
};

/** All zeros is the state before the first look. */
struct pm_hotplug {
	PM_VECTOR(struct pm_heartbeat) heartbeats; /* for each ring */
	uint64_t next_look_ns;
};

/** Call it often, with @set's rings drained: it looks once a second. */
struct pm_error *pm_hotplug_follow(struct pm_hotplug *hotplug, const struct pm_plan *plan,
				   struct pm_counter_set *set, struct pm_notes *notes);
void pm_hotplug_fini(struct pm_hotplug *hotplug);

#endif
