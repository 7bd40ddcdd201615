/* The events that the words of `record -e` stand for. */
#ifndef PM_RECORD_EVENT_LIST_H
#define PM_RECORD_EVENT_LIST_H

#include "base/arena.h"
#include "record/options.h"

/**
 * Sets the events of @options, in memory of @arena. @words is what was between commas, so a group
 * such as "{cycles,instructions}:u" spans several. Wildcards in a tracepoint's name are expanded.
 */
struct pm_error *pm_event_list_parse(const char *const *words, size_t count, struct pm_arena *arena,
				     struct pm_recorder_options *options);

#endif
