/*
 * The reader's side of reading ahead: when slabs are planned, when the one whose turn it is takes
 * one, and when its turn must end. All zeros is a reader that has no other threads.
 */
#ifndef PM_PERFDATA_TURNS_H
#define PM_PERFDATA_TURNS_H

#include "perfdata/read_ahead.h"
#include "perfdata/sorter.h"
#include "perfdata/stream.h"

struct pm_turns {
	/* Parts of the reader. */
	struct pm_stream *stream;
	struct pm_sorter *sorter;
	struct pm_statistics *statistics;
	bool skips_samples;

	struct pm_read_ahead *ahead; /* NULL unless threads take turns */
	struct pm_slab_items slab;   /* of the last one that was taken */
	uint64_t alone_until_off;    /* before this in the stream's file, no slab will start */
	size_t max_slab_bytes;
	pm_run_list reloads;
	bool has_planned;
	unsigned worker;    /* whose turn it is */
	bool may_take_slab; /* in this turn */
};

/** Set the parts of the reader first. */
struct pm_error *pm_turns_start(struct pm_turns *turns, unsigned jobs);
/** Before the sorter's runs are freed. */
void pm_turns_fini(struct pm_turns *turns);

struct pm_error *pm_turns_begin_turn(struct pm_turns *turns, unsigned worker);
/** Before the stream moves on to another file. */
void pm_turns_leave_file(struct pm_turns *turns);
/** Once the sorter has all records: plans the reloading of what it has evicted. */
struct pm_error *pm_turns_end_input(struct pm_turns *turns);

enum pm_turn_step {
	PM_TURN_ALONE,	/* the reader must read on by itself */
	PM_TURN_TAKEN,	/* a slab was taken, and its items, if any, are in `slab` */
	PM_TURN_PAUSES, /* the turn must end, so that its thread goes and fills a slab */
};

/** Whether the next records may come from a slab. */
static inline bool pm_turns_may_have_slab(const struct pm_turns *turns)
{
	return turns->ahead && pm_stream_offset(turns->stream) >= turns->alone_until_off;
}

struct pm_error *pm_turns_take_slab(struct pm_turns *turns, enum pm_turn_step *out);
/** For when the sorter's next run is promised. False if the turn must end first. */
bool pm_turns_take_reloads(struct pm_turns *turns);

#endif
