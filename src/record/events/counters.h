/* Open perf events, and the rings, one for each CPU, into which the kernel writes their records. */
#ifndef PM_RECORD_EVENTS_COUNTERS_H
#define PM_RECORD_EVENTS_COUNTERS_H

#include "base/cursor.h"
#include "base/map.h"
#include "record/events/pmus.h"

#include <pthread.h>
#include <stdatomic.h>

struct pm_ring {
	int cpu;
	int fd; /* readable when there is something to take */
	struct perf_event_mmap_page *control;
	size_t data_bytes;
	bool was_offline; /* when it was mapped */
	/* For events that were opened late, an id by which the recording knows the same event. */
	struct pm_map known_ids;
	pthread_mutex_t known_ids_lock; /* another thread may empty the ring */
	atomic_bool has_late_ids;
};

struct pm_open_counter {
	int fd;
	int cpu;
	bool runs_throughout;
	bool is_gated;
};

/** An event to open. */
struct pm_counter_request {
	struct perf_event_attr attr;
	const struct pm_encodings *encodings; /* for each type of core; NULL for that of `attr` */
	const char *cpus;		      /* a list; NULL for all */
	const char *filter;		      /* of a tracepoint, or NULL */
	const char *cgroup_path;	      /* with the thread -1, or NULL */
	/* It joins the last request that did not, which had the same threads. */
	bool joins_group;
	bool runs_throughout; /* pm_counter_set_enable() switches it on, whatever it is told */
	bool is_gated;	      /* it is off while the set's gate is closed */
};

/** All zeros is an empty set. */
struct pm_counter_set {
	bool skips_offline_cpus; /* set by the caller */
	bool is_enabled;
	bool is_gate_closed;
	uint64_t closed_losses; /* those of counters that are gone */
	PM_VECTOR(struct pm_ring) rings;
	PM_VECTOR(struct pm_open_counter) counters;
	PM_VECTOR(int) leader_fds; /* of the latest group, for each thread and ring, or -1 */
};

/**
 * Maps a ring of @pages on each CPU, for events with the clock of @attr. Where the user may not
 * lock that much memory, and @may_shrink, they get smaller.
 */
struct pm_error *pm_counter_set_map(struct pm_counter_set *set, const struct perf_event_attr *attr,
				    size_t pages, bool may_shrink);
/**
 * Opens an event on each CPU for each of @threads (-1 is all of them), skipping those that have
 * ended. Appends the events' 64-bit ids to @ids, which may be NULL.
 */
struct pm_error *pm_counter_set_add(struct pm_counter_set *set,
				    const struct pm_counter_request *request,
				    const struct pm_id_list *threads, struct pm_buffer *ids);
void pm_counter_set_enable(struct pm_counter_set *set, bool is_enabled);
/** Only while the events are on. Enabling them opens the gate. */
void pm_counter_set_gate(struct pm_counter_set *set, bool is_open);
/** Closes the events on @cpu. Its ring stays. */
void pm_counter_set_close_cpu(struct pm_counter_set *set, int cpu);
/** All the records that found their ring full. 0 before Linux 6.0, which does not count them. */
uint64_t pm_counter_set_losses(const struct pm_counter_set *set);
void pm_counter_set_fini(struct pm_counter_set *set);

/** Before the event of @late_id is switched on. */
struct pm_error *pm_ring_add_late_id(struct pm_ring *ring, uint64_t late_id, uint64_t known_id);
/** Puts the known ids into a copy of whole records from @ring, once it `has_late_ids`. */
void pm_ring_use_known_ids(struct pm_ring *ring, uint8_t *records, size_t size);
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
