/*
 * When the samples of a stack profile were taken, thread by thread, and what else happened then.
 * A profile has a timeline only if its output asked for one, and a timeline has only those samples
 * that came with a time. Past a byte limit its entries move to a scratch file.
 *
 * One thread fills it, in the order of the input, so only the ids of stacks depend on the number
 * of threads. After pm_timeline_finish() it no longer changes, and any thread may read it.
 */
#ifndef PM_PROFILE_TIMELINE_H
#define PM_PROFILE_TIMELINE_H

#include "base/buffer.h"
#include "base/interner.h"
#include "base/map.h"

#define PM_NO_STACK UINT32_MAX
#define PM_MAX_DETAIL_BYTES (PM_MIB - 1)

struct pm_stack_count;
struct pm_stack_profile;

/** What an output asks for. */
enum pm_time_detail { PM_NO_TIMES, PM_TIMES, PM_TIMES_AND_MARKERS };

/** Each entry but a marker is one sample of its stack in the profile. */
enum pm_timed_kind {
	PM_TIMED_SAMPLE,    /* of one instant */
	PM_TIMED_BLOCKED,   /* a wait for a lock, a timer or input */
	PM_TIMED_PREEMPTED, /* a wait for a processor */
	PM_TIMED_UNTRACED,  /* records were lost, so what the thread did is not known */
	PM_TIMED_MARKER,    /* something with a name and fields, such as a tracepoint */
};

struct pm_timed {
	uint64_t time_ns; /* of its start */
	/* For PM_TIMED_SAMPLE: the CPU time that it stands for, or 0 if its event does not tell. */
	uint64_t duration_ns;
	union {
		uint64_t period;
		uint64_t detail; /* of a marker: see pm_timeline_add_detail() */
	};
	uint32_t stack; /* in the profile; a marker may have PM_NO_STACK */
	uint32_t kind;	/* enum pm_timed_kind */
};

/** One input. Each has its own clock and its own threads. */
struct pm_timeline_source {
	uint64_t weight;   /* how many times each of its samples counts in the profile */
	uint64_t first_ns; /* on its clock */
	uint64_t last_ns;
	/* Added to its clock, this gives UTC. 0 when it is not known. */
	uint64_t wall_offset_ns;
	uint64_t start_ns; /* where first_ns lies on the finished timeline */
};

/** A stretch of a thread's entries in the scratch file, in time order. */
struct pm_timeline_run {
	uint64_t file_off;
	uint64_t count;
	uint64_t first_ns;
};

struct pm_timeline_thread {
	uint32_t source;
	int32_t pid; /* -1 when it is not known, like tid */
	int32_t tid;
	const char *name; /* the last that it had; "" when it is not known */
	const char *process_name;
	/* Its life, as far as that lies on the timeline. The flags say if it began or ended there.
	 */
	uint64_t start_ns;
	uint64_t end_ns;
	bool has_start;
	bool has_end;
	uint64_t count; /* of its entries */

	/* For timeline.c and timeline_reader.c alone. */
	bool is_unsorted;
	PM_VECTOR(struct pm_timeline_run) runs;
	PM_VECTOR(struct pm_timed) held; /* the entries that came after the runs */
};

struct pm_timeline {
	PM_VECTOR(struct pm_timeline_source) sources;
	/* Once finished: only those with entries, by source, process, thread id and start. */
	PM_VECTOR(struct pm_timeline_thread) threads;
	uint64_t samples;     /* with their weights, of all events */
	uint64_t duration_ns; /* once finished */
	bool has_markers;
	bool has_cpu_times; /* some sample says how much CPU time it stands for */
	bool wants_markers; /* set by whoever asked for the timeline */

	/* For timeline.c and timeline_reader.c alone. */
	uint64_t limit_bytes;
	uint64_t held_count;
	bool is_finished;
	struct pm_map living; /* the threads of the last source, by their two ids */
	struct pm_interner names;
	int entries_fd;
	uint64_t entries_file_size;
	struct pm_buffer details; /* those that came after the ones in the file */
	int details_fd;
	uint64_t details_file_size;
};

static inline bool pm_timed_is_counted(const struct pm_timed *entry)
{
	return entry->kind != PM_TIMED_MARKER;
}

static inline bool pm_timed_is_wait(const struct pm_timed *entry)
{
	return entry->kind == PM_TIMED_BLOCKED || entry->kind == PM_TIMED_PREEMPTED;
}

static inline uint64_t pm_timed_end_ns(const struct pm_timed *entry)
{
	return entry->kind == PM_TIMED_SAMPLE ?
		       entry->time_ns :
		       pm_saturating_add(entry->time_ns, entry->duration_ns);
}

/** Keeps up to @limit_bytes of entries in memory. */
struct pm_error *pm_timeline_new(uint64_t limit_bytes, struct pm_timeline **out);
void pm_timeline_free(struct pm_timeline *timeline);

/* Filling it. Times are on the clock of the source. */

/** Starts the next input. Only its weight and `wall_offset_ns` are taken from @source. */
struct pm_error *pm_timeline_add_source(struct pm_timeline *timeline,
					const struct pm_timeline_source *source);
/** The index in `threads` of the last source's thread with these ids, which is added if new. */
struct pm_error *pm_timeline_thread(struct pm_timeline *timeline, int32_t pid, int32_t tid,
				    uint32_t *out);
/** Copies the names. */
struct pm_error *pm_timeline_name_thread(struct pm_timeline *timeline, uint32_t thread,
					 const char *name, const char *process_name);
/** From here on the ids stand for a new thread. */
struct pm_error *pm_timeline_start_thread(struct pm_timeline *timeline, int32_t pid, int32_t tid,
					  uint64_t time_ns);
void pm_timeline_end_thread(struct pm_timeline *timeline, int32_t pid, int32_t tid,
			    uint64_t time_ns);
/** Adds to the thread at @index. Entries may come in any order, though time order is the fastest.
 */
struct pm_error *pm_timeline_add(struct pm_timeline *timeline, uint32_t index,
				 const struct pm_timed *entry);

enum pm_marker_field { PM_MARKER_TEXT = 't', PM_MARKER_NUMBER = 'n' };

/**
 * Stores what a marker says: its name, and then each field as an enum pm_marker_field, its key and
 * its value as text. A NUL follows each name, key and value. @size is at most PM_MAX_DETAIL_BYTES.
 */
struct pm_error *pm_timeline_add_detail(struct pm_timeline *timeline, const void *bytes,
					size_t size, uint64_t *out);
/** Adds the sources of @from. @stacks has the new id of each stack, or PM_NO_STACK to drop it. */
struct pm_error *pm_timeline_append(struct pm_timeline *into, struct pm_timeline *from,
				    const uint32_t *stacks, uint64_t weight);

/**
 * Puts all sources on one axis, which starts at 0. Those that ran at the same time by the wall
 * clock keep their overlap, and the others follow one another.
 */
struct pm_error *pm_timeline_finish(struct pm_timeline *timeline);

/* Reading it, once it is finished. Times count from its start. */

/** Gives a thread's entries by their start. Set the first two fields and zero the rest. */
struct pm_timeline_reader {
	const struct pm_timeline *timeline;
	const struct pm_timeline_thread *thread;

	struct pm_timed entry;
	size_t next_run;
	size_t next_held;
	PM_VECTOR(struct pm_run_cursor) cursors;
	struct pm_buffer detail;
};

/** Lends the next entry until the next call. *out is NULL at the end. */
struct pm_error *pm_timeline_next(struct pm_timeline_reader *reader, const struct pm_timed **out);
/** Puts the bytes of a marker's @detail in reader->detail. */
struct pm_error *pm_timeline_read_detail(struct pm_timeline_reader *reader, uint64_t detail);
void pm_timeline_reader_fini(struct pm_timeline_reader *reader);

/** Whether @profile has a timeline, and every one of its samples is on it. */
bool pm_stack_profile_is_timed(const struct pm_stack_profile *profile);
/** By stack, the counts that are not on the timeline. The caller frees *out. */
struct pm_error *pm_stack_profile_untimed(const struct pm_stack_profile *profile,
					  struct pm_stack_count **out);

#endif
