#include "trace/pool.h"

#include "base/parallel.h"

/* The output of all pieces at hand, with up to 8 threads. */
#define OUTPUT_BYTES (96 * PM_MIB)
#define PIECES_AHEAD_PER_JOB 2
#define LEAST_OUTPUT_BYTES (64 * PM_KIB)
#define MOST_OUTPUT_BYTES (4 * PM_MIB)
/* A byte of a flow trace makes some 200 bytes of steps. */
#define FLOW_GROWTH 256
#define COUNTED_PIECE_BYTES (2 * PM_MIB)

struct task {
	struct pm_piece piece;
	struct task *next_of_stream;
	struct task *next_waiting; /* for a thread, or to be used again */
	bool is_ready;
	struct pm_error *error;
};

struct queue {
	struct task *first; /* lent, if `has_lent` */
	struct task *last;
	size_t count;
	bool has_lent;
	size_t span;	   /* of the next piece to be made */
	uint64_t position; /* where that begins */
};

struct helper {
	struct pm_piece_pool *pool;
	struct pm_decoding decoding;
	pthread_t thread;
};

struct pm_piece_pool {
	const struct pm_trace_source *source;
	const struct pm_trace_decoder *decoder;
	void *shared;
	uint64_t piece_bytes;
	uint64_t limit_bytes;

	/* For the thread that takes the results. */
	struct queue *queues;
	struct task *spare;
	size_t extra_tasks; /* beyond the two that each stream may have */
	uint64_t bytes_taken;
	struct helper *helpers; /* the first stands for that thread */
	unsigned helper_count;
	unsigned jobs;

	pthread_mutex_t lock;
	pthread_cond_t has_work;
	pthread_cond_t has_result;
	struct task *waiting;
	struct task *last_waiting;
	bool is_closing;
};

/** Called with the lock held, which it gives up meanwhile. */
static void run_next(struct helper *helper)
{
	struct pm_piece_pool *pool = helper->pool;
	struct task *task = pool->waiting;
	pool->waiting = task->next_waiting;
	pthread_mutex_unlock(&pool->lock);
	task->error = pm_decoding_run(&helper->decoding, pool->decoder, &task->piece);
	pthread_mutex_lock(&pool->lock);
	task->is_ready = true;
	pthread_cond_signal(&pool->has_result);
}

static void *run_thread(void *argument)
{
	struct helper *helper = argument;
	struct pm_piece_pool *pool = helper->pool;
	pthread_mutex_lock(&pool->lock);
	while (!pool->is_closing) {
		if (pool->waiting)
			run_next(helper);
		else
			pthread_cond_wait(&pool->has_work, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static struct pm_error *add_helper(struct pm_piece_pool *pool)
{
	struct helper *helper = &pool->helpers[pool->helper_count];
	*helper = (struct helper){ pool, { pool->source, { pool->source }, pool->shared } };
	PM_TRY_ALLOC(helper->decoding.cache = calloc(1, pool->decoder->cache_size));
	if (!pool->helper_count || pm_parallel_start(&helper->thread, run_thread, helper)) {
		pool->helper_count++;
		return NULL;
	}
	free(helper->decoding.cache);
	pool->jobs = pool->helper_count; /* go on with those that there are */
	return NULL;
}

/** A piece that has paused is needed at once, so it goes first. */
static struct pm_error *submit(struct pm_piece_pool *pool, struct task *task, bool is_urgent)
{
	pthread_mutex_lock(&pool->lock);
	bool is_busy = pool->waiting;
	task->is_ready = false;
	task->next_waiting = is_urgent ? pool->waiting : NULL;
	if (is_busy && !is_urgent)
		pool->last_waiting->next_waiting = task;
	else
		pool->waiting = task;
	if (!task->next_waiting)
		pool->last_waiting = task;
	pthread_cond_signal(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	return is_busy && pool->helper_count < pool->jobs ? add_helper(pool) : NULL;
}

static void end_state(const struct pm_piece_pool *pool, struct pm_piece *piece)
{
	if (piece->state && pool->decoder->state_fini)
		pool->decoder->state_fini(piece->state);
	free(PM_MOVE(piece->state));
}

static struct pm_error *add_piece(struct pm_piece_pool *pool, size_t index)
{
	const struct pm_aux_stream *stream = &pool->source->streams.streams.items[index];
	struct queue *queue = &pool->queues[index];
	if (queue->span == stream->spans.count)
		return NULL;
	struct task *task = pool->spare ? pool->spare : calloc(1, sizeof(*task));
	PM_TRY_ALLOC(task);
	pool->spare = task->next_waiting;
	task->next_of_stream = NULL;
	*(queue->first ? &queue->last->next_of_stream : &queue->first) = task;
	queue->last = task;
	pool->extra_tasks += ++queue->count > 2;

	struct pm_piece *piece = &task->piece;
	piece->stream = stream;
	piece->span = &stream->spans.items[queue->span];
	piece->begin = queue->position;
	piece->end = piece->begin + PM_MIN(piece->span->end - piece->begin, pool->piece_bytes);
	piece->limit_bytes = pool->limit_bytes;
	piece->is_done = false;
	piece->has_started = false;
	queue->position = piece->end;
	queue->span += piece->end == piece->span->end;
	PM_TRY_ALLOC(piece->state = calloc(1, pool->decoder->state_size));
	return submit(pool, task, false);
}

/** A stream gets more pieces ahead the more it is used, as long as the others leave room. */
static struct pm_error *retire_first(struct pm_piece_pool *pool, size_t index)
{
	struct queue *queue = &pool->queues[index];
	struct task *task = queue->first;
	queue->first = task->next_of_stream;
	pool->extra_tasks -= queue->count-- > 2;
	pool->bytes_taken += task->piece.end - task->piece.begin;
	end_state(pool, &task->piece);
	task->next_waiting = pool->spare;
	pool->spare = task;
	size_t most = pool->jobs > 1 ? PIECES_AHEAD_PER_JOB * (size_t)pool->jobs : 0;
	for (int added = 0; added < 2 && (queue->count < 2 || pool->extra_tasks < most); added++)
		PM_TRY(add_piece(pool, index));
	return NULL;
}

struct pm_error *pm_piece_pool_next(struct pm_piece_pool *pool, size_t index,
				    const struct pm_piece **out)
{
	struct queue *queue = &pool->queues[index];
	if (queue->has_lent)
		PM_TRY(queue->first->piece.is_done ? retire_first(pool, index) :
						     submit(pool, queue->first, true));
	struct task *task = queue->first;
	queue->has_lent = task;
	*out = task ? &task->piece : NULL;
	if (!task)
		return NULL;
	pthread_mutex_lock(&pool->lock);
	while (!task->is_ready) {
		if (pool->waiting)
			run_next(pool->helpers);
		else
			pthread_cond_wait(&pool->has_result, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return PM_MOVE(task->error);
}

uint64_t pm_piece_pool_progress(const struct pm_piece_pool *pool)
{
	return pool->bytes_taken;
}

/** The sizes do not depend on the number of threads, so that the result cannot. */
static void choose_sizes(struct pm_piece_pool *pool)
{
	const struct pm_trace_source *source = pool->source;
	uint64_t share =
		OUTPUT_BYTES / (2 * source->streams.streams.count + PIECES_AHEAD_PER_JOB * 8);
	pool->limit_bytes = PM_MIN(PM_MAX(share, LEAST_OUTPUT_BYTES), MOST_OUTPUT_BYTES);
	if (pool->decoder->takes_whole_spans)
		pool->piece_bytes = UINT64_MAX;
	else if (!pm_itrace_needs_steps(&source->itrace))
		pool->piece_bytes = COUNTED_PIECE_BYTES;
	else
		pool->piece_bytes =
			pool->limit_bytes / (source->setup.kind == PM_TRACE_SPE ? 16 : FLOW_GROWTH);
}

struct pm_error *pm_piece_pool_open(const struct pm_trace_source *source,
				    struct pm_piece_pool **out)
{
	struct pm_piece_pool *pool = *out = malloc(sizeof(*pool));
	PM_TRY_ALLOC(pool);
	*pool = (struct pm_piece_pool){ .source = source,
					.jobs = PM_MIN(PM_MAX(source->request.jobs, 1),
						       PM_MAX_JOBS),
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.has_work = PTHREAD_COND_INITIALIZER,
					.has_result = PTHREAD_COND_INITIALIZER };
	PM_TRY(pm_trace_decoder_open(source->setup.kind, &pool->decoder, &pool->shared));
	PM_TRY_ALLOC(pool->queues =
			     calloc(source->streams.streams.count + 1, sizeof(*pool->queues)));
	PM_TRY_ALLOC(pool->helpers = calloc(pool->jobs, sizeof(*pool->helpers)));
	choose_sizes(pool);
	PM_TRY(add_helper(pool));
	for (int round = 0; round < 2; round++) {
		for (size_t index = 0; index < source->streams.streams.count; index++)
			PM_TRY(add_piece(pool, index));
	}
	return NULL;
}

static void free_task(const struct pm_piece_pool *pool, struct task *task)
{
	end_state(pool, &task->piece);
	pm_piece_fini(&task->piece);
	pm_error_free(task->error);
	free(task);
}

void pm_piece_pool_close(struct pm_piece_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_closing = true;
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 0; i < pool->helper_count; i++) {
		if (i)
			pthread_join(pool->helpers[i].thread, NULL);
		pool->decoder->cache_fini(pool->helpers[i].decoding.cache);
		free(pool->helpers[i].decoding.cache);
		pm_decoding_fini(&pool->helpers[i].decoding);
	}
	for (size_t i = 0; pool->queues && i < pool->source->streams.streams.count; i++) {
		for (struct task *next, *task = pool->queues[i].first; task; task = next) {
			next = task->next_of_stream;
			free_task(pool, task);
		}
	}
	for (struct task *next, *task = pool->spare; task; task = next) {
		next = task->next_waiting;
		free_task(pool, task);
	}
	free(pool->helpers);
	free(pool->queues);
	pm_trace_decoder_close(pool->decoder, pool->shared);
	free(pool);
}
