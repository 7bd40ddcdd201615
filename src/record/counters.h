/* Open perf events, and the rings, one for each CPU, into which the kernel writes their records. */
#ifndef PM_RECORD_COUNTERS_H
#define PM_RECORD_COUNTERS_H

#include "base/cursor.h"
#include "record/kernel.h"

struct pm_ring {
	int cpu;
	int fd; /* readable when there is something to take */
	struct perf_event_mmap_page *control;
	size_t data_bytes;
};

/** All zeros is an empty set. */
struct pm_counter_set {
	PM_VECTOR(struct pm_ring) rings;
	PM_VECTOR(int) fds;
	PM_VECTOR(int) leader_fds; /* of the latest group, for each thread and ring, or -1 */
};

/**
 * Maps a ring of @pages on each CPU, for events with the clock of @attr. Where the user may not
 * lock that much memory, and @may_shrink, they get smaller.
 */
struct pm_error *pm_counter_set_map(struct pm_counter_set *set, const struct perf_event_attr *attr,
				    size_t pages, bool may_shrink);
/**
 * Opens @attr on each CPU for each of @threads (-1 is all of them), skipping those that have ended.
 * With @joins_group they join those of the last call without it, which had the same @threads.
 * Appends the events' 64-bit ids to @ids, which may be NULL.
 */
struct pm_error *pm_counter_set_add(struct pm_counter_set *set, const struct perf_event_attr *attr,
				    const struct pm_id_list *threads, bool joins_group,
				    struct pm_buffer *ids);
void pm_counter_set_enable(const struct pm_counter_set *set, bool is_enabled);
/** All the records that found their ring full. 0 before Linux 6.0, which does not count them. */
uint64_t pm_counter_set_losses(const struct pm_counter_set *set);
void pm_counter_set_fini(struct pm_counter_set *set);

/** Moves the whole records that @ring holds to the end of @out. One thread for each ring. */
void pm_ring_take(struct pm_ring *ring, struct pm_buffer *out);

/** Steps over the next of the records that were taken from a ring. False at the end. */
static inline bool pm_next_record(struct pm_cursor *records, struct perf_event_header *out_header,
				  struct pm_cursor *out_body)
{
	const uint8_t *header = pm_cursor_bytes(records, sizeof(*out_header));
	if (!header)
		return false;
	memcpy(out_header, header, sizeof(*out_header));
	*out_body = pm_cursor_slice(records, out_header->size - sizeof(*out_header));
	return !out_body->overrun;
}

#endif
