#include "pipeline/scheduler.h"

#include "base/parallel.h"

#include <stdatomic.h>

struct pm_scheduler {
	const struct pm_work *work;
	struct pm_batch_source source;
	atomic_uint waiting_workers;
	atomic_bool is_stopping;

	pthread_mutex_t turn;			/* for the filler, and for this group of fields */
	struct pm_worker *workers[PM_MAX_JOBS]; /* the first runs on the caller's thread */
	unsigned worker_count;
	unsigned jobs;
	uint64_t started_batches;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t batch_ended;
	uint64_t ended_batches;
	struct pm_error *error;
	uint64_t failed_batch;

	unsigned joined_threads; /* the caller's thread alone uses it */
};

static void *run_thread(void *argument);

static struct pm_error *add_worker(struct pm_scheduler *scheduler)
{
	PM_AUTO(pm_worker) worker = NULL;
	PM_TRY(pm_worker_new(scheduler->work, &worker));
	worker->index = scheduler->worker_count;
	if (worker->index && !pm_parallel_start(&worker->thread, run_thread, worker))
		scheduler->jobs = scheduler->worker_count; /* go on with those that there are */
	else
		scheduler->workers[scheduler->worker_count++] = PM_MOVE(worker);
	return NULL;
}

/** A thread is added only if none waits for its turn, so a small recording pays for none. */
static struct pm_error *fill_batch(struct pm_scheduler *scheduler, struct pm_worker *worker,
				   bool *out_has_ended)
{
	struct pm_batch *batch = &worker->batch;
	pm_batch_clear(batch);
	batch->number = ++scheduler->started_batches;
	PM_TRY(scheduler->source.fill(scheduler->source.context, worker->index, batch,
				      out_has_ended));
	if (*out_has_ended || scheduler->worker_count == scheduler->jobs ||
	    scheduler->waiting_workers)
		return NULL;
	return add_worker(scheduler);
}

/** Returns whether they all went well. */
static bool await_batches_before(struct pm_scheduler *scheduler, uint64_t number)
{
	pthread_mutex_lock(&scheduler->lock);
	while (scheduler->ended_batches < number - 1)
		pthread_cond_wait(&scheduler->batch_ended, &scheduler->lock);
	bool went_well = !scheduler->error;
	pthread_mutex_unlock(&scheduler->lock);
	return went_well;
}

/** With an ordered stage, batches end in order, whether or not they failed. Takes over @error. */
static void end_batch(struct pm_scheduler *scheduler, struct pm_worker *worker,
		      struct pm_error *error)
{
	uint64_t number = worker->batch.number;
	if (scheduler->work->has_ordered_stage && await_batches_before(scheduler, number) && !error)
		error = pm_worker_run_ordered(worker);
	pthread_mutex_lock(&scheduler->lock);
	if (error && (!scheduler->error || number < scheduler->failed_batch)) {
		pm_error_free(scheduler->error);
		scheduler->error = PM_MOVE(error);
		scheduler->failed_batch = number;
		scheduler->is_stopping = true;
	}
	scheduler->ended_batches++;
	pthread_cond_broadcast(&scheduler->batch_ended);
	pthread_mutex_unlock(&scheduler->lock);
	pm_error_free(error);
}

/** False when there was nothing left to do. */
static bool take_turn(struct pm_worker *worker)
{
	struct pm_scheduler *scheduler = worker->work->scheduler;
	scheduler->source.prepare(scheduler->source.context, worker->index);
	if (scheduler->waiting_workers++)
		pthread_mutex_lock(&scheduler->turn);
	else
		pm_parallel_lock(&scheduler->turn);
	scheduler->waiting_workers--;
	if (scheduler->is_stopping) {
		pthread_mutex_unlock(&scheduler->turn);
		return false;
	}
	bool has_ended = false;
	struct pm_error *error = fill_batch(scheduler, worker, &has_ended);
	if (error || has_ended)
		scheduler->is_stopping = true;
	pthread_mutex_unlock(&scheduler->turn);
	end_batch(scheduler, worker, error ? error : pm_worker_run(worker));
	return true;
}

static void *run_thread(void *argument)
{
	struct pm_worker *worker = argument;
	const struct pm_pipeline_options *options = worker->work->options;
	if (worker->index == 1 && options->preload)
		options->preload(options->preload_context);
	while (take_turn(worker))
		;
	return NULL;
}

static void stop(struct pm_scheduler *scheduler)
{
	pthread_mutex_lock(&scheduler->turn);
	scheduler->is_stopping = true;
	pthread_mutex_unlock(&scheduler->turn);
	while (scheduler->joined_threads + 1 < scheduler->worker_count)
		pthread_join(scheduler->workers[++scheduler->joined_threads]->thread, NULL);
}

struct pm_error *pm_scheduler_start(struct pm_work *work, struct pm_batch_source source)
{
	PM_TRY_ALLOC(work->scheduler = malloc(sizeof(*work->scheduler)));
	*work->scheduler = (struct pm_scheduler){
		.work = work,
		.source = source,
		.turn = PTHREAD_MUTEX_INITIALIZER,
		.jobs = PM_MIN(PM_MAX(work->options->jobs, 1), PM_MAX_JOBS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.batch_ended = PTHREAD_COND_INITIALIZER,
	};
	return add_worker(work->scheduler);
}

void pm_scheduler_free(struct pm_scheduler *scheduler)
{
	if (!scheduler)
		return;
	stop(scheduler);
	for (unsigned i = 0; i < scheduler->worker_count; i++)
		pm_worker_free(scheduler->workers[i]);
	pm_error_free(scheduler->error);
	pthread_cond_destroy(&scheduler->batch_ended);
	pthread_mutex_destroy(&scheduler->lock);
	pthread_mutex_destroy(&scheduler->turn);
	free(scheduler);
}

struct pm_error *pm_scheduler_step(struct pm_scheduler *scheduler, bool *out_has_ended)
{
	*out_has_ended = !take_turn(scheduler->workers[0]);
	if (!*out_has_ended)
		return NULL;
	stop(scheduler);
	if (!pm_work_keeps_warnings(scheduler->work, scheduler->error))
		PM_TRY(PM_MOVE(scheduler->error));
	struct pm_error *error = pm_workers_finish(scheduler->workers, scheduler->worker_count);
	return pm_error_first(PM_MOVE(scheduler->error), error);
}

void pm_scheduler_wait(struct pm_scheduler *scheduler)
{
	if (scheduler->started_batches)
		await_batches_before(scheduler, scheduler->started_batches);
}
