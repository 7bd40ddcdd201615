#include "pipeline/filter.h"

#include "base/text.h"
#include "perfdata/event.h"

bool pm_filter_is_empty(const struct pm_filter *filter)
{
	return !filter->events.count && !filter->comms.count && !filter->pids.count &&
	       !filter->tids.count && !filter->has_time;
}

bool pm_filter_takes_event(const struct pm_filter *filter, const char *name)
{
	PM_VECTOR_EACH(wanted, &filter->events) {
		if (pm_event_name_matches(name, *wanted))
			return true;
	}
	return !filter->events.count;
}

static bool takes_id(const int32_t *ids, size_t count, int32_t id)
{
	for (size_t i = 0; i < count; i++) {
		if (ids[i] == id)
			return true;
	}
	return !count;
}

bool pm_filter_takes_thread(const struct pm_filter *filter, int32_t pid, int32_t tid,
			    const char *comm)
{
	if (!takes_id(filter->pids.items, filter->pids.count, pid) ||
	    !takes_id(filter->tids.items, filter->tids.count, tid))
		return false;
	PM_VECTOR_EACH(wanted, &filter->comms) {
		if (pm_text_equal(comm, *wanted))
			return true;
	}
	return !filter->comms.count;
}

void pm_filter_fini(struct pm_filter *filter)
{
	PM_VECTOR_FINI(&filter->events);
	PM_VECTOR_FINI(&filter->comms);
	PM_VECTOR_FINI(&filter->pids);
	PM_VECTOR_FINI(&filter->tids);
}
