#include "profile/stack_table.h"

#include "base/parallel.h"

#include <stdatomic.h>

#define SHARD_BITS 3
#define SHARDS (1U << SHARD_BITS)
/* So many stacks are sorted into shards at once, and so many have their misses overlap. */
#define PORTION 1024
#define GROUP 64
/* In a slot, with the stack's place in its portion, until the new ones of a group get their ids. */
#define PENDING (UINT32_C(1) << 31)

struct shard {
	_Alignas(64) pthread_mutex_t lock;
	struct pm_id_index index;
	size_t count;
};

struct pm_stack_table {
	struct shard shards[SHARDS];
	pthread_rwlock_t growth; /* held for writing while the rows move */
	atomic_size_t count;
	atomic_size_t promised;		      /* the count, if all that is being added is new */
	pthread_mutex_t count_lock;	      /* for the counts of the rows */
	struct pm_arena *arenas[PM_MAX_JOBS]; /* by worker */
};

struct adding {
	struct pm_stack_rows rows;
	struct pm_arena *arena;
	struct pm_counted_stacks stacks; /* one portion */
	size_t added;
};

struct pm_error *pm_stack_table_new(struct pm_stack_table **out)
{
	PM_TRY_ALLOC(*out = aligned_alloc(_Alignof(struct pm_stack_table), sizeof(**out)));
	**out = (struct pm_stack_table){ .growth =
						 PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
					 .count_lock = PTHREAD_MUTEX_INITIALIZER };
	for (size_t i = 0; i < SHARDS; i++)
		pthread_mutex_init(&(*out)->shards[i].lock, NULL);
	return NULL;
}

void pm_stack_table_free(struct pm_stack_table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < SHARDS; i++) {
		pthread_mutex_destroy(&table->shards[i].lock);
		pm_id_index_fini(&table->shards[i].index);
	}
	for (size_t i = 0; i < PM_MAX_JOBS; i++) {
		if (table->arenas[i])
			pm_arena_fini(table->arenas[i]);
		free(table->arenas[i]);
	}
	pthread_mutex_destroy(&table->count_lock);
	pthread_rwlock_destroy(&table->growth);
	free(table);
}

static inline bool is_same(const void *context, uint32_t id, const void *wanted)
{
	const struct adding *adding = context;
	const struct pm_hashed_key *key = wanted;
	if (PM_UNLIKELY(id & PENDING)) {
		const struct pm_hashed_key *known = &adding->stacks.keys[id & ~PENDING];
		return known->size == key->size && memcmp(known->bytes, key->bytes, key->size) == 0;
	}
	const struct pm_interned *known = &adding->rows.keys->items[id];
	return known->size == key->size && memcmp(known->bytes, key->bytes, key->size) == 0;
}

/** Each step needs what the one before has loaded: slots, then keys, then their bytes. */
static void prefetch_group(const struct adding *adding, const struct pm_id_index *index,
			   const uint16_t *places, size_t count)
{
	const struct pm_hashed_key *keys = adding->stacks.keys;
	uint32_t matches[GROUP + 1];
	size_t match_count = 0;
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(pm_id_index_home(index, keys[places[i]].hash));
	for (size_t i = 0; i < count; i++) {
		uint32_t hash = keys[places[i]].hash;
		const struct pm_id_slot *slot = pm_id_index_home(index, hash);
		if (slot->hash != hash)
			slot = pm_id_index_home(index, hash + 1);
		bool is_match = slot->id_plus_one && slot->hash == hash;
		matches[match_count] = is_match ? slot->id_plus_one - 1 : 0;
		__builtin_prefetch(&adding->rows.keys->items[matches[match_count]]);
		__builtin_prefetch(&adding->rows.counts->items[matches[match_count]]);
		match_count += is_match;
	}
	for (size_t i = 0; i < match_count; i++) {
		const struct pm_interned *known = &adding->rows.keys->items[matches[i]];
		pm_prefetch_bytes(known->bytes, known->size);
	}
}

/** The new ones take adjacent ids in one step, so that threads seldom write to one cache line. */
static void give_ids(struct adding *adding, struct pm_id_slot *const *slots,
		     const struct pm_interned *copies, size_t count)
{
	size_t id = atomic_fetch_add(&adding->rows.table->count, count);
	for (size_t i = 0; i < count; i++, id++) {
		slots[i]->id_plus_one = (uint32_t)id + 1;
		adding->rows.keys->items[id] = copies[i];
		adding->rows.counts->items[id] = (struct pm_stack_count){ 0 };
	}
	adding->added += count;
}

static struct pm_error *add_group(struct adding *adding, struct shard *shard,
				  const uint16_t *places, size_t count)
{
	PM_TRY(pm_id_index_reserve(&shard->index, shard->count + count));
	if (count > 1)
		prefetch_group(adding, &shard->index, places, count);
	struct pm_id_slot *slots[GROUP];
	struct pm_id_slot *new_slots[GROUP];
	struct pm_interned copies[GROUP];
	size_t new_count = 0;
	size_t done = 0;
	for (; done < count; done++) {
		const struct pm_hashed_key *key = &adding->stacks.keys[places[done]];
		slots[done] = pm_id_index_find(&shard->index, key->hash, is_same, adding, key);
		if (slots[done]->id_plus_one)
			continue;
		copies[new_count] =
			(struct pm_interned){ pm_arena_copy(adding->arena, key->bytes, key->size),
					      key->size };
		if (!copies[new_count].bytes)
			break;
		*slots[done] = (struct pm_id_slot){ key->hash, (PENDING | places[done]) + 1 };
		new_slots[new_count++] = slots[done];
	}
	give_ids(adding, new_slots, copies, new_count);
	shard->count += new_count;
	for (size_t i = 0; i < done; i++) {
		uint32_t id = adding->stacks.ids[places[i]] = slots[i]->id_plus_one - 1;
		pm_count_add(&adding->rows.counts->items[id], adding->stacks.counts[places[i]]);
	}
	return done == count ? NULL : pm_error_nomem();
}

static struct pm_error *add_to_shard(struct adding *adding, struct shard *shard,
				     const uint16_t *places, size_t count)
{
	for (size_t first = 0; first < count; first += GROUP)
		PM_TRY(add_group(adding, shard, places + first, PM_MIN(count - first, GROUP)));
	return NULL;
}

static size_t shard_of(const struct pm_hashed_key *key)
{
	return key->hash >> (32 - SHARD_BITS);
}

/** A shard that another thread holds is put off, and waited for only on the second round. */
static struct pm_error *add_portion(struct adding *adding)
{
	uint16_t places[SHARDS][PORTION];
	size_t counts[SHARDS] = { 0 };
	for (size_t i = 0; i < adding->stacks.count; i++) {
		size_t shard = shard_of(&adding->stacks.keys[i]);
		places[shard][counts[shard]++] = (uint16_t)i;
	}
	for (size_t turn = 0; turn < 2 * SHARDS; turn++) {
		size_t i = turn % SHARDS;
		struct shard *shard = &adding->rows.table->shards[i];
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

static struct pm_error *grow(struct pm_stack_rows rows, size_t count)
{
	if (count >= PENDING)
		return pm_error_new(PM_ELIMIT, "more than %u distinct stacks", PENDING);
	PM_TRY(PM_VECTOR_RESERVE(rows.keys, count));
	return PM_VECTOR_RESERVE(rows.counts, count);
}

/** Returns with the lock for growth held for reading, unless it fails. */
static struct pm_error *make_room(struct pm_stack_rows rows, size_t count)
{
	struct pm_stack_table *table = rows.table;
	size_t needed = atomic_fetch_add(&table->promised, count) + count;
	pthread_rwlock_rdlock(&table->growth);
	if (needed <= PM_MIN(rows.keys->capacity, rows.counts->capacity) && needed < PENDING)
		return NULL;
	pthread_rwlock_unlock(&table->growth);
	pthread_rwlock_wrlock(&table->growth);
	struct pm_error *error = grow(rows, needed);
	pthread_rwlock_unlock(&table->growth);
	if (!error)
		pthread_rwlock_rdlock(&table->growth);
	return error;
}

static struct pm_error *start_adding(struct adding *adding, struct pm_stack_rows rows,
				     unsigned worker)
{
	struct pm_arena **arena = &rows.table->arenas[worker];
	PM_TRY_ALLOC(*arena || (*arena = calloc(1, sizeof(**arena))));
	*adding = (struct adding){ rows, *arena };
	return NULL;
}

struct pm_error *pm_stack_table_add(struct pm_stack_rows rows, unsigned worker,
				    const struct pm_counted_stacks *stacks)
{
	struct pm_stack_table *table = rows.table;
	struct adding adding;
	PM_TRY(start_adding(&adding, rows, worker));
	PM_TRY(make_room(rows, stacks->count));
	struct pm_error *error = NULL;
	for (size_t first = 0; first < stacks->count && !error; first += PORTION) {
		adding.stacks =
			(struct pm_counted_stacks){ stacks->keys + first, stacks->counts + first,
						    stacks->ids + first,
						    PM_MIN(stacks->count - first, PORTION) };
		error = add_portion(&adding);
	}
	atomic_fetch_sub(&table->promised, stacks->count - adding.added);
	pthread_mutex_lock(&table->count_lock);
	rows.keys->count = rows.counts->count = table->count;
	pthread_mutex_unlock(&table->count_lock);
	pthread_rwlock_unlock(&table->growth);
	return error;
}

struct pm_error *pm_stack_table_add_one(struct pm_stack_rows rows,
					const struct pm_counted_stacks *stack)
{
	struct adding adding;
	PM_TRY(start_adding(&adding, rows, 0));
	PM_TRY(grow(rows, rows.keys->count + 1));
	adding.stacks = *stack;
	struct pm_error *error =
		add_group(&adding, &rows.table->shards[shard_of(stack->keys)], &(uint16_t){ 0 }, 1);
	rows.keys->count = rows.counts->count += adding.added;
	atomic_store_explicit(&rows.table->promised, rows.keys->count, memory_order_relaxed);
	return error;
}
