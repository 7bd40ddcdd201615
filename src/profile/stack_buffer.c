#include "profile/stack_buffer.h"

#include "base/hash.h"

#define MAX_KEYS 3072
#define MAX_LIST_WORDS (64 * PM_KIB)
/* A key that loses its slot is merely listed twice. So few stay in the nearest cache. */
#define SLOTS 4096
#define DRAFT (UINT32_C(1) << 31)

struct slot {
	/* The high half of the hash, which spares most new keys a comparison. */
	uint16_t tag;
	uint16_t place; /* may be stale */
};

/** What lists and rows both have. */
struct keys {
	size_t count;
	struct slot slots[SLOTS];
	uint32_t hashes[MAX_KEYS];
	uint32_t ids[MAX_KEYS];
};

struct pm_stack_buffer {
	size_t sample_count;
	uint16_t row_of_sample[MAX_KEYS];
	struct keys of_rows; /* which are one for each sample until they are merged */
	struct pm_stack_row rows[MAX_KEYS];
	struct pm_stack_count counts[MAX_KEYS];
	struct keys of_lists;
	struct pm_interned lists[MAX_KEYS];
	size_t word_count;
	uint32_t words[];
};

struct pm_error *pm_stack_buffer_new(size_t max_depth, struct pm_stack_buffer **out)
{
	size_t words = MAX_LIST_WORDS + max_depth;
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out) + words * sizeof(uint32_t)));
	return NULL;
}

/** Where a key with @hash may be already. */
static inline bool find_candidate(const struct keys *keys, uint32_t hash, size_t *out_place)
{
	struct slot slot = keys->slots[hash % SLOTS];
	*out_place = slot.place;
	return slot.tag == hash >> 16 && slot.place < keys->count;
}

static inline size_t add_key(struct keys *keys, uint32_t hash)
{
	keys->slots[hash % SLOTS] = (struct slot){ (uint16_t)(hash >> 16), (uint16_t)keys->count };
	keys->hashes[keys->count] = hash;
	return keys->count++;
}

uint32_t *pm_stack_buffer_next_list(struct pm_stack_buffer *buffer)
{
	return buffer->words + buffer->word_count;
}

uint32_t pm_stack_buffer_add_list(struct pm_stack_buffer *buffer, size_t count)
{
	const struct pm_interned list = { pm_stack_buffer_next_list(buffer),
					  count * sizeof(uint32_t) };
	uint32_t hash = (uint32_t)pm_hash_bytes(list.bytes, list.size);
	size_t place;
	if (!find_candidate(&buffer->of_lists, hash, &place) ||
	    buffer->lists[place].size != list.size ||
	    memcmp(buffer->lists[place].bytes, list.bytes, list.size) != 0) {
		place = add_key(&buffer->of_lists, hash);
		buffer->lists[place] = list;
		buffer->word_count += count;
	}
	return DRAFT | (uint32_t)place;
}

bool pm_stack_buffer_count(struct pm_stack_buffer *buffer, const struct pm_stack_row *row,
			   uint64_t period)
{
	buffer->rows[buffer->sample_count] = *row;
	buffer->counts[buffer->sample_count++] = (struct pm_stack_count){ 1, period };
	return buffer->sample_count == MAX_KEYS || buffer->of_lists.count == MAX_KEYS ||
	       buffer->word_count >= MAX_LIST_WORDS;
}

/** Forgets them too. */
static struct pm_stack_batch batch_of(struct keys *keys)
{
	struct pm_stack_batch batch = { keys->count, keys->hashes, keys->ids };
	keys->count = 0;
	return batch;
}

/** Gives the rows the ids of their lists, and adds up those that are equal. */
static void merge_rows(struct pm_stack_buffer *buffer)
{
	for (size_t i = 0; i < buffer->sample_count; i++) {
		struct pm_stack_row *row = &buffer->rows[i];
		/* Without a branch, which could not be predicted. */
		uint32_t is_draft = -(row->callers / DRAFT);
		uint32_t id = pm_stack_buffer_list_id(buffer, row->callers & is_draft);
		row->callers = (id & is_draft) | (row->callers & ~is_draft);
		buffer->of_rows.hashes[i] = pm_stack_row_hash(row);
	}
	for (size_t i = 0; i < buffer->sample_count; i++) {
		uint32_t hash = buffer->of_rows.hashes[i];
		size_t place;
		if (find_candidate(&buffer->of_rows, hash, &place) &&
		    memcmp(&buffer->rows[place], &buffer->rows[i], sizeof(*buffer->rows)) == 0) {
			pm_count_add(&buffer->counts[place], buffer->counts[i]);
		} else {
			place = add_key(&buffer->of_rows, hash);
			buffer->rows[place] = buffer->rows[i];
			buffer->counts[place] = buffer->counts[i];
		}
		buffer->row_of_sample[i] = (uint16_t)place;
	}
}

struct pm_error *pm_stack_buffer_empty(struct pm_stack_buffer *buffer,
				       struct pm_stack_profile *profile, unsigned worker,
				       uint64_t weight)
{
	struct pm_stack_batch lists = batch_of(&buffer->of_lists);
	lists.lists = buffer->lists;
	struct pm_error *error =
		pm_stack_table_add(pm_stack_profile_store(profile), worker, &lists);
	merge_rows(buffer);
	buffer->sample_count = buffer->word_count = 0;
	struct pm_stack_batch rows = batch_of(&buffer->of_rows);
	rows.rows = buffer->rows;
	rows.counts = buffer->counts;
	for (size_t i = 0; weight != 1 && i < rows.count; i++)
		buffer->counts[i] = pm_count_times(buffer->counts[i], weight);
	return error ? error : pm_stack_table_add(pm_stack_profile_store(profile), worker, &rows);
}

uint32_t pm_stack_buffer_last(const struct pm_stack_buffer *buffer)
{
	return (uint32_t)buffer->sample_count - 1;
}

uint32_t pm_stack_buffer_id(const struct pm_stack_buffer *buffer, uint32_t place)
{
	return buffer->of_rows.ids[buffer->row_of_sample[place]];
}

uint32_t pm_stack_buffer_list_id(const struct pm_stack_buffer *buffer, uint32_t draft_id)
{
	return buffer->of_lists.ids[draft_id & ~DRAFT];
}
