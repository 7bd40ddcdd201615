#include "perfdata/slab.h"

#include "base/file.h"
#include "base/memory.h"
#include "perfdata/stream.h"

#define RECORDS_IN_A_GUESS 4

void pm_slab_init(struct pm_slab *slab, const struct pm_header *header)
{
	*slab = (struct pm_slab){ .store = { header, &slab->pool, .scratch_fd = -1 } };
}

void pm_slab_fini(struct pm_slab *slab)
{
	PM_VECTOR_FINI(&slab->items.list);
	pm_statistics_fini(&slab->statistics);
	pm_run_store_fini(&slab->store);
	pm_block_pool_fini(&slab->pool);
}

static inline bool is_usual(const struct pm_record *record)
{
	return record->size >= PM_RECORD_HEADER_SIZE &&
	       ((record->type >= PM_RECORD_MMAP && record->type <= PM_RECORD_CALLCHAIN_DEFERRED) ||
		record->type == PM_RECORD_FINISHED_ROUND);
}

static bool look_like_records(const uint8_t *bytes, size_t size, bool swap)
{
	struct pm_record record;
	for (size_t at = 0, seen = 0;
	     at + PM_RECORD_HEADER_SIZE <= size && seen < RECORDS_IN_A_GUESS;
	     at += record.size, seen++) {
		pm_record_frame(&record, bytes + at, swap);
		if (!is_usual(&record) || record.size % 8)
			return false;
	}
	return true;
}

static size_t guess_start(const uint8_t *bytes, size_t size, bool swap)
{
	size_t at = 0;
	while (at < size && !look_like_records(bytes + at, size - at, swap))
		at += 8;
	return at;
}

static struct pm_error *add_item(struct pm_slab *slab, const struct pm_record *record,
				 struct pm_block *block, struct pm_run **out_run)
{
	PM_TRY(PM_VECTOR_RESERVE(&slab->items.list, slab->items.list.count + 1));
	struct pm_slab_item item = { 0 };
	if (pm_record_can_be_sorted(record))
		PM_TRY(pm_run_new(&slab->store, record, block, slab->part.fd, &item.run));
	else
		item.held = (struct pm_held_record){ *record, pm_block_retain(block) };
	slab->items.list.items[slab->items.list.count++] = item;
	*out_run = item.run;
	return NULL;
}

/** *@run is the one that the record before went into, or NULL. */
static inline struct pm_error *add_record(struct pm_slab *slab, const struct pm_record *record,
					  struct pm_block *block, struct pm_run **run)
{
	PM_TRY(pm_statistics_count(&slab->statistics, record));
	if (PM_UNLIKELY(slab->part.skips_samples) && record->type == PM_RECORD_SAMPLE) {
		*run = NULL;
		return NULL;
	}
	if (PM_UNLIKELY(!*run || !pm_record_can_be_sorted(record)))
		PM_TRY(add_item(slab, record, block, run));
	return *run ? pm_run_append(*run, record) : NULL;
}

/** What the samples after a plain one must have, to be as plain and of the same event. */
struct pattern {
	struct pm_event event;
	size_t id_at;
	uint64_t id;
};

static inline bool fits(const struct pattern *pattern, const struct pm_record *record)
{
	struct pm_words chain;
	return record->type == PM_RECORD_SAMPLE && record->size >= pattern->event.fixed_size &&
	       !pm_mode_is_guest(pm_record_mode(record)) &&
	       (!pattern->id_at ||
		pm_load_u64(record->bytes + pattern->id_at, false) == pattern->id) &&
	       !(pm_sample_chain(record, &chain) && pm_chain_is_deferred(&chain));
}

/**
 * Does what add_record() would for the samples that are like @first and follow it within @room
 * bytes, at a third of the cost. Returns their size.
 */
static size_t add_like_samples(struct pm_slab *slab, const struct pm_record *first, size_t room,
			       struct pm_run *run)
{
	struct pattern pattern;
	if (first->swap || !pm_record_can_be_sorted(first) || !pm_sample_is_plain(first) ||
	    first->size < first->event->fixed_size ||
	    !pm_header_tells_by_id(slab->store.header, first->event, &pattern.id_at))
		return 0;
	pattern.event = *first->event;
	pattern.id = pm_load_u64(first->bytes + pattern.id_at, false);
	const struct pm_event *event = &pattern.event;
	const uint8_t *start = first->bytes + first->size;
	uint64_t to_part_end = slab->part.to_off - first->position.file_off;
	size_t stop = PM_MIN(room - PM_MIN(room, PM_RECORD_HEADER_SIZE - 1),
			     to_part_end - PM_MIN(to_part_end, first->size));
	uint64_t default_period = pm_event_default_period(first->event);
	struct pm_run_key unused;
	struct pm_run_key *key = run ? run->keys.items + run->count : &unused;
	size_t left = run ? run->keys.capacity - run->count : SIZE_MAX;
	const uint32_t first_at = run ? run->first_at : 0;
	const uint32_t distance = run ? run->size : 0;
	struct pm_event_statistics sum = { 0 };
	uint64_t first_ns = UINT64_MAX;
	uint64_t last_ns = 0;
	size_t at = 0;
	for (struct pm_record record = { .event = event }; at < stop && sum.samples < left;
	     at += record.size, key += run != NULL) {
		pm_record_frame(&record, start + at, false);
		if (record.size > room - at || !fits(&pattern, &record))
			break;
		uint64_t time_ns = pm_load_u64(record.bytes + event->time_at, false);
		if (time_ns - 1 >= PM_FIRST_FAKE_TIME_NS - 1)
			break;
		uint64_t period = event->period_at ?
					  pm_load_u64(record.bytes + event->period_at, false) :
					  default_period;
		sum.samples++;
		sum.period_sum = pm_saturating_add(sum.period_sum, period);
		sum.longest_period = PM_MAX(sum.longest_period, period);
		first_ns = PM_MIN(first_ns, time_ns);
		last_ns = PM_MAX(last_ns, time_ns);
		*key = (struct pm_run_key){ time_ns,
					    pm_load_u64(record.bytes + event->tid_at, false),
					    first_at + distance + (uint32_t)at,
					    distance + (uint32_t)at,
					    (uint16_t)event->index,
					    record.misc,
					    record.size,
					    true };
	}
	pm_statistics_add_samples(&slab->statistics, event, &sum, sum.samples ? first_ns : 0,
				  last_ns);
	if (run) {
		run->keys.count = run->count += (uint32_t)sum.samples;
		run->size += (uint32_t)at;
	}
	return at;
}

/** Takes the whole records of the @size bytes from @block_off on. */
static struct pm_error *index_block(struct pm_slab *slab, struct pm_block *block,
				    uint64_t block_off, size_t size, bool *out_goes_on)
{
	const struct pm_header *header = slab->store.header;
	size_t at = (size_t)(slab->next_off - block_off);
	struct pm_record record = { .position.file = slab->part.file };
	struct pm_run *run = NULL;
	while (at + PM_RECORD_HEADER_SIZE <= size && block_off + at < slab->part.to_off) {
		pm_record_frame(&record, block->bytes + at, header->swap);
		if (!is_usual(&record) || record.size > size - at)
			break;
		record.position.file_off = block_off + at;
		pm_header_identify(header, &record);
		PM_TRY(add_record(slab, &record, block, &run));
		at += record.size;
		if (record.type == PM_RECORD_SAMPLE)
			at += add_like_samples(slab, &record, size - at, run);
	}
	*out_goes_on = block_off + at > slab->next_off && is_usual(&record);
	slab->next_off = block_off + at;
	return NULL;
}

/** A record that a block has only the start of is read again with the next. */
static struct pm_error *read_block(struct pm_slab *slab, bool *out_goes_on)
{
	const struct pm_file_part *part = &slab->part;
	uint64_t block_off = slab->next_off;
	bool is_fresh_memory = !slab->pool.free_count;
	PM_AUTO(pm_block) block = pm_block_new(&slab->pool, PM_BLOCK_BYTES);
	PM_TRY_ALLOC(block);
	if (is_fresh_memory)
		pm_memory_populate(block->bytes, PM_BLOCK_BYTES);
	size_t size = PM_MIN(PM_MIN(part->to_off + UINT16_MAX, part->end_off) - block_off,
			     PM_BLOCK_BYTES);
	PM_TRY(pm_file_read_exactly_at(part->fd, block_off, block->bytes, size));
	if (block_off == part->from_off) {
		slab->first_off += guess_start(block->bytes, size, slab->store.header->swap);
		slab->next_off = slab->first_off;
	}
	return index_block(slab, block, block_off, size, out_goes_on);
}

static struct pm_error *read_part(struct pm_slab *slab)
{
	slab->first_off = slab->next_off = slab->part.from_off;
	for (bool goes_on = true; goes_on && slab->next_off < slab->part.to_off;)
		PM_TRY(read_block(slab, &goes_on));
	PM_VECTOR_EACH(item, &slab->items.list) {
		if (item->run)
			PM_TRY(pm_run_seal(&slab->store, item->run));
	}
	return NULL;
}

void pm_slab_fill(struct pm_slab *slab)
{
	for (size_t i = 0; i < slab->reload_count; i++) {
		PM_AUTO(pm_error) error = pm_run_load(&slab->store, slab->reloads[i], UINT64_MAX);
		if (error)
			pm_run_unload(&slab->store, slab->reloads[i]);
	}
	pm_statistics_clear(&slab->statistics);
	PM_AUTO(pm_error) error = slab->reload_count ? NULL : read_part(slab);
	if (error)
		slab->first_off = UINT64_MAX;
}

void pm_slab_hand_over(struct pm_slab *slab, struct pm_run_store *store,
		       struct pm_slab_items *items)
{
	PM_VECTOR_EACH(item, &slab->items.list)
		(item->run ? item->run->block : item->held.block)->pool = store->pool;
	for (size_t i = 0; i < slab->reload_count; i++) {
		slab->reloads[i]->is_promised = false;
		if (slab->reloads[i]->block)
			slab->reloads[i]->block->pool = store->pool;
	}
	store->resident_bytes += slab->store.resident_bytes;
	store->pool->live_bytes += slab->pool.live_bytes;
	slab->store.resident_bytes = slab->pool.live_bytes = 0;
	pm_slab_items_clear(items, store);
	const struct pm_slab_items spent = *items;
	*items = slab->items;
	slab->items = spent;
}

void pm_slab_items_clear(struct pm_slab_items *items, struct pm_run_store *store)
{
	PM_VECTOR_EACH(item, &items->list) {
		pm_run_free(store, item->run);
		pm_block_release(item->held.block);
	}
	items->list.count = items->taken = 0;
}
