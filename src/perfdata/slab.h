/*
 * A *slab* is a few MiB of a file that one thread reads and indexes ahead of the reader, sharing
 * nothing but the header with it. Only the records before it can prove where its first one starts,
 * so that is a guess, and the reader takes the slab only if its own position bears the guess out.
 * A slab also ends at whatever is unusual, and leaves that to the reader.
 */
#ifndef PM_PERFDATA_SLAB_H
#define PM_PERFDATA_SLAB_H

#include "perfdata/run.h"
#include "perfdata/statistics.h"

struct pm_held_record {
	struct pm_record record;
	struct pm_block *block;
};

/** A sealed run, or else a record that takes no part in sorting. */
struct pm_slab_item {
	struct pm_run *run;
	struct pm_held_record held;
};

struct pm_slab_items {
	PM_VECTOR(struct pm_slab_item) list;
	size_t taken;
};

/** The records that start from `from_off` on and before `to_off`. */
struct pm_file_part {
	int fd;
	uint32_t file;
	uint64_t from_off;
	uint64_t to_off;
	uint64_t end_off; /* of all the file's records */
	bool skips_samples;
};

struct pm_slab {
	/* What it is to hold: a part of a file, or else evicted runs, which stay the sorter's. */
	struct pm_file_part part;
	struct pm_run *const *reloads;
	size_t reload_count;

	uint64_t first_off; /* of the first record that it holds */
	uint64_t next_off;  /* of the first that it does not */
	struct pm_slab_items items;
	struct pm_statistics statistics;

	struct pm_block_pool pool;
	struct pm_run_store store;
};

void pm_slab_init(struct pm_slab *slab, const struct pm_header *header);
/** Call pm_slab_hand_over() first. */
void pm_slab_fini(struct pm_slab *slab);

/** A failure only ends the slab early: the reader then meets it too. */
void pm_slab_fill(struct pm_slab *slab);
/** Makes its memory that of @store and its pool, and swaps its items with the spent @items. */
void pm_slab_hand_over(struct pm_slab *slab, struct pm_run_store *store,
		       struct pm_slab_items *items);
/** Releases the items that were not taken, and the blocks of those that were. */
void pm_slab_items_clear(struct pm_slab_items *items, struct pm_run_store *store);

/** Where mappings carry no times, only file order keeps samples in step with them. */
static inline bool pm_record_can_be_sorted(const struct pm_record *record)
{
	return record->time_ns && record->event->trailer_size;
}

#endif
