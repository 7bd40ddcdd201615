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
#include "perfdata/sample.h"

/** It has all that ordering needs of a plain sample, so the record stays out of that cache. */
struct pm_run_key {
	uint64_t time_ns;
	uint64_t owner;	   /* of a plain sample: its pid and tid, as they lie in the record */
	uint32_t at;	   /* in the block */
	uint32_t distance; /* from the run's first record, as it was read */
	uint16_t event;
	uint16_t misc;
	uint16_t size;
	bool is_plain; /* see pm_sample_is_plain() */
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
	bool is_promised;     /* a slab will load it, and until then nothing else may be used */
};

/** A record of a resident run. */
struct pm_run_entry {
	const struct pm_run *run;
	const struct pm_run_key *key;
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

static inline void pm_run_key_set(struct pm_run_key *key, const struct pm_record *record,
				  uint32_t at, uint32_t distance)
{
	bool is_plain = pm_sample_is_plain(record);
	*key = (struct pm_run_key){
		record->time_ns,
		is_plain ? pm_load_u64(record->bytes + record->event->tid_at, record->swap) : 0,
		at,
		distance,
		(uint16_t)record->event->index,
		record->misc,
		record->size,
		is_plain,
	};
}

/** The slow path of pm_run_append(). */
struct pm_error *pm_run_grow(struct pm_run *run);

static inline struct pm_error *pm_run_append(struct pm_run *run, const struct pm_record *record)
{
	if (PM_UNLIKELY(run->count == run->keys.capacity))
		PM_TRY(pm_run_grow(run));
	pm_run_key_set(&run->keys.items[run->keys.count++], record,
		       (uint32_t)(record->bytes - run->block->bytes), run->size);
	run->size += record->size;
	run->count++;
	return NULL;
}

/** Sorts the index. Call it after the last append. */
struct pm_error *pm_run_seal(struct pm_run_store *store, struct pm_run *run);
/** Evicts a run that is sealed and of which nothing has been taken, or that was evicted before. */
struct pm_error *pm_run_evict(struct pm_run_store *store, struct pm_run *run);
/** Makes a evicted run resident: its next record, and further ones up to @budget_bytes. */
struct pm_error *pm_run_load(struct pm_run_store *store, struct pm_run *run, uint64_t budget_bytes);
/** Drops the bytes of a run that can read them again. */
void pm_run_unload(struct pm_run_store *store, struct pm_run *run);

/** The record of a key of a resident run. It lies in run->block. */
static inline void pm_run_record(const struct pm_header *header, const struct pm_run *run,
				 const struct pm_run_key *key, struct pm_record *record)
{
	const uint8_t *bytes = run->block->bytes + key->at;
	bool is_compressed = run->position.is_compressed;
	*record = (struct pm_record){
		.bytes = bytes,
		.event = header->events.items[key->event],
		.time_ns = key->time_ns,
		.position = { run->position.file_off + (is_compressed ? 0 : key->distance),
			      run->position.inner_off + (is_compressed ? key->distance : 0),
			      run->position.file, is_compressed },
		.type = key->is_plain ? PM_RECORD_SAMPLE : pm_load_u32(bytes, header->swap),
		.misc = key->misc,
		.size = key->size,
		.swap = header->swap,
	};
}

/** Steps over the next @count keys. */
static inline void pm_run_take(struct pm_run *run, size_t count)
{
	run->next_key += count;
	run->taken += (uint32_t)count;
	run->next_time_ns = run->next_key < run->keys.count ?
				    run->keys.items[run->next_key].time_ns :
				    run->time_after_keys_ns;
}

#endif
