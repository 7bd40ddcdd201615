/*
 * Records are read in blocks. A *run* is a series of adjacent records of one block, with an index
 * that lists them in time order. To save memory a run can be *evicted*: it drops its bytes and
 * reads them again when its turn comes, from the input if that can seek, and otherwise from a
 * scratch file.
 */
#ifndef PM_PERFDATA_RUN_H
#define PM_PERFDATA_RUN_H

#include "perfdata/block.h"
#include "perfdata/header.h"

struct pm_run_key {
	uint64_t time_ns;
	uint64_t at : 24;	/* in the block */
	uint64_t distance : 24; /* from the run's first record, as it was read */
	uint64_t event : 16;
};

/** What all runs of a recording share. Set the first three fields, and `scratch_fd` to -1. */
struct pm_run_store {
	const struct pm_header *header;
	struct pm_block_pool *pool;
	int scratch_fd;
	uint64_t scratch_size;
	uint64_t resident_bytes;
	struct pm_buffer packed;
	PM_VECTOR(struct pm_run_key) spare_keys;
};

struct pm_run {
	struct pm_position position; /* of its first record */
	uint32_t size;
	uint32_t count;
	uint32_t taken;	       /* records handed out so far */
	uint64_t next_time_ns; /* of the earliest that is left */

	/* While it is resident: the next records in time order, perhaps not all of them. */
	struct pm_block *block;
	PM_VECTOR(struct pm_run_key) keys;
	size_t next_key;
	uint64_t time_after_keys_ns; /* of the first record that `keys` leaves out */
	uint32_t first_at;
	uint32_t charged_key_bytes;

	int fd; /* where its bytes can be read again, or -1 */
	uint64_t stored_at;
	uint32_t packed_size; /* in the scratch file; 0 in the input */
};

/** Starts a run at @record. @fd is the input's, if the record can be read again from it. */
struct pm_error *pm_run_new(struct pm_run_store *store, const struct pm_record *record,
			    struct pm_block *block, int fd, struct pm_run **out);
void pm_run_free(struct pm_run_store *store, struct pm_run *run);
void pm_run_store_fini(struct pm_run_store *store);

/** Whether @record directly follows the last one of @run. */
static inline bool pm_run_continues(const struct pm_run *run, const struct pm_record *record,
				    const struct pm_block *block)
{
	return block == run->block && record->bytes == block->bytes + run->first_at + run->size &&
	       (!record->position.is_compressed ||
		record->position.file_off == run->position.file_off);
}

static inline struct pm_error *pm_run_append(struct pm_run *run, const struct pm_record *record)
{
	const struct pm_run_key key = { record->time_ns,
					(uint32_t)(record->bytes - run->block->bytes), run->size,
					record->event->index };
	run->size += record->size;
	run->count++;
	PM_TRY(PM_VECTOR_RESERVE(&run->keys, run->count));
	/* Assigning bit fields would first load the fresh memory that they go to. */
	memcpy(&run->keys.items[run->keys.count++], &key, sizeof(key));
	return NULL;
}

/** Sorts the index. Call it after the last append. */
struct pm_error *pm_run_seal(struct pm_run_store *store, struct pm_run *run);
/** Evicts a run that is sealed and of which nothing has been taken, or that was evicted before. */
struct pm_error *pm_run_evict(struct pm_run_store *store, struct pm_run *run);
/** Makes a evicted run resident: its next record, and further ones up to @budget_bytes. */
struct pm_error *pm_run_load(struct pm_run_store *store, struct pm_run *run, uint64_t budget_bytes);
/** Hands out the next record of a resident run. It lies in run->block. */
void pm_run_take(const struct pm_run_store *store, struct pm_run *run, struct pm_record *record);

#endif
