#include "pipeline/filter.h"

#include "base/text.h"

#include <stdio.h>

#define MAX_NAME_BYTES 1024

bool pm_filter_is_empty(const struct pm_filter *filter)
{
	return !filter->events.count && !filter->comms.count && !filter->pids.count &&
	       !filter->tids.count && !filter->has_time;
}

/** The N of "NAME#N", or 0. *@out_name is NAME, copied to @room if need be. */
static uint64_t split_number(const char *text, char room[MAX_NAME_BYTES], const char **out_name)
{
	const char *mark = strrchr(text, '#');
	uint64_t number;
	*out_name = text;
	if (!mark || mark - text >= MAX_NAME_BYTES || !pm_text_parse_u64(mark + 1, &number))
		return 0;
	snprintf(room, MAX_NAME_BYTES, "%.*s", (int)(mark - text), text);
	*out_name = room;
	return number;
}

/** Without a number, @wanted takes all namesakes. */
static bool matches(const char *name, uint64_t number, const char *wanted)
{
	char room[MAX_NAME_BYTES];
	uint64_t wanted_number = split_number(wanted, room, &wanted);
	return (!wanted_number || wanted_number == number) && pm_event_name_matches(name, wanted);
}

bool pm_filter_word_takes_event(const char *wanted, const struct pm_header *header,
				const struct pm_event *event)
{
	if (event->traced &&
	    pm_filter_word_takes_event(wanted, header, header->events.items[event->tracer_index]))
		return true;
	unsigned number = strchr(wanted, '#') ? pm_header_namesake_number(header, event) : 0;
	return matches(event->name, number, wanted);
}

bool pm_filter_takes_event(const struct pm_filter *filter, const struct pm_header *header,
			   const struct pm_event *event)
{
	PM_VECTOR_EACH(wanted, &filter->events) {
		if (pm_filter_word_takes_event(*wanted, header, event))
			return true;
	}
	return !filter->events.count;
}

bool pm_filter_takes_event_name(const struct pm_filter *filter, const char *name)
{
	PM_VECTOR_EACH(wanted, &filter->events) {
		char room[MAX_NAME_BYTES];
		const char *plain;
		uint64_t number = split_number(name, room, &plain);
		if (matches(plain, PM_MAX(number, 1), *wanted))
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
