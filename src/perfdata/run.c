#include "perfdata/run.h"

#include "base/file.h"
#include "perfdata/stream.h"

#include <fcntl.h>
#include <zstd.h>

/* Stack dumps shrink a hundredfold even at the fastest setting. */
#define SCRATCH_COMPRESSION_LEVEL (-1)
#define SHORT_RUN 16

static void hold_block(struct pm_run_store *store, struct pm_run *run, struct pm_block *block)
{
	run->block = pm_block_retain(block);
	if (!block->waiting_runs++)
		store->resident_bytes += block->capacity;
}

static void drop_block(struct pm_run_store *store, struct pm_run *run)
{
	if (run->block && !--run->block->waiting_runs)
		store->resident_bytes -= run->block->capacity;
	pm_block_release(PM_MOVE(run->block));
}

static void drop_keys(struct pm_run_store *store, struct pm_run *run)
{
	store->resident_bytes -= run->charged_key_bytes;
	run->charged_key_bytes = 0;
	run->next_key = 0;
	PM_VECTOR_FINI(&run->keys);
}

static void charge_keys(struct pm_run_store *store, struct pm_run *run)
{
	run->charged_key_bytes =
		(uint32_t)(sizeof(*run) + run->keys.capacity * sizeof(*run->keys.items));
	store->resident_bytes += run->charged_key_bytes;
}

struct pm_error *pm_run_new(struct pm_run_store *store, const struct pm_record *record,
			    struct pm_block *block, int fd, struct pm_run **out)
{
	struct pm_run *run = malloc(sizeof(*run));
	PM_TRY_ALLOC(run);
	*run = (struct pm_run){ .position = record->position,
				.first_at = (uint32_t)(record->bytes - block->bytes),
				.fd = record->position.is_compressed ? -1 : fd,
				.stored_at = record->position.file_off };
	hold_block(store, run, block);
	*out = run;
	return NULL;
}

struct pm_error *pm_run_grow(struct pm_run *run)
{
	/* One that has come so far mostly goes on to the end of its block, with like records. */
	size_t likely = run->count < SHORT_RUN ?
				0 :
				(run->block->capacity - run->first_at) / (run->size / run->count);
	return PM_VECTOR_RESERVE(&run->keys,
				 PM_MAX((size_t)run->count + 4,
					PM_MIN(likely + likely / 8, 8 * (size_t)run->count)));
}

void pm_run_free(struct pm_run_store *store, struct pm_run *run)
{
	if (!run)
		return;
	/* Gives the disk space back where the file system can. */
	if (run->packed_size)
		(void)fallocate(run->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				(off_t)run->stored_at, run->packed_size);
	pm_run_unload(store, run);
	free(run);
}

void pm_run_store_fini(struct pm_run_store *store)
{
	pm_file_close(&store->scratch_fd);
	pm_buffer_fini(&store->packed);
	PM_VECTOR_FINI(&store->spare_keys);
}

static size_t rising_end(const struct pm_run_key *keys, size_t start, size_t count)
{
	size_t end = PM_MIN(start + 1, count);
	while (end < count && keys[end - 1].time_ns <= keys[end].time_ns)
		end++;
	return end;
}

/** A stable merge of the stretches that already rise: there is one for each CPU's buffer. */
static struct pm_error *sort_keys(struct pm_run_store *store, struct pm_run *run)
{
	struct pm_run_key *keys = run->keys.items;
	size_t count = run->keys.count;
	while (rising_end(keys, 0, count) < count) {
		PM_TRY(PM_VECTOR_RESERVE(&store->spare_keys, count));
		struct pm_run_key *merged = store->spare_keys.items;
		for (size_t start = 0; start < count;) {
			size_t middle = rising_end(keys, start, count);
			size_t end = rising_end(keys, middle, count);
			for (size_t left = start, right = middle; start < end; start++) {
				bool takes_left =
					right == end || (left < middle &&
							 keys[left].time_ns <= keys[right].time_ns);
				merged[start] = keys[takes_left ? left++ : right++];
			}
		}
		memcpy(keys, merged, count * sizeof(*keys));
	}
	return NULL;
}

struct pm_error *pm_run_seal(struct pm_run_store *store, struct pm_run *run)
{
	PM_TRY(sort_keys(store, run));
	run->next_time_ns = run->keys.items[0].time_ns;
	charge_keys(store, run);
	return NULL;
}

static struct pm_error *spill(struct pm_run_store *store, struct pm_run *run)
{
	if (store->scratch_fd < 0)
		PM_TRY(pm_file_open_temporary(&store->scratch_fd));
	size_t bound = ZSTD_compressBound(run->size);
	uint8_t *packed = pm_buffer_room(&store->packed, bound);
	PM_TRY_ALLOC(packed);
	size_t size = ZSTD_compress(packed, bound, run->block->bytes + run->first_at, run->size,
				    SCRATCH_COMPRESSION_LEVEL);
	PM_TRY_ALLOC(!ZSTD_isError(size));
	PM_TRY(pm_error_wrap(pm_file_write_at(store->scratch_fd, store->scratch_size, packed, size),
			     "sorting records in %s (set TMPDIR, or raise --sort-memory)",
			     pm_file_temporary_directory()));
	run->fd = store->scratch_fd;
	run->stored_at = store->scratch_size;
	run->packed_size = (uint32_t)size;
	store->scratch_size += size;
	return NULL;
}

void pm_run_unload(struct pm_run_store *store, struct pm_run *run)
{
	drop_block(store, run);
	drop_keys(store, run);
}

struct pm_error *pm_run_evict(struct pm_run_store *store, struct pm_run *run)
{
	if (run->fd < 0)
		PM_TRY(spill(store, run));
	pm_run_unload(store, run);
	return NULL;
}

static struct pm_error *read_bytes(struct pm_run_store *store, const struct pm_run *run,
				   uint8_t *bytes)
{
	size_t got;
	if (!run->packed_size)
		return pm_file_read_exactly_at(run->fd, run->stored_at, bytes, run->size);
	uint8_t *packed = pm_buffer_room(&store->packed, run->packed_size);
	PM_TRY_ALLOC(packed);
	PM_TRY(pm_file_read_at(run->fd, run->stored_at, packed, run->packed_size, &got));
	if (ZSTD_decompress(bytes, run->size, packed, got) != run->size)
		return pm_error_new(PM_ESYSTEM, "cannot read back the scratch file in %s",
				    pm_file_temporary_directory());
	return NULL;
}

static struct pm_error *index_again(struct pm_run_store *store, struct pm_run *run)
{
	PM_TRY(PM_VECTOR_RESERVE(&run->keys, run->count));
	uint32_t at = 0;
	for (uint32_t i = 0; i < run->count; i++) {
		struct pm_record record;
		if (run->size - at < PM_RECORD_HEADER_SIZE)
			return pm_file_changed();
		pm_record_frame(&record, run->block->bytes + at, store->header->swap);
		if (record.size < PM_RECORD_HEADER_SIZE || record.size > run->size - at)
			return pm_file_changed();
		pm_header_identify(store->header, &record);
		if (!record.event)
			return pm_file_changed();
		pm_run_key_set(&run->keys.items[run->keys.count++], &record, at, at);
		at += record.size;
	}
	return sort_keys(store, run);
}

/** Keeps only the next records, in a block of their own. */
static struct pm_error *trim(struct pm_run_store *store, struct pm_run *run, uint64_t budget_bytes)
{
	size_t end = run->taken;
	size_t size = 0;
	while (end < run->count && (!size || size < budget_bytes))
		size += run->keys.items[end++].size;
	PM_AUTO_FREE struct pm_run_key *keys = calloc(end - run->taken, sizeof(*keys));
	struct pm_block *block = keys ? pm_block_new(store->pool, size) : NULL;
	PM_TRY_ALLOC(block);
	uint32_t at = 0;
	for (size_t i = run->taken; i < end; i++) {
		memcpy(block->bytes + at, run->block->bytes + run->keys.items[i].at,
		       run->keys.items[i].size);
		keys[i - run->taken] = run->keys.items[i];
		keys[i - run->taken].at = at;
		at += run->keys.items[i].size;
	}
	run->time_after_keys_ns = end < run->count ? run->keys.items[end].time_ns : 0;
	pm_run_unload(store, run);
	hold_block(store, run, block);
	pm_block_release(block);
	run->keys.items = PM_MOVE(keys);
	run->keys.count = run->keys.capacity = end - run->taken;
	return NULL;
}

struct pm_error *pm_run_load(struct pm_run_store *store, struct pm_run *run, uint64_t budget_bytes)
{
	bool is_large = run->size > PM_BLOCK_BYTES / 2;
	struct pm_block *block =
		pm_block_new(store->pool, is_large ? PM_MAX(run->size, PM_BLOCK_BYTES) : run->size);
	PM_TRY_ALLOC(block);
	hold_block(store, run, block);
	pm_block_release(block);
	PM_TRY(read_bytes(store, run, block->bytes));
	PM_TRY(index_again(store, run));
	run->next_key = run->taken;
	if (budget_bytes < run->size)
		PM_TRY(trim(store, run, budget_bytes));
	charge_keys(store, run);
	return NULL;
}
