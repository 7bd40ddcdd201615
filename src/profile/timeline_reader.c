/* Merges a thread's runs in the scratch file with the entries that are still in memory. */
#include "base/file.h"
#include "profile/stacks.h"
#include "profile/timeline.h"

#define ENTRIES_PER_READ 1024

/** Only runs that overlap in time are open together, and most overlap with none. */
struct pm_run_cursor {
	struct pm_timeline_run unread;
	struct pm_timed *entries;
	size_t at;
	size_t count;
};

static struct pm_error *read_scratch(int fd, uint64_t file_off, void *bytes, size_t size)
{
	size_t got;
	PM_TRY(pm_file_read_at(fd, file_off, bytes, size, &got));
	return got == size ? NULL :
			     pm_error_new(PM_ESYSTEM, "the timeline's scratch file was cut short");
}

static struct pm_error *refill(const struct pm_timeline *timeline, struct pm_run_cursor *cursor)
{
	cursor->at = 0;
	cursor->count = PM_MIN(cursor->unread.count, ENTRIES_PER_READ);
	size_t size = cursor->count * sizeof(struct pm_timed);
	if (!cursor->entries)
		PM_TRY_ALLOC(cursor->entries = malloc(size));
	PM_TRY(read_scratch(timeline->entries_fd, cursor->unread.file_off, cursor->entries, size));
	cursor->unread.file_off += size;
	cursor->unread.count -= cursor->count;
	return NULL;
}

/** The open run with the earliest entry, or NULL. It opens every run that could have that entry. */
static struct pm_error *find_earliest(struct pm_timeline_reader *reader, struct pm_run_cursor **out)
{
	const struct pm_timeline_thread *thread = reader->thread;
	for (;;) {
		*out = NULL;
		uint64_t earliest_ns = 0;
		PM_VECTOR_EACH(cursor, &reader->cursors) {
			if (!*out || cursor->entries[cursor->at].time_ns < earliest_ns) {
				*out = cursor;
				earliest_ns = cursor->entries[cursor->at].time_ns;
			}
		}
		if (reader->next_run == thread->runs.count ||
		    (*out && earliest_ns <= thread->runs.items[reader->next_run].first_ns))
			return NULL;
		const struct pm_run_cursor opened = { thread->runs.items[reader->next_run++] };
		PM_TRY(PM_VECTOR_PUSH(&reader->cursors, opened));
		PM_TRY(refill(reader->timeline, &reader->cursors.items[reader->cursors.count - 1]));
	}
}

static struct pm_error *take_from_run(struct pm_timeline_reader *reader,
				      struct pm_run_cursor *cursor)
{
	reader->entry = cursor->entries[cursor->at++];
	if (cursor->at < cursor->count)
		return NULL;
	if (cursor->unread.count)
		return refill(reader->timeline, cursor);
	free(cursor->entries);
	*cursor = reader->cursors.items[--reader->cursors.count];
	return NULL;
}

struct pm_error *pm_timeline_next(struct pm_timeline_reader *reader, const struct pm_timed **out)
{
	const struct pm_timeline_thread *thread = reader->thread;
	const struct pm_timed *held = reader->next_held < thread->held.count ?
					      &thread->held.items[reader->next_held] :
					      NULL;
	struct pm_run_cursor *cursor;
	PM_TRY(find_earliest(reader, &cursor));
	if (cursor && (!held || cursor->entries[cursor->at].time_ns <= held->time_ns)) {
		PM_TRY(take_from_run(reader, cursor));
	} else if (held) {
		reader->entry = *held;
		reader->next_held++;
	} else {
		*out = NULL;
		return NULL;
	}
	const struct pm_timeline_source *source = &reader->timeline->sources.items[thread->source];
	if (reader->timeline->is_finished)
		reader->entry.time_ns = pm_saturating_add(reader->entry.time_ns - source->first_ns,
							  source->start_ns);
	*out = &reader->entry;
	return NULL;
}

struct pm_error *pm_timeline_read_detail(struct pm_timeline_reader *reader, uint64_t detail)
{
	const struct pm_timeline *timeline = reader->timeline;
	uint64_t offset = detail / (PM_MAX_DETAIL_BYTES + 1);
	size_t size = detail % (PM_MAX_DETAIL_BYTES + 1);
	reader->detail.size = 0;
	uint8_t *room = pm_buffer_room(&reader->detail, size);
	PM_TRY_ALLOC(room);
	reader->detail.size = size;
	if (offset < timeline->details_file_size)
		return read_scratch(timeline->details_fd, offset, room, size);
	memcpy(room, timeline->details.data + (offset - timeline->details_file_size), size);
	return NULL;
}

void pm_timeline_reader_fini(struct pm_timeline_reader *reader)
{
	PM_VECTOR_EACH(cursor, &reader->cursors)
		free(cursor->entries);
	PM_VECTOR_FINI(&reader->cursors);
	pm_buffer_fini(&reader->detail);
}

bool pm_stack_profile_is_timed(const struct pm_stack_profile *profile)
{
	uint64_t samples = 0;
	PM_VECTOR_EACH(event, &profile->events)
		samples = pm_saturating_add(samples, event->samples);
	return profile->timeline && profile->timeline->samples >= samples;
}

static struct pm_error *subtract_thread(const struct pm_timeline *timeline,
					const struct pm_timeline_thread *thread,
					struct pm_stack_count *counts)
{
	uint64_t weight = timeline->sources.items[thread->source].weight;
	PM_SCOPED(pm_timeline_reader) reader = { timeline, thread };
	for (;;) {
		const struct pm_timed *entry;
		PM_TRY(pm_timeline_next(&reader, &entry));
		if (!entry)
			return NULL;
		if (!pm_timed_is_counted(entry))
			continue;
		struct pm_stack_count *count = &counts[entry->stack];
		uint64_t period = pm_saturating_multiply(entry->period, weight);
		count->samples -= PM_MIN(count->samples, weight);
		count->period_sum -= PM_MIN(count->period_sum, period);
	}
}

struct pm_error *pm_stack_profile_untimed(const struct pm_stack_profile *profile,
					  struct pm_stack_count **out)
{
	PM_AUTO_FREE struct pm_stack_count *counts =
		calloc(profile->counts.count + 1, sizeof(*counts));
	PM_TRY_ALLOC(counts);
	if (profile->counts.count && !pm_stack_profile_is_timed(profile)) {
		memcpy(counts, profile->counts.items, profile->counts.count * sizeof(*counts));
		for (size_t i = 0; profile->timeline && i < profile->timeline->threads.count; i++)
			PM_TRY(subtract_thread(profile->timeline,
					       &profile->timeline->threads.items[i], counts));
	}
	*out = PM_MOVE(counts);
	return NULL;
}
