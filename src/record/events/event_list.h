/* The events that the words of `record -e` stand for. */
#ifndef PM_RECORD_EVENTS_EVENT_LIST_H
#define PM_RECORD_EVENTS_EVENT_LIST_H

#include "base/arena.h"
#include "base/vector.h"
#include "record/events/options.h"

/** Start from { .arena = ARENA }, which gets the strings. */
struct pm_event_list {
	struct pm_arena *arena;
	PM_VECTOR(struct pm_recorder_event) events;
	size_t latest; /* the first event of the latest pm_event_list_add() */
};

/** Adds the events of @text, such as "cs,{cycles,instructions}:u,sched:*". */
struct pm_error *pm_event_list_add(struct pm_event_list *list, const char *text);
/** Gives the tracepoints of the latest addition a filter, beside any that they have. */
struct pm_error *pm_event_list_filter(struct pm_event_list *list, const char *filter);
/** Sets the events of @options, in memory of the arena. */
struct pm_error *pm_event_list_store(const struct pm_event_list *list,
				     struct pm_recorder_options *options);
void pm_event_list_fini(struct pm_event_list *list);

#endif
