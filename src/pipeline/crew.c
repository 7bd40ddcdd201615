#include "pipeline/crew.h"

#include "base/parallel.h"

#include <pthread.h>

struct slot {
	_Alignas(64) struct pm_batch batch;
	bool is_done;
};

struct hand {
	struct pm_crew *crew;
	struct pm_worker *worker;
	pthread_t thread;
};

struct pm_crew {
	const struct pm_work *work;
	struct pm_output *text_output;
	unsigned jobs;
	struct hand hands[PM_MAX_JOBS]; /* the first is the sequencer's thread */
	unsigned hand_count;
	struct slot *ring;
	size_t ring_size;

	pthread_mutex_t lock;
	pthread_cond_t has_work;
	pthread_cond_t has_result;
	uint64_t retired;
	uint64_t taken;
	uint64_t submitted;
	unsigned idle_hands;
	bool is_stopping;
};

static struct slot *slot_of(const struct pm_crew *crew, uint64_t number)
{
	return &crew->ring[number % crew->ring_size];
}

/** Called with the lock held, which it gives up meanwhile. */
static void work_on_next(struct pm_crew *crew, struct pm_worker *worker)
{
	struct slot *slot = slot_of(crew, crew->taken++);
	pthread_mutex_unlock(&crew->lock);
	slot->batch.error = pm_worker_run(worker, &slot->batch);
	pthread_mutex_lock(&crew->lock);
	slot->is_done = true;
}

static void *run_hand(void *argument)
{
	struct hand *hand = argument;
	struct pm_crew *crew = hand->crew;
	pthread_mutex_lock(&crew->lock);
	while (!crew->is_stopping) {
		if (crew->taken < crew->submitted) {
			work_on_next(crew, hand->worker);
			pthread_cond_signal(&crew->has_result);
		} else {
			crew->idle_hands++;
			pthread_cond_wait(&crew->has_work, &crew->lock);
			crew->idle_hands--;
		}
	}
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

/** Threads start as work piles up, so that a small recording pays for none. */
static struct pm_error *add_hand(struct pm_crew *crew)
{
	struct hand *hand = &crew->hands[crew->hand_count];
	hand->crew = crew;
	PM_TRY(pm_worker_new(crew->work, &hand->worker));
	if (crew->hand_count && pthread_create(&hand->thread, NULL, run_hand, hand) != 0) {
		pm_worker_free(hand->worker);
		crew->jobs = crew->hand_count; /* go on with those that there are */
		return NULL;
	}
	crew->hand_count++;
	return NULL;
}

struct pm_error *pm_crew_new(const struct pm_work *work, unsigned jobs,
			     struct pm_output *text_output, struct pm_crew **out)
{
	jobs = PM_MIN(PM_MAX(jobs, 1), PM_MAX_JOBS);
	size_t ring_size = jobs == 1 ? 1 : 2 * (size_t)jobs + 2;
	PM_AUTO_FREE struct slot *ring =
		aligned_alloc(_Alignof(struct slot), ring_size * sizeof(*ring));
	struct pm_crew *crew = ring ? calloc(1, sizeof(*crew)) : NULL;
	PM_TRY_ALLOC(crew);
	crew->work = work;
	crew->text_output = text_output;
	crew->jobs = jobs;
	crew->ring = memset(PM_MOVE(ring), 0, ring_size * sizeof(*ring));
	crew->ring_size = ring_size;
	crew->ring[0].batch.number = 1;
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->has_work, NULL);
	pthread_cond_init(&crew->has_result, NULL);
	struct pm_error *error = add_hand(crew);
	if (error)
		pm_crew_free(crew);
	else
		*out = crew;
	return error;
}

void pm_crew_free(struct pm_crew *crew)
{
	if (!crew)
		return;
	pthread_mutex_lock(&crew->lock);
	crew->is_stopping = true;
	pthread_cond_broadcast(&crew->has_work);
	pthread_mutex_unlock(&crew->lock);
	for (unsigned i = 1; i < crew->hand_count; i++)
		pthread_join(crew->hands[i].thread, NULL);
	for (unsigned i = 0; i < crew->hand_count; i++)
		pm_worker_free(crew->hands[i].worker);
	for (size_t i = 0; i < crew->ring_size; i++)
		pm_batch_fini(&crew->ring[i].batch);
	free(crew->ring);
	pthread_cond_destroy(&crew->has_result);
	pthread_cond_destroy(&crew->has_work);
	pthread_mutex_destroy(&crew->lock);
	free(crew);
}

struct pm_batch *pm_crew_batch(struct pm_crew *crew)
{
	return &slot_of(crew, crew->submitted)->batch;
}

static struct pm_error *retire(struct pm_crew *crew, struct slot *slot)
{
	struct pm_error *error = PM_MOVE(slot->batch.error);
	if (!error && crew->text_output)
		error = pm_output_flush(crew->text_output, &slot->batch.text);
	pm_batch_clear(&slot->batch);
	slot->is_done = false;
	crew->retired++;
	return error;
}

/** Retires what is done, and works or waits until at most @allowed batches are outstanding. */
static struct pm_error *catch_up(struct pm_crew *crew, size_t allowed)
{
	while (crew->retired < crew->submitted) {
		struct slot *oldest = slot_of(crew, crew->retired);
		bool must_retire = crew->submitted - crew->retired > allowed;
		pthread_mutex_lock(&crew->lock);
		while (must_retire && !oldest->is_done) {
			if (crew->taken < crew->submitted)
				work_on_next(crew, crew->hands[0].worker);
			else
				pthread_cond_wait(&crew->has_result, &crew->lock);
		}
		bool is_done = oldest->is_done;
		pthread_mutex_unlock(&crew->lock);
		if (!is_done)
			break;
		PM_TRY(retire(crew, oldest));
	}
	return NULL;
}

struct pm_error *pm_crew_submit(struct pm_crew *crew)
{
	bool is_full = pm_batch_is_full(pm_crew_batch(crew));
	pthread_mutex_lock(&crew->lock);
	crew->submitted++;
	bool has_idle_hand = crew->idle_hands > 0;
	pthread_mutex_unlock(&crew->lock);
	if (has_idle_hand)
		pthread_cond_signal(&crew->has_work);
	else if (is_full && crew->hand_count < crew->jobs)
		PM_TRY(add_hand(crew));
	PM_TRY(catch_up(crew, crew->ring_size - 1));
	pm_crew_batch(crew)->number = crew->submitted + 1;
	return NULL;
}

struct pm_error *pm_crew_wait(struct pm_crew *crew)
{
	return catch_up(crew, 0);
}

struct pm_error *pm_crew_finish(struct pm_crew *crew)
{
	PM_TRY(pm_crew_submit(crew));
	PM_TRY(pm_crew_wait(crew));
	struct pm_worker *workers[PM_MAX_JOBS];
	for (unsigned i = 0; i < crew->hand_count; i++)
		workers[i] = crew->hands[i].worker;
	return pm_workers_finish(workers, crew->hand_count);
}
