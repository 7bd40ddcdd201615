#include "trace/trace.h"

#include "trace/pool.h"
#include "trace/sampler.h"

struct cursor {
	struct pm_lane lane;
	size_t stream;
	const struct pm_piece *piece; /* NULL at the end */
	size_t step;
};

struct pm_trace {
	struct pm_trace_source source;
	struct pm_piece_pool *pool;
	struct pm_sampler sampler;

	struct cursor *cursors;
	struct cursor **heap; /* those that have steps left, the earliest first */
	size_t heap_size;

	struct pm_reader *reader;
	const struct pm_record *held; /* the reader's next */
	uint64_t held_moment;
	uint64_t records;
	bool is_holding;
	bool has_ended;
};

static uint64_t moment_of(const struct cursor *cursor)
{
	return cursor->piece->steps.items[cursor->step].moment;
}

static bool is_earlier(const struct cursor *a, const struct cursor *b)
{
	return moment_of(a) != moment_of(b) ? moment_of(a) < moment_of(b) : a->stream < b->stream;
}

static void sift_down(struct pm_trace *trace, size_t at)
{
	struct cursor **heap = trace->heap;
	for (size_t child; (child = 2 * at + 1) < trace->heap_size; at = child) {
		child += child + 1 < trace->heap_size && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], heap[at]))
			return;
		struct cursor *moved = heap[at];
		heap[at] = heap[child];
		heap[child] = moved;
	}
}

static struct pm_error *load_steps(struct pm_trace *trace, struct cursor *cursor)
{
	do {
		if (cursor->piece && cursor->piece->is_done)
			trace->sampler.gaps.sync_points += cursor->piece->sync_points;
		PM_TRY(pm_piece_pool_next(trace->pool, cursor->stream, &cursor->piece));
	} while (cursor->piece && !cursor->piece->steps.count);
	cursor->step = 0;
	return NULL;
}

static struct pm_error *fill_heap(struct pm_trace *trace)
{
	size_t count = trace->source.streams.streams.count;
	PM_TRY_ALLOC(trace->cursors = calloc(count + 1, sizeof(*trace->cursors)));
	PM_TRY_ALLOC(trace->heap = (struct cursor **)calloc(count + 1, sizeof(struct cursor *)));
	for (size_t i = 0; i < count; i++) {
		struct cursor *cursor = &trace->cursors[i];
		cursor->stream = i;
		PM_TRY(load_steps(trace, cursor));
		if (cursor->piece)
			trace->heap[trace->heap_size++] = cursor;
	}
	for (size_t at = trace->heap_size / 2; at--;)
		sift_down(trace, at);
	return NULL;
}

static void note_idle_letters(const struct pm_trace_source *source)
{
	const struct pm_itrace *itrace = &source->itrace;
	bool is_flow = source->setup.kind != PM_TRACE_SPE;
	PM_SCOPED(pm_buffer) letters = { 0 };
	pm_buffer_text(&letters, itrace->idle_letters);
	if (itrace->is_given && is_flow && (itrace->kinds & PM_ITRACE_OF_ACCESSES))
		pm_buffer_text(&letters, "fmtaM");
	if (itrace->quickness && source->setup.kind != PM_TRACE_PT)
		pm_buffer_char(&letters, 'q');
	if (!is_flow && source->request.itrace->chain_depth)
		pm_buffer_char(&letters, 'g');
	if (letters.size)
		pm_notes_add(source->request.notes, PM_NOTE_WARNING,
			     "of --itrace, the letters %s have no effect on this %s trace",
			     pm_buffer_string(&letters), source->setup.name);
}

struct pm_error *pm_trace_open(const struct pm_trace_request *request, struct pm_reader *reader,
			       struct pm_trace **out)
{
	struct pm_trace *trace = *out = calloc(1, sizeof(*trace));
	PM_TRY_ALLOC(trace);
	trace->source.request = *request;
	trace->sampler.samples.source = &trace->source;
	trace->reader = reader;
	PM_TRY(pm_trace_source_init(&trace->source));
	note_idle_letters(&trace->source);
	PM_TRY(pm_piece_pool_open(&trace->source, &trace->pool));
	PM_TRY(pm_sampler_init(&trace->sampler, (struct pm_header *)pm_reader_header(reader)));
	return fill_heap(trace);
}

void pm_trace_close(struct pm_trace *trace)
{
	if (!trace)
		return;
	pm_piece_pool_close(trace->pool);
	pm_sampler_fini(&trace->sampler);
	pm_trace_source_fini(&trace->source);
	free(trace->cursors);
	free((void *)trace->heap);
	free(trace);
}

/** The first moment at which the stream on top of the heap has to give way. */
static uint64_t end_of_lead(const struct pm_trace *trace)
{
	uint64_t end = trace->held ? trace->held_moment : UINT64_MAX;
	for (size_t child = 1; child <= 2 && child < trace->heap_size; child++) {
		const struct cursor *other = trace->heap[child];
		end = PM_MIN(end, pm_saturating_add(moment_of(other),
						    trace->heap[0]->stream < other->stream));
	}
	return end;
}

/** Takes steps of the earliest stream, at least one, until it gives way or a sample is made. */
static struct pm_error *take_steps(struct pm_trace *trace)
{
	struct cursor *cursor = trace->heap[0];
	struct pm_sampler *sampler = &trace->sampler;
	const struct pm_piece *piece = cursor->piece;
	uint64_t end = end_of_lead(trace);
	do {
		PM_TRY(pm_sampler_take(sampler, &cursor->lane, piece,
				       &piece->steps.items[cursor->step]));
		cursor->step += !cursor->lane.instructions_done;
	} while (cursor->step < piece->steps.count && !sampler->samples.made.count &&
		 moment_of(cursor) < end);
	PM_TRY(PM_MOVE(sampler->finder.code.error));
	if (cursor->step == piece->steps.count)
		PM_TRY(load_steps(trace, cursor));
	if (!cursor->piece)
		trace->heap[0] = trace->heap[--trace->heap_size];
	sift_down(trace, 0);
	return NULL;
}

static struct pm_error *hold_next(struct pm_trace *trace)
{
	PM_TRY(pm_reader_next(trace->reader, &trace->held));
	trace->is_holding = true;
	if (trace->held)
		trace->held_moment = pm_trace_moment(&trace->source, trace->held, &trace->records);
	return NULL;
}

static struct pm_error *notice_task(struct pm_trace *trace, const struct pm_record *record)
{
	struct pm_task_record task;
	if ((record->type != PM_RECORD_FORK && record->type != PM_RECORD_EXIT) ||
	    pm_mode_is_guest(pm_record_mode(record)) || !pm_record_task(record, &task))
		return NULL;
	if (record->type == PM_RECORD_FORK)
		return pm_sampler_fork(&trace->sampler, &task, trace->held_moment);
	if (!pm_sampler_exit(&trace->sampler, task.tid))
		return NULL;
	for (size_t i = 0; i < trace->source.streams.streams.count; i++)
		trace->cursors[i].lane.calls = NULL;
	return NULL;
}

static struct pm_error *finish(struct pm_trace *trace)
{
	if (trace->has_ended)
		return NULL;
	trace->has_ended = true;
	const struct pm_trace_source *source = &trace->source;
	bool may_be_empty = (source->request.uses & PM_TRACE_FOR_SURVEY) ||
			    source->itrace.kinds == PM_ITRACE_ERRORS ||
			    pm_reader_statistics(trace->reader)->by_type[PM_RECORD_SAMPLE];
	return pm_gap_tally_report(&trace->sampler.gaps, source,
				   !trace->sampler.samples.count && !may_be_empty);
}

struct pm_error *pm_trace_next(struct pm_trace *trace, const struct pm_record **out,
			       struct pm_block **out_block)
{
	for (;;) {
		const struct pm_made_record *made = pm_trace_samples_next(&trace->sampler.samples);
		if (made) {
			*out = &made->record;
			*out_block = made->block;
			return NULL;
		}
		if (!trace->is_holding)
			PM_TRY(hold_next(trace));
		if (!trace->heap_size ||
		    (trace->held && trace->held_moment <= moment_of(trace->heap[0])))
			break;
		PM_TRY(take_steps(trace));
	}
	*out = trace->held;
	*out_block = pm_reader_block(trace->reader);
	if (!trace->held)
		return finish(trace);
	trace->is_holding = false;
	return notice_task(trace, trace->held);
}

void pm_trace_progress(const struct pm_trace *trace, uint64_t *out_done, uint64_t *out_total)
{
	*out_done = pm_piece_pool_progress(trace->pool);
	*out_total = trace->source.streams.bytes;
}

const struct pm_trace_source *pm_trace_source(const struct pm_trace *trace)
{
	return &trace->source;
}
