#include "perfdata/read_ahead.h"

#include "base/parallel.h"

#define RELOADED_BYTES (2 * PM_MIB)
#define STOCKED_BLOCKS 10

struct claim {
	struct pm_slab slab;
	uint64_t header_version;
	bool is_claimed;
	bool is_filled;
	struct claim *next;
};

struct pm_read_ahead {
	struct pm_run_store *store;
	pthread_rwlock_t header_lock;
	uint64_t header_version;

	pthread_mutex_t lock; /* for the rest, but for the slab of a claim */
	pthread_cond_t filled;
	struct pm_file_part rest;
	size_t slab_bytes;
	struct pm_run *const *reloads;
	size_t reloads_left;
	struct claim *first; /* the oldest that is claimed */
	struct claim *last;
	struct claim *claims[PM_MAX_JOBS];
};

struct pm_error *pm_read_ahead_new(struct pm_run_store *store, struct pm_read_ahead **out)
{
	PM_TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct pm_read_ahead){ .store = store,
					.header_lock = PTHREAD_RWLOCK_INITIALIZER,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.filled = PTHREAD_COND_INITIALIZER };
	return NULL;
}

void pm_read_ahead_free(struct pm_read_ahead *ahead)
{
	if (!ahead)
		return;
	pm_read_ahead_cancel(ahead);
	for (size_t i = 0; i < PM_COUNTOF(ahead->claims); i++) {
		if (ahead->claims[i])
			pm_slab_fini(&ahead->claims[i]->slab);
		free(ahead->claims[i]);
	}
	pthread_cond_destroy(&ahead->filled);
	pthread_mutex_destroy(&ahead->lock);
	pthread_rwlock_destroy(&ahead->header_lock);
	free(ahead);
}

static bool has_plan(const struct pm_read_ahead *ahead)
{
	return ahead->reloads_left || ahead->rest.from_off < ahead->rest.end_off;
}

static void cut_slab(struct pm_read_ahead *ahead, struct pm_slab *slab)
{
	struct pm_file_part *rest = &ahead->rest;
	slab->part = *rest;
	slab->part.to_off = PM_MIN(rest->from_off + ahead->slab_bytes, rest->end_off);
	rest->from_off = slab->part.to_off;
	slab->reloads = ahead->reloads;
	slab->reload_count = 0;
	for (size_t bytes = 0; ahead->reloads_left && bytes < RELOADED_BYTES;
	     ahead->reloads_left--) {
		bytes += (*ahead->reloads++)->size;
		slab->reload_count++;
	}
}

/** With the lock held. */
static bool claim_next(struct pm_read_ahead *ahead, struct claim *claim)
{
	if (!claim || claim->is_claimed || !has_plan(ahead))
		return false;
	cut_slab(ahead, &claim->slab);
	claim->is_claimed = true;
	claim->is_filled = false;
	claim->next = NULL;
	*(ahead->first ? &ahead->last->next : &ahead->first) = claim;
	ahead->last = claim;
	return true;
}

void pm_read_ahead_fill(struct pm_read_ahead *ahead, unsigned worker)
{
	struct claim *claim = ahead->claims[worker];
	pm_parallel_lock(&ahead->lock);
	bool has_claimed = claim_next(ahead, claim);
	pthread_mutex_unlock(&ahead->lock);
	if (!has_claimed)
		return;
	pthread_rwlock_rdlock(&ahead->header_lock);
	claim->header_version = ahead->header_version;
	pm_slab_fill(&claim->slab);
	pthread_rwlock_unlock(&ahead->header_lock);
	pm_parallel_lock(&ahead->lock);
	claim->is_filled = true;
	pthread_cond_signal(&ahead->filled);
	pthread_mutex_unlock(&ahead->lock);
}

void pm_read_ahead_lock_header(struct pm_read_ahead *ahead)
{
	pthread_rwlock_wrlock(&ahead->header_lock);
	ahead->header_version++;
}

void pm_read_ahead_unlock_header(struct pm_read_ahead *ahead)
{
	pthread_rwlock_unlock(&ahead->header_lock);
}

struct pm_error *pm_read_ahead_restock(struct pm_read_ahead *ahead, unsigned worker)
{
	struct claim **claim = &ahead->claims[worker];
	if (!*claim) {
		PM_TRY_ALLOC(*claim = calloc(1, sizeof(**claim)));
		pm_slab_init(&(*claim)->slab, ahead->store->header);
	}
	pm_block_pool_restock(&(*claim)->slab.pool, ahead->store->pool, STOCKED_BLOCKS);
	return NULL;
}

void pm_read_ahead_plan_file(struct pm_read_ahead *ahead, const struct pm_file_part *rest)
{
	pm_parallel_lock(&ahead->lock);
	ahead->rest = *rest;
	pthread_mutex_unlock(&ahead->lock);
}

void pm_read_ahead_size_slabs(struct pm_read_ahead *ahead, size_t bytes)
{
	pm_parallel_lock(&ahead->lock);
	ahead->slab_bytes = bytes;
	pthread_mutex_unlock(&ahead->lock);
}

void pm_read_ahead_plan_reloads(struct pm_read_ahead *ahead, struct pm_run *const *runs,
				size_t count)
{
	for (size_t i = 0; i < count; i++)
		runs[i]->is_promised = true;
	pm_parallel_lock(&ahead->lock);
	ahead->reloads = runs;
	ahead->reloads_left = count;
	pthread_mutex_unlock(&ahead->lock);
}

void pm_read_ahead_cancel(struct pm_read_ahead *ahead)
{
	pm_parallel_lock(&ahead->lock);
	ahead->rest.from_off = ahead->rest.end_off;
	ahead->reloads_left = 0;
	pthread_mutex_unlock(&ahead->lock);
	struct pm_slab_items items = { 0 };
	while (pm_read_ahead_state(ahead) == PM_AHEAD_CLAIMED) {
		pm_read_ahead_take(ahead, &items);
		pm_read_ahead_give_back(ahead);
	}
	pm_slab_items_clear(&items, ahead->store);
	PM_VECTOR_FINI(&items.list);
}

enum pm_read_ahead_state pm_read_ahead_state(struct pm_read_ahead *ahead)
{
	pm_parallel_lock(&ahead->lock);
	enum pm_read_ahead_state state = ahead->first	 ? PM_AHEAD_CLAIMED :
					 has_plan(ahead) ? PM_AHEAD_PLANNED :
							   PM_AHEAD_IDLE;
	pthread_mutex_unlock(&ahead->lock);
	return state;
}

bool pm_read_ahead_is_worth_taking(struct pm_read_ahead *ahead, unsigned worker)
{
	const struct claim *own = ahead->claims[worker];
	pm_parallel_lock(&ahead->lock);
	bool could_fill = own && !own->is_claimed && has_plan(ahead);
	bool is_worth = ahead->first && (ahead->first->is_filled || !could_fill);
	pthread_mutex_unlock(&ahead->lock);
	return is_worth;
}

const struct pm_slab *pm_read_ahead_take(struct pm_read_ahead *ahead, struct pm_slab_items *items)
{
	pm_parallel_lock(&ahead->lock);
	struct claim *claim = ahead->first;
	while (!claim->is_filled)
		pthread_cond_wait(&ahead->filled, &ahead->lock);
	pthread_mutex_unlock(&ahead->lock);
	if (claim->header_version != ahead->header_version)
		claim->slab.first_off = UINT64_MAX;
	pm_slab_hand_over(&claim->slab, ahead->store, items);
	return &claim->slab;
}

void pm_read_ahead_give_back(struct pm_read_ahead *ahead)
{
	pm_parallel_lock(&ahead->lock);
	ahead->first->is_claimed = false;
	ahead->first = ahead->first->next;
	pthread_mutex_unlock(&ahead->lock);
}
