/* Lists and rows have an index each, which is split by hash into shards with a lock each. */
#include "profile/stack_table.h"

#include "base/parallel.h"

#include <stdatomic.h>

#define SHARD_BITS 3
#define SHARDS (1U << SHARD_BITS)
/* So many keys are sorted into shards at once, and so many have their misses overlap. */
#define PORTION 1024
#define GROUP 64
/* In a slot, with the key's place in its batch, until the new ones of a group get their ids. */
#define PENDING (UINT32_C(1) << 31)

struct shard {
	_Alignas(64) pthread_mutex_t lock;
	struct pm_id_index index;
	size_t count;
};

struct level {
	struct shard shards[SHARDS];
	pthread_rwlock_t growth; /* held for writing while its vectors move */
	atomic_size_t count;
	atomic_size_t promised;	    /* the count, if all that is being added is new */
	pthread_mutex_t count_lock; /* for the counts of its vectors */
};

enum { LISTS, ROWS, LEVELS };

struct pm_stack_table {
	struct level levels[LEVELS];
	struct pm_arena *arenas[PM_MAX_JOBS]; /* by worker */
};

struct adding {
	struct pm_stack_store store;
	struct pm_stack_batch batch;
	struct level *level;
	struct pm_arena *arena;
	size_t added;
};

struct pm_error *pm_stack_table_new(struct pm_stack_table **out)
{
	PM_TRY_ALLOC(*out = aligned_alloc(_Alignof(struct pm_stack_table), sizeof(**out)));
	**out = (struct pm_stack_table){ 0 };
	for (struct level *level = (*out)->levels; level < (*out)->levels + LEVELS; level++) {
		level->growth = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
		pthread_mutex_init(&level->count_lock, NULL);
		for (size_t i = 0; i < SHARDS; i++)
			pthread_mutex_init(&level->shards[i].lock, NULL);
	}
	return NULL;
}

void pm_stack_table_free(struct pm_stack_table *table)
{
	if (!table)
		return;
	for (struct level *level = table->levels; level < table->levels + LEVELS; level++) {
		for (size_t i = 0; i < SHARDS; i++) {
			pthread_mutex_destroy(&level->shards[i].lock);
			pm_id_index_fini(&level->shards[i].index);
		}
		pthread_mutex_destroy(&level->count_lock);
		pthread_rwlock_destroy(&level->growth);
	}
	for (size_t i = 0; i < PM_MAX_JOBS; i++) {
		if (table->arenas[i])
			pm_arena_fini(table->arenas[i]);
		free(table->arenas[i]);
	}
	free(table);
}

static inline bool is_same_list(const void *context, uint32_t id, const void *wanted)
{
	const struct adding *adding = context;
	const struct pm_interned *list = wanted;
	const struct pm_interned *known = PM_UNLIKELY(id & PENDING) ?
						  &adding->batch.lists[id & ~PENDING] :
						  &adding->store.lists->items[id];
	return known->size == list->size && memcmp(known->bytes, list->bytes, list->size) == 0;
}

static inline bool is_same_row(const void *context, uint32_t id, const void *wanted)
{
	const struct adding *adding = context;
	const struct pm_stack_row *known = PM_UNLIKELY(id & PENDING) ?
						   &adding->batch.rows[id & ~PENDING] :
						   &adding->store.rows->items[id];
	return memcmp(known, wanted, sizeof(*known)) == 0;
}

static inline struct pm_id_slot *find_slot(const struct adding *adding,
					   const struct pm_id_index *index, size_t place)
{
	const struct pm_stack_batch *batch = &adding->batch;
	uint32_t hash = batch->hashes[place];
	return batch->lists ?
		       pm_id_index_find(index, hash, is_same_list, adding, &batch->lists[place]) :
		       pm_id_index_find(index, hash, is_same_row, adding, &batch->rows[place]);
}

/** Each step needs what the one before has loaded: slots, then rows or lists, then their bytes. */
static void prefetch_group(const struct adding *adding, const struct pm_id_index *index,
			   const uint16_t *places, size_t count)
{
	const struct pm_stack_store *store = &adding->store;
	const uint32_t *hashes = adding->batch.hashes;
	uint32_t matches[GROUP + 1];
	size_t match_count = 0;
	for (size_t i = 0; i < count; i++)
		pm_prefetch(pm_id_index_home(index, hashes[places[i]]));
	for (size_t i = 0; i < count; i++) {
		uint32_t hash = hashes[places[i]];
		const struct pm_id_slot *slot = pm_id_index_home(index, hash);
		slot = pm_id_index_home(index, hash + (slot->hash != hash));
		matches[match_count] = slot->id_plus_one - 1;
		match_count += (slot->id_plus_one != 0) & (slot->hash == hash);
	}
	for (size_t i = 0; adding->batch.rows && i < match_count; i++) {
		pm_prefetch(&store->rows->items[matches[i]]);
		pm_prefetch(&store->counts->items[matches[i]]);
	}
	for (size_t i = 0; adding->batch.lists && i < match_count; i++) {
		const struct pm_interned *known = &store->lists->items[matches[i]];
		pm_prefetch_bytes(known->bytes, known->size);
	}
}

static struct pm_error *keep(const struct adding *adding, size_t place, size_t id)
{
	if (adding->batch.rows) {
		adding->store.rows->items[id] = adding->batch.rows[place];
		adding->store.counts->items[id] = (struct pm_stack_count){ 0 };
		return NULL;
	}
	const struct pm_interned *list = &adding->batch.lists[place];
	const void *copy = pm_arena_copy(adding->arena, list->bytes, list->size);
	adding->store.lists->items[id] =
		copy ? (struct pm_interned){ copy, list->size } : (struct pm_interned){ "" };
	return copy ? NULL : pm_error_nomem();
}

/** The new ones take adjacent ids in one step, so that threads seldom write to one cache line. */
static struct pm_error *give_ids(struct adding *adding, struct pm_id_slot *const *slots,
				 size_t count)
{
	struct pm_error *error = NULL;
	size_t id = count ? atomic_fetch_add(&adding->level->count, count) : 0;
	for (size_t i = 0; i < count; i++, id++) {
		struct pm_error *failure = keep(adding, (slots[i]->id_plus_one - 1) & ~PENDING, id);
		if (PM_UNLIKELY(failure))
			error = pm_error_first(error, failure);
		slots[i]->id_plus_one = (uint32_t)id + 1;
	}
	adding->added += count;
	return error;
}

static struct pm_error *add_group(struct adding *adding, struct shard *shard,
				  const uint16_t *places, size_t count)
{
	const struct pm_stack_batch *batch = &adding->batch;
	PM_TRY(pm_id_index_reserve(&shard->index, shard->count + count));
	if (count > 1)
		prefetch_group(adding, &shard->index, places, count);
	struct pm_id_slot *slots[GROUP];
	struct pm_id_slot *new_slots[GROUP];
	size_t new_count = 0;
	for (size_t i = 0; i < count; i++) {
		slots[i] = find_slot(adding, &shard->index, places[i]);
		if (slots[i]->id_plus_one)
			continue;
		*slots[i] =
			(struct pm_id_slot){ batch->hashes[places[i]], (PENDING | places[i]) + 1 };
		new_slots[new_count++] = slots[i];
	}
	shard->count += new_count;
	PM_TRY(give_ids(adding, new_slots, new_count));
	for (size_t i = 0; i < count; i++) {
		uint32_t id = batch->ids[places[i]] = slots[i]->id_plus_one - 1;
		if (batch->counts)
			pm_count_add(&adding->store.counts->items[id], batch->counts[places[i]]);
	}
	return NULL;
}

static struct pm_error *add_to_shard(struct adding *adding, struct shard *shard,
				     const uint16_t *places, size_t count)
{
	for (size_t first = 0; first < count; first += GROUP)
		PM_TRY(add_group(adding, shard, places + first, PM_MIN(count - first, GROUP)));
	return NULL;
}

static size_t shard_of(uint32_t hash)
{
	return hash >> (32 - SHARD_BITS);
}

/** A shard that another thread holds is put off, and waited for only on the second round. */
static struct pm_error *add_portion(struct adding *adding, size_t first, size_t end)
{
	uint16_t places[SHARDS][PORTION];
	size_t counts[SHARDS] = { 0 };
	for (size_t i = first; i < end; i++) {
		size_t shard = shard_of(adding->batch.hashes[i]);
		places[shard][counts[shard]++] = (uint16_t)i;
	}
	for (size_t turn = 0; turn < 2 * SHARDS; turn++) {
		size_t i = turn % SHARDS;
		struct shard *shard = &adding->level->shards[i];
		if (!counts[i] || (turn < SHARDS && pthread_mutex_trylock(&shard->lock) != 0))
			continue;
		if (turn >= SHARDS)
			pm_parallel_lock(&shard->lock);
		struct pm_error *error = add_to_shard(adding, shard, places[i], counts[i]);
		pthread_mutex_unlock(&shard->lock);
		PM_TRY(error);
		counts[i] = 0;
	}
	return NULL;
}

static bool has_room(const struct adding *adding, size_t count)
{
	const struct pm_stack_store *store = &adding->store;
	size_t capacity = adding->batch.lists ?
				  store->lists->capacity :
				  PM_MIN(store->rows->capacity, store->counts->capacity);
	return count <= capacity && count < PENDING;
}

static struct pm_error *grow(const struct adding *adding, size_t count)
{
	if (count >= PENDING)
		return pm_error_new(PM_ELIMIT, "more than %u distinct stacks", PENDING);
	if (adding->batch.lists)
		return PM_VECTOR_RESERVE(adding->store.lists, count);
	PM_TRY(PM_VECTOR_RESERVE(adding->store.rows, count));
	return PM_VECTOR_RESERVE(adding->store.counts, count);
}

/** Returns with the lock for growth held for reading, unless it fails. */
static struct pm_error *make_room(const struct adding *adding)
{
	struct level *level = adding->level;
	size_t count = adding->batch.count;
	size_t needed = atomic_fetch_add(&level->promised, count) + count;
	pthread_rwlock_rdlock(&level->growth);
	if (has_room(adding, needed))
		return NULL;
	pthread_rwlock_unlock(&level->growth);
	pthread_rwlock_wrlock(&level->growth);
	struct pm_error *error = grow(adding, needed);
	pthread_rwlock_unlock(&level->growth);
	if (!error)
		pthread_rwlock_rdlock(&level->growth);
	return error;
}

static struct pm_error *start_adding(struct adding *adding, struct pm_stack_store store,
				     unsigned worker, const struct pm_stack_batch *batch)
{
	struct pm_arena **arena = &store.table->arenas[worker];
	PM_TRY_ALLOC(*arena || (*arena = calloc(1, sizeof(**arena))));
	*adding = (struct adding){ store, *batch, &store.table->levels[batch->lists ? LISTS : ROWS],
				   *arena };
	return NULL;
}

static void show_count(const struct adding *adding)
{
	if (adding->batch.lists)
		adding->store.lists->count = adding->level->count;
	else
		adding->store.rows->count = adding->store.counts->count = adding->level->count;
}

struct pm_error *pm_stack_table_add(struct pm_stack_store store, unsigned worker,
				    const struct pm_stack_batch *batch)
{
	struct adding adding;
	PM_TRY(start_adding(&adding, store, worker, batch));
	PM_TRY(make_room(&adding));
	struct pm_error *error = NULL;
	for (size_t first = 0; first < batch->count && !error; first += PORTION)
		error = add_portion(&adding, first, PM_MIN(first + PORTION, batch->count));
	atomic_fetch_sub(&adding.level->promised, batch->count - adding.added);
	pthread_mutex_lock(&adding.level->count_lock);
	show_count(&adding);
	pthread_mutex_unlock(&adding.level->count_lock);
	pthread_rwlock_unlock(&adding.level->growth);
	return error;
}

struct pm_error *pm_stack_table_add_one(struct pm_stack_store store,
					const struct pm_stack_batch *batch)
{
	struct adding adding;
	PM_TRY(start_adding(&adding, store, 0, batch));
	struct level *level = adding.level;
	PM_TRY(grow(&adding, level->count + 1));
	struct pm_error *error =
		add_group(&adding, &level->shards[shard_of(*batch->hashes)], &(uint16_t){ 0 }, 1);
	show_count(&adding);
	atomic_store_explicit(&level->promised, level->count, memory_order_relaxed);
	return error;
}
