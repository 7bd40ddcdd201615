#include "pipeline/worker.h"

#include "base/parallel.h"
#include "perfdata/traced.h"

#define RECORDS_AHEAD (PM_ENTRIES_FORESEEN + 4)
#define FETCHED_BYTES 320
#define MAX_SAVED_BYTES (4 * PM_MIB)

enum stages { PARALLEL = 1, ORDERED = 2 };

/** In `saved_stacks`, this precedes the used part of a struct pm_stack. */
struct saved_stack {
	const struct pm_batch_entry *entry;
	size_t consumer;
	size_t size;
	enum pm_stack_form form;
};

struct pm_error *pm_worker_new(const struct pm_work *work, struct pm_worker **out)
{
	const struct pm_recording *recording = work->recording;
	PM_AUTO(pm_worker) worker = calloc(1, sizeof(*worker));
	PM_TRY_ALLOC(worker);
	worker->work = work;
	worker->resolver.sample = &worker->sample;
	worker->resolver.chains_are_adjusted = recording->header->is_simpleperf;
	PM_TRY(pm_jit_cache_new(recording->jit, &worker->resolver.jit));
	if (work->unwind_rules)
		PM_TRY(pm_unwinder_new(recording->binaries, work->unwind_rules,
				       recording->header->architecture,
				       &worker->resolver.unwinder));
	if (work->chain_findings)
		PM_TRY(pm_chain_checker_new(recording->binaries, work->chain_findings,
					    &worker->resolver.checker));
	for (size_t i = 0; i < work->consumer_count; i++) {
		const struct pm_consumer *consumer = &work->consumers[i];
		worker->states[i] = consumer->context;
		if (consumer->state_size)
			PM_TRY_ALLOC(worker->states[i] = calloc(1, consumer->state_size));
		if (consumer->state_init)
			PM_TRY(consumer->state_init(consumer->context, worker->states[i]));
	}
	*out = PM_MOVE(worker);
	return NULL;
}

void pm_worker_free(struct pm_worker *worker)
{
	if (!worker)
		return;
	for (size_t i = 0; i < worker->work->consumer_count; i++) {
		const struct pm_consumer *consumer = &worker->work->consumers[i];
		if (worker->states[i] && consumer->state_fini)
			consumer->state_fini(worker->states[i]);
		if (consumer->state_size)
			free(worker->states[i]);
	}
	if (worker->resolver.unwinder)
		pm_unwinder_free(worker->resolver.unwinder);
	pm_chain_checker_free(worker->resolver.checker);
	pm_jit_cache_free(worker->resolver.jit);
	pm_resolver_fini(&worker->resolver);
	pm_batch_fini(&worker->batch);
	pm_buffer_fini(&worker->saved_stacks);
	free(worker);
}

static struct pm_error *save_stack(struct pm_worker *worker, size_t consumer)
{
	const struct pm_stack *stack = &worker->resolver.stack;
	size_t size = offsetof(struct pm_stack, frames) + stack->depth * sizeof(*stack->frames);
	const struct saved_stack saved = { worker->entry, consumer, size, worker->stack_form };
	pm_buffer_bytes(&worker->saved_stacks, &saved, sizeof(saved));
	pm_buffer_bytes(&worker->saved_stacks, stack, size);
	return pm_buffer_check(&worker->saved_stacks);
}

/** Brings back the stack that @consumer had for the item at hand, if it had one. */
static void restore_stack(struct pm_worker *worker, size_t consumer)
{
	struct saved_stack saved;
	if (worker->restored_bytes == worker->saved_stacks.size)
		return;
	const uint8_t *next = worker->saved_stacks.data + worker->restored_bytes;
	memcpy(&saved, next, sizeof(saved));
	if (saved.entry != worker->entry || saved.consumer != consumer)
		return;
	memcpy(&worker->resolver.stack, next + sizeof(saved), saved.size);
	worker->restored_bytes += sizeof(saved) + saved.size;
	worker->has_stack = true;
	worker->stack_form = saved.form;
}

static PM_ALWAYS_INLINE struct pm_error *deliver(struct pm_worker *worker,
						 const struct pm_item *item, unsigned stages)
{
	for (size_t i = 0; i < worker->work->consumer_count; i++) {
		const struct pm_consumer *consumer = &worker->work->consumers[i];
		if (PM_UNLIKELY(item->activity) && !consumer->takes_waits &&
		    !consumer->takes_named_waits)
			continue;
		if (PM_UNLIKELY(item->event && item->event->traced == PM_TRACED_COUNTS) &&
		    !(consumer->trace_uses & PM_TRACE_FOR_COUNTS))
			continue;
		pm_item_function *parallel = item->sample ? consumer->sample : consumer->record;
		pm_item_function *ordered =
			item->sample ? consumer->ordered_sample : consumer->ordered_record;
		if (parallel && (stages & PARALLEL))
			PM_TRY(parallel(worker->states[i], item));
		if (ordered && stages == PARALLEL && worker->has_stack)
			PM_TRY(save_stack(worker, i));
		if (ordered && stages == ORDERED)
			restore_stack(worker, i);
		if (ordered && (stages & ORDERED))
			PM_TRY(ordered(consumer->context, item));
	}
	return NULL;
}

/** Records are in time order, which is not the order in which they lie. */
static PM_ALWAYS_INLINE void fetch_ahead(const struct pm_batch *batch,
					 const struct pm_batch_entry *entry)
{
	if (batch->entries.items + batch->entries.count - entry > RECORDS_AHEAD) {
		const struct pm_record *soon = &entry[RECORDS_AHEAD].record;
		for (size_t at = 0; at < FETCHED_BYTES; at += 64)
			pm_prefetch(soon->bytes + at);
		pm_prefetch(soon->bytes + soon->size - 1);
	}
}

static PM_ALWAYS_INLINE bool decode(struct pm_worker *worker, const struct pm_batch_entry *entry)
{
	const struct pm_record *record = &entry->record;
	bool is_whole = record->event == worker->decoded_event ?
				pm_sample_decode_again(record, &worker->sample) :
				pm_sample_decode(record, &worker->sample);
	worker->decoded_event = is_whole && !entry->activity ? record->event : NULL;
	if (entry->has_period)
		worker->sample.period = entry->period;
	if (PM_UNLIKELY(entry->activity))
		worker->sample.who.time_ns = record->time_ns;
	return is_whole;
}

static PM_ALWAYS_INLINE struct pm_error *run_entry(struct pm_worker *worker, size_t index,
						   unsigned stages)
{
	const struct pm_batch_entry *entry = worker->entry = &worker->batch.entries.items[index];
	fetch_ahead(&worker->batch, entry);
	worker->has_stack = false;
	struct pm_item item = { .record = &entry->record,
				.view = entry->view,
				.event = entry->event,
				.cgroup = "",
				.activity = entry->activity,
				.worker = worker };
	if (entry->event) {
		if (PM_UNLIKELY(!decode(worker, entry))) {
			worker->short_samples += stages != ORDERED;
			return NULL;
		}
		const char *cgroup = pm_map_pointer(worker->work->cgroups, worker->sample.cgroup);
		item.cgroup = cgroup ? cgroup : "";
		item.sample = &worker->sample;
		worker->resolver.view = entry->view;
		worker->resolver.event = entry->record.event;
		worker->resolver.deferred = entry->deferred;
	}
	return deliver(worker, &item, stages);
}

static inline void foresee(struct pm_worker *worker, size_t index)
{
	for (size_t i = 0; index < worker->batch.entries.count && i < worker->work->consumer_count;
	     i++) {
		if (worker->work->consumers[i].foresee)
			worker->work->consumers[i].foresee(worker->states[i], worker, index);
	}
}

struct pm_error *pm_worker_run(struct pm_worker *worker)
{
	pm_batch_complete(&worker->batch, worker->work->recording->header);
	worker->decoded_event = NULL; /* the header may have changed since */
	worker->entries_done = worker->saved_stacks.size = worker->restored_bytes = 0;
	/* A lone thread gains nothing from two passes, so it leaves all to the ordered stage. */
	if (worker->work->has_ordered_items && worker->work->options->jobs <= 1)
		return NULL;
	for (size_t index = 0; index < PM_ENTRIES_FORESEEN; index++)
		foresee(worker, index);
	while (worker->entries_done < worker->batch.entries.count &&
	       worker->saved_stacks.size < MAX_SAVED_BYTES) {
		foresee(worker, worker->entries_done + PM_ENTRIES_FORESEEN);
		PM_TRY(run_entry(worker, worker->entries_done++, PARALLEL));
	}
	return NULL;
}

struct pm_error *pm_worker_run_ordered(struct pm_worker *worker)
{
	const struct pm_work *work = worker->work;
	for (size_t i = 0; work->has_ordered_items && i < worker->batch.entries.count; i++)
		PM_TRY(run_entry(worker, i,
				 i < worker->entries_done ? ORDERED : PARALLEL | ORDERED));
	for (size_t i = 0; i < work->consumer_count; i++) {
		const struct pm_consumer *consumer = &work->consumers[i];
		if (consumer->ordered_batch)
			PM_TRY(consumer->ordered_batch(consumer->context, worker->states[i]));
	}
	return NULL;
}

bool pm_item_is_repeat(const struct pm_item *item)
{
	const struct pm_batch_entry *entry = item->worker->entry;
	if (entry == item->worker->batch.entries.items)
		return false;
	const struct pm_position *at = &entry->record.position;
	const struct pm_position *last = &entry[-1].record.position;
	return at->file_off == last->file_off && at->inner_off == last->inner_off &&
	       at->file == last->file && at->is_compressed == last->is_compressed;
}

/** Time that has no stack comes in a record of the event's own, which has no address. */
static bool is_stackless(const struct pm_batch_entry *entry)
{
	return entry->record.event->is_synthesized;
}

static bool has_remark_as_leaf(const struct pm_batch_entry *entry)
{
	return entry->activity && (entry->activity != PM_RUNNING || is_stackless(entry));
}

static struct pm_error *build_stack_of_wait(struct pm_worker *worker, enum pm_stack_form form)
{
	struct pm_stack *stack = &worker->resolver.stack;
	if (is_stackless(worker->entry))
		memset(stack, 0, offsetof(struct pm_stack, frames));
	else
		PM_TRY(pm_resolver_stack(&worker->resolver, form));
	stack->depth = PM_MIN(stack->depth + 1, PM_MAX_STACK_DEPTH);
	memmove(stack->frames + 1, stack->frames, (stack->depth - 1) * sizeof(*stack->frames));
	stack->frames[0] = pm_activity_frame(worker->entry->activity);
	return NULL;
}

static struct pm_error *build_stack(struct pm_worker *worker, enum pm_stack_form form,
				    const struct pm_stack **out)
{
	if (!worker->has_stack || worker->stack_form != form)
		PM_TRY(PM_UNLIKELY(has_remark_as_leaf(worker->entry)) ?
			       build_stack_of_wait(worker, form) :
			       pm_resolver_stack(&worker->resolver, form));
	worker->has_stack = true;
	worker->stack_form = form;
	*out = &worker->resolver.stack;
	return NULL;
}

struct pm_error *pm_item_stack(const struct pm_item *item, const struct pm_stack **out)
{
	return build_stack(item->worker, PM_STACK_WHOLE, out);
}

struct pm_error *pm_item_recorded_stack(const struct pm_item *item, const struct pm_stack **out)
{
	return build_stack(item->worker, PM_STACK_AS_RECORDED, out);
}

struct pm_error *pm_item_printed_stack(const struct pm_item *item, const struct pm_stack **out)
{
	return build_stack(item->worker, PM_STACK_AS_PRINTED, out);
}

struct pm_error *pm_item_has_frame_at(const struct pm_item *item, uint64_t vaddr, bool *out)
{
	struct pm_chain_checker *checker = item->worker->resolver.checker;
	enum pm_frame_use use = PM_FRAME_UNKNOWN;
	struct pm_frame frame;
	PM_TRY(pm_item_place(item, vaddr, PM_MODE_UNKNOWN, &frame));
	if (checker) {
		use = pm_frame_use_of(&checker->uses, &frame);
		PM_TRY(PM_MOVE(checker->uses.error));
	}
	*out = use == PM_FRAME_LINKED;
	return NULL;
}

struct pm_error *pm_item_place(const struct pm_item *item, uint64_t vaddr, enum pm_cpu_mode mode,
			       struct pm_frame *out)
{
	return pm_resolver_place(&item->worker->resolver, vaddr, mode, out);
}

struct pm_error *pm_item_leaf(const struct pm_item *item, struct pm_frame *out)
{
	if (PM_LIKELY(!has_remark_as_leaf(item->worker->entry)))
		return pm_item_place(item, item->sample->ip, item->sample->mode, out);
	*out = pm_activity_frame(item->activity);
	return NULL;
}

struct pm_error *pm_workers_finish(struct pm_worker *const *workers, size_t count)
{
	const struct pm_work *work = workers[0]->work;
	struct pm_notes *notes = work->recording->notes;
	struct pm_unwinder *unwinders[PM_MAX_JOBS];
	struct pm_chain_tally linked = { 0 };
	struct pm_chain_tally unwound = { 0 };
	struct pm_jit_cuts jit_cuts = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct pm_worker *worker = workers[i];
		unwinders[i] = worker->resolver.unwinder;
		pm_chain_tally_add(&linked, &worker->resolver.linked_chains);
		pm_chain_tally_add(&unwound, &worker->resolver.unwound_chains);
		pm_jit_cuts_add(&jit_cuts, &worker->resolver.jit_cuts);
		pm_notes_count(notes, PM_NOTE_DAMAGE, worker->short_samples,
			       "skipped {count} SAMPLE record{s} too short for the contents");
		pm_notes_count(
			notes, PM_NOTE_WARNING, worker->resolver.chains_at_limit,
			"the kernel cut {count} call chain{s} at its limit; raise the sysctl "
			"kernel.perf_event_max_stack");
		for (size_t j = 0; j < work->consumer_count; j++) {
			const struct pm_consumer *consumer = &work->consumers[j];
			if (consumer->state_merge)
				PM_TRY(consumer->state_merge(consumer->context, worker->states[j]));
		}
	}
	pm_chain_tally_report(&linked, &unwound, work->recording->trace, notes);
	pm_jit_cuts_report(&jit_cuts, notes);
	if (work->unwind_rules)
		pm_unwinder_report(unwinders, count, notes);
	return NULL;
}
