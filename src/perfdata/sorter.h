/*
 * Puts records in time order, ties in file order, by merging runs.
 *
 * The recorder empties each CPU's buffer in turn and then writes a round marker. A record of one
 * round can be older than some of the round before, but not than any of the one before that:
 *
 *     round 1: 1 2 | 2 3       at its marker nothing is released
 *     round 2: 5 6 | 3 4       at its marker, all up to 3, the newest of round 1
 *     round 3: 7 8 | 5 7       at its marker, all up to 6
 *
 * Without markers nothing is released before the end. Either way memory is bounded, since runs
 * past the limit are evicted.
 */
#ifndef PM_PERFDATA_SORTER_H
#define PM_PERFDATA_SORTER_H

#include "perfdata/run.h"

struct pm_sorter_entry {
	uint64_t time_ns;
	uint64_t sequence;
	struct pm_run *run;
};

typedef PM_VECTOR(struct pm_run *) pm_run_list;

struct pm_sorter {
	struct pm_run_store store;
	uint64_t limit_bytes;
	struct pm_run *open; /* being appended to */
	PM_VECTOR(struct pm_sorter_entry) heap;
	bool has_lent; /* the last record handed out came from the top run */
	uint64_t runs_sealed;
	uint64_t newest_ns;
	uint64_t newest_at_marker_ns;
	uint64_t release_ns;
};

void pm_sorter_init(struct pm_sorter *sorter, const struct pm_header *header,
		    struct pm_block_pool *pool, uint64_t limit_bytes);
void pm_sorter_fini(struct pm_sorter *sorter);

/** Adds a record that has a time. @fd is the input's if it can be read again, else -1. */
struct pm_error *pm_sorter_add(struct pm_sorter *sorter, const struct pm_record *record,
			       struct pm_block *block, int fd);
struct pm_error *pm_sorter_end_round(struct pm_sorter *sorter);
struct pm_error *pm_sorter_end_input(struct pm_sorter *sorter);
/** Takes over a sealed run of the sorter's store, even on failure. */
struct pm_error *pm_sorter_add_run(struct pm_sorter *sorter, struct pm_run *run);
/** Appends the evicted runs of which nothing was taken, in the order in which they are needed. */
struct pm_error *pm_sorter_list_evicted(struct pm_sorter *sorter, pm_run_list *out);

/** The run with the next released record. Add more records only once *@out is NULL. */
struct pm_error *pm_sorter_peek(struct pm_sorter *sorter, struct pm_run **out);
/** Lends the next record of that run, until the next pm_sorter_peek(). */
struct pm_error *pm_sorter_take(struct pm_sorter *sorter, struct pm_run_entry *out);
/**
 * Instead lends up to @limit released records of any runs, as far as they are plain samples and
 * resident. Returns how many.
 */
size_t pm_sorter_take_samples(struct pm_sorter *sorter, size_t limit, struct pm_run_entry *out);

static inline bool pm_sorter_is_crowded(const struct pm_sorter *sorter)
{
	return sorter->store.resident_bytes > sorter->limit_bytes;
}

#endif
