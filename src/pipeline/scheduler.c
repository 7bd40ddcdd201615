#include "pipeline/scheduler.h"

#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

struct hand {
	struct pm_crew *crew;
	struct pm_worker *worker;
	struct pm_batch batch;
	pthread_t thread;
	bool has_errand;
};

struct pm_crew {
	struct pm_crew_options options;
	atomic_uint waiting_hands;
	atomic_bool is_stopping;

	pthread_mutex_t turn;		 /* for the filler, and for this group of fields */
	struct hand *hands[PM_MAX_JOBS]; /* the first is the caller's thread */
	unsigned hand_count;
	unsigned jobs;
	uint64_t started_batches;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t batch_ended;
	uint64_t ended_batches;
	struct pm_error *error;
	uint64_t failed_batch;

	unsigned joined_hands; /* the caller's thread alone uses it */
};

static void hand_free(struct hand *hand)
{
	if (!hand)
		return;
	pm_worker_free(hand->worker);
	pm_batch_fini(&hand->batch);
	free(hand);
}
PM_DEFINE_AUTO(hand, hand_free)

static void *run_hand(void *argument);

static struct pm_error *add_hand(struct pm_crew *crew)
{
	PM_AUTO(hand) hand = calloc(1, sizeof(*hand));
	PM_TRY_ALLOC(hand);
	hand->crew = crew;
	hand->has_errand = crew->hand_count == 1 && crew->options.pipeline->errand;
	PM_TRY(pm_worker_new(crew->options.work, &hand->worker));
	if (crew->hand_count && !pm_parallel_start(&hand->thread, run_hand, hand))
		crew->jobs = crew->hand_count; /* go on with those that there are */
	else
		crew->hands[crew->hand_count++] = PM_MOVE(hand);
	return NULL;
}

/** Threads start while the filler would stand idle, so that a small recording pays for none. */
static struct pm_error *fill(struct pm_crew *crew, struct pm_batch *batch, bool *out_has_ended)
{
	pm_batch_clear(batch);
	batch->number = ++crew->started_batches;
	PM_TRY(crew->options.fill(crew->options.context, batch, out_has_ended));
	if (*out_has_ended || crew->hand_count == crew->jobs || crew->waiting_hands)
		return NULL;
	return add_hand(crew);
}

/** Returns whether they all went well. */
static bool await_batches_before(struct pm_crew *crew, uint64_t number)
{
	pthread_mutex_lock(&crew->lock);
	while (crew->ended_batches < number - 1)
		pthread_cond_wait(&crew->batch_ended, &crew->lock);
	bool went_well = !crew->error;
	pthread_mutex_unlock(&crew->lock);
	return went_well;
}

/** Batches with text end in order, whether or not they failed. Takes over @error. */
static void end_batch(struct pm_crew *crew, struct pm_batch *batch, struct pm_error *error)
{
	struct pm_output *text_output = crew->options.pipeline->text_output;
	if (text_output && await_batches_before(crew, batch->number) && !error)
		error = pm_output_flush(text_output, &batch->text);
	pthread_mutex_lock(&crew->lock);
	if (error && (!crew->error || batch->number < crew->failed_batch)) {
		pm_error_free(crew->error);
		crew->error = PM_MOVE(error);
		crew->failed_batch = batch->number;
		crew->is_stopping = true;
	}
	crew->ended_batches++;
	pthread_cond_broadcast(&crew->batch_ended);
	pthread_mutex_unlock(&crew->lock);
	pm_error_free(error);
}

/** False when there was nothing left to do. */
static bool take_turn(struct hand *hand)
{
	struct pm_crew *crew = hand->crew;
	if (crew->waiting_hands++)
		pthread_mutex_lock(&crew->turn);
	else
		pm_parallel_lock(&crew->turn);
	crew->waiting_hands--;
	if (crew->is_stopping) {
		pthread_mutex_unlock(&crew->turn);
		return false;
	}
	bool has_ended = false;
	struct pm_error *error = fill(crew, &hand->batch, &has_ended);
	if (error || has_ended)
		crew->is_stopping = true;
	pthread_mutex_unlock(&crew->turn);
	end_batch(crew, &hand->batch, error ? error : pm_worker_run(hand->worker, &hand->batch));
	return true;
}

static void *run_hand(void *argument)
{
	struct hand *hand = argument;
	const struct pm_pipeline_options *options = hand->crew->options.pipeline;
	if (hand->has_errand)
		options->errand(options->errand_context);
	while (take_turn(hand))
		;
	return NULL;
}

static void stop(struct pm_crew *crew)
{
	pthread_mutex_lock(&crew->turn);
	crew->is_stopping = true;
	pthread_mutex_unlock(&crew->turn);
	while (crew->joined_hands + 1 < crew->hand_count)
		pthread_join(crew->hands[++crew->joined_hands]->thread, NULL);
}

struct pm_error *pm_crew_new(const struct pm_crew_options *options, struct pm_crew **out)
{
	struct pm_crew *crew = calloc(1, sizeof(*crew));
	PM_TRY_ALLOC(crew);
	crew->options = *options;
	crew->jobs = PM_MIN(PM_MAX(options->pipeline->jobs, 1), PM_MAX_JOBS);
	pthread_mutex_init(&crew->turn, NULL);
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->batch_ended, NULL);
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
	stop(crew);
	for (unsigned i = 0; i < crew->hand_count; i++)
		hand_free(crew->hands[i]);
	pm_error_free(crew->error);
	pthread_cond_destroy(&crew->batch_ended);
	pthread_mutex_destroy(&crew->lock);
	pthread_mutex_destroy(&crew->turn);
	free(crew);
}

struct pm_error *pm_crew_step(struct pm_crew *crew, bool *out_has_ended)
{
	*out_has_ended = !take_turn(crew->hands[0]);
	if (!*out_has_ended)
		return NULL;
	stop(crew);
	/* A reader of the text may leave early, but the warnings hold for what it took. */
	if (!crew->options.pipeline->text_output || pm_error_code(crew->error) != PM_ESYSTEM)
		PM_TRY(PM_MOVE(crew->error));
	struct pm_worker *workers[PM_MAX_JOBS];
	for (unsigned i = 0; i < crew->hand_count; i++)
		workers[i] = crew->hands[i]->worker;
	struct pm_error *error = pm_workers_finish(workers, crew->hand_count);
	return pm_error_first(PM_MOVE(crew->error), error);
}

void pm_crew_wait(struct pm_crew *crew)
{
	if (crew->started_batches)
		await_batches_before(crew, crew->started_batches);
}
