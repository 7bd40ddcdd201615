/* The samples and the markers of one thread. Each column takes a pass over its timeline. */
#ifndef PM_FORMAT_FIREFOX_THREAD_H
#define PM_FORMAT_FIREFOX_THREAD_H

#include "format/firefox/options.h"
#include "format/firefox/tables.h"
#include "profile/timeline.h"

#define PM_FIREFOX_WAIT_MARKER "wait"
#define PM_FIREFOX_THREADS_AT_ONCE 4

struct pm_firefox_writer {
	const struct pm_stack_profile *profile;
	const struct pm_firefox_options *options;
	struct pm_firefox_sink sink;
	struct pm_firefox_tables table_sets[PM_FIREFOX_THREADS_AT_ONCE];
	struct pm_firefox_tables *tables; /* of the thread that is being written */
	uint32_t *event_of_stack;	  /* NULL where the profile has only one event */
	bool weighs_time;		  /* weights are milliseconds, and not samples */
	bool has_markers;
	uint64_t mean_period;
};

/** Starts @tables with the samples of @thread. Several threads may be done at once. */
struct pm_error *pm_firefox_fill_tables(const struct pm_firefox_writer *writer,
					const struct pm_timeline_thread *thread,
					struct pm_firefox_tables *tables);

/** These write the members "samples" and "markers". */
struct pm_error *pm_firefox_put_samples(struct pm_firefox_writer *writer,
					const struct pm_timeline_thread *thread);
struct pm_error *pm_firefox_put_markers(struct pm_firefox_writer *writer,
					const struct pm_timeline_thread *thread);

/** An element of the column "weight". */
void pm_firefox_put_weight(struct pm_firefox_writer *writer, struct pm_stack_count count);
/** Nanoseconds as milliseconds, without loss. */
void pm_firefox_put_time(struct pm_firefox_sink *sink, const char *key, uint64_t ns);

/** A field of a marker's detail: see pm_timeline_add_detail(). */
struct pm_firefox_field {
	bool is_number;
	const char *key;
	const char *value;
};

/** Steps *@at, which starts at the first field, over one. False at the end of @detail. */
bool pm_firefox_next_field(const struct pm_buffer *detail, size_t *at,
			   struct pm_firefox_field *out);

static inline uint32_t pm_firefox_event_of(const struct pm_firefox_writer *writer, uint32_t stack)
{
	return writer->event_of_stack ? writer->event_of_stack[stack] : 0;
}

#endif
