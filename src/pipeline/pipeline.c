/* Sets a run up, pumps the reader into the sequencer, and takes it all down again. */
#include "pipeline/pipeline.h"

#include "machine/origin.h"
#include "pipeline/sequencer.h"
#include "pipeline/time_range.h"
#include "pipeline/waits.h"
#include "trace/trace.h"

/* Ends a turn in which few records pass the filters, so that progress is still shown. */
#define MAX_RECORDS_PER_TURN 65536
/* The second thread starts after the first turn, so a large input keeps that one short. */
#define LARGE_INPUT_BYTES (16 * PM_MIB)
#define RECORDS_IN_SHORT_TURN 16

struct pm_pipeline {
	const struct pm_pipeline_options *options;
	struct pm_reader *reader;
	struct pm_trace *trace;	      /* takes the place of the reader, if it is not NULL */
	struct pm_error *trace_error; /* why the trace is left out */
	struct pm_origin origin;
	struct pm_recording recording;
	struct pm_work work;
	struct pm_sequencer sequencer;
	bool has_header_changed;
};

void pm_pipeline_close(struct pm_pipeline *run)
{
	if (!run)
		return;
	pm_scheduler_free(run->work.scheduler);
	pm_unwind_rules_free(run->work.unwind_rules);
	pm_chain_findings_free(run->work.chain_findings);
	pm_sequencer_fini(&run->sequencer);
	pm_trace_close(run->trace);
	pm_error_free(run->trace_error);
	pm_jit_free(run->recording.jit);
	pm_machines_free(run->sequencer.machines);
	pm_origin_fini(&run->origin);
	pm_reader_close(run->reader);
	free(run);
}

static struct pm_error *pause_workers(void *context)
{
	struct pm_pipeline *run = context;
	run->has_header_changed = true;
	if (run->work.scheduler)
		pm_scheduler_wait(run->work.scheduler);
	return NULL;
}

static struct pm_error *open_reader(struct pm_pipeline *run, struct pm_input *input,
				    bool wants_trace)
{
	struct pm_reader_options options = run->options->reader;
	options.notes = run->options->notes;
	options.before_header_change = pause_workers;
	options.context = run;
	return (wants_trace ? pm_reader_open_for_trace : pm_reader_open)(input, &options,
									 &run->reader);
}

/** Unless --itrace asks for it, a trace that cannot be decoded costs only its own samples. */
static struct pm_error *open_trace(struct pm_pipeline *run, const struct pm_input *input,
				   unsigned uses)
{
	const struct pm_pipeline_options *options = run->options;
	struct pm_trace_request request = {
		input,
		&run->origin,
		options->binaries,
		options->notes,
		&options->itrace,
		uses,
		options->jobs,
		options->reader.sort_limit_bytes,
		options->guest_code,
	};
	if (options->filter.has_time) {
		request.edges_ns[0] = options->filter.range->start_ns;
		request.edges_ns[1] = pm_saturating_add(options->filter.range->end_ns, 1);
	}
	PM_AUTO(pm_error) error = pm_trace_open(&request, run->reader, &run->trace);
	enum pm_error_code code = pm_error_code(error);
	if (!error)
		run->recording.trace = pm_trace_source(run->trace);
	if (options->itrace.is_given || (code != PM_EUNSUPPORTED && code != PM_ECORRUPT) ||
	    run->recording.header->synthesized_count)
		return PM_MOVE(error);
	pm_trace_close(PM_MOVE(run->trace));
	pm_notes_add(options->notes, PM_NOTE_DAMAGE, "left out the hardware trace: %s",
		     pm_error_message(error));
	if (!(uses & PM_TRACE_FOR_SURVEY))
		run->trace_error = PM_MOVE(error);
	return NULL;
}

static struct pm_error *open_recording(struct pm_pipeline *run, struct pm_input *input,
				       const struct pm_pipeline_options *options)
{
	const struct pm_header *header = pm_reader_header(run->reader);
	PM_TRY(pm_origin_init(&run->origin, input, run->reader));
	run->sequencer.options = options;
	run->sequencer.header = header;
	run->sequencer.filters = !pm_filter_is_empty(&options->filter);
	PM_TRY(pm_machines_new(header, &run->origin, options->guest_code, options->notes,
			       &run->sequencer.machines));
	run->recording = (struct pm_recording){
		.name = input->name,
		.header = header,
		.reader = run->reader,
		.origin = &run->origin,
		.binaries = options->binaries,
		.notes = options->notes,
		.jobs = options->jobs,
	};
	const struct pm_jit_options jit_options = {
		.header = header,
		.origin = &run->origin,
		.symfs = options->symfs,
		.directory = options->jit_directory,
		.input = input,
		.companions = input->companions,
		.places = options->binaries ? pm_binaries_search(options->binaries) : NULL,
		.notes = options->notes,
		.jobs = options->jobs,
	};
	return pm_jit_new(&jit_options, &run->recording.jit);
}

static inline struct pm_error *read_on(struct pm_pipeline *run, size_t limit,
				       struct pm_reading *out, struct pm_block **out_block)
{
	if (PM_UNLIKELY(run->trace)) {
		*out = (struct pm_reading){ 0 };
		PM_TRY(pm_trace_next(run->trace, &out->record, out_block));
		out->has_ended = !out->record;
		return NULL;
	}
	PM_TRY(pm_reader_read(run->reader, limit, out));
	*out_block = pm_reader_block(run->reader);
	return NULL;
}

static void read_ahead(void *context, unsigned worker)
{
	struct pm_pipeline *run = context;
	pm_reader_read_ahead(run->reader, worker);
}

/** Returns the size of the input, or 0. */
static uint64_t show_progress(const struct pm_pipeline *run)
{
	uint64_t done;
	uint64_t total;
	if (run->trace)
		pm_trace_progress(run->trace, &done, &total);
	else
		pm_reader_progress(run->reader, &done, &total);
	if (run->options->progress)
		run->options->progress(run->options->progress_context, done, total);
	return total;
}

static struct pm_error *end_input(struct pm_pipeline *run)
{
	if (run->trace_error && !run->sequencer.samples_passed)
		return PM_MOVE(run->trace_error);
	return pm_sequencer_finish(&run->sequencer);
}

static struct pm_error *fill_batch(void *context, unsigned worker, struct pm_batch *batch,
				   bool *out_has_ended)
{
	struct pm_pipeline *run = context;
	pm_sequencer_start_batch(&run->sequencer, batch);
	PM_TRY(pm_reader_start_turn(run->reader, worker));
	bool is_short = show_progress(run) >= LARGE_INPUT_BYTES && batch->number == 1;
	size_t left = is_short ? RECORDS_IN_SHORT_TURN : MAX_RECORDS_PER_TURN;
	while (left && !pm_batch_is_full(batch)) {
		struct pm_reading next;
		struct pm_block *block;
		PM_TRY(read_on(run, left, &next, &block));
		/* The workers have been idle since the change, as this turn is not over. */
		if (PM_UNLIKELY(run->has_header_changed)) {
			run->has_header_changed = false;
			PM_TRY(pm_sequencer_review_events(&run->sequencer));
			PM_TRY(pm_machines_take_build_ids(run->sequencer.machines));
		}
		left -= PM_MAX(next.sample_count, 1);
		if (next.sample_count) {
			PM_TRY(pm_sequencer_add_samples(&run->sequencer, next.samples,
							next.sample_count));
			continue;
		}
		if (!next.record)
			return (*out_has_ended = next.has_ended) ? end_input(run) : NULL;
		if (next.record->type != PM_RECORD_SAMPLE)
			PM_TRY(pm_jit_add_record(run->recording.jit, next.record));
		PM_TRY(pm_sequencer_add(&run->sequencer, next.record, block));
	}
	return NULL;
}

static struct pm_error *open_waits(struct pm_pipeline *run, const struct pm_consumer *consumers,
				   size_t consumer_count)
{
	const struct pm_wait_outlet outlet = { run->options,
					       (struct pm_header *)run->recording.header,
					       run->sequencer.machines, pm_sequencer_pass,
					       &run->sequencer };
	PM_TRY(pm_waits_open(&outlet, consumers, consumer_count, &run->sequencer.waits));
	if (run->sequencer.waits)
		run->recording.leading_event = pm_waits_leading_event(run->sequencer.waits);
	return NULL;
}

struct pm_error *pm_pipeline_open(struct pm_input *input, const struct pm_pipeline_options *options,
				  const struct pm_consumer *consumers, size_t consumer_count,
				  struct pm_pipeline **out)
{
	PM_AUTO(pm_pipeline) run = calloc(1, sizeof(*run));
	PM_TRY_ALLOC(run);
	struct pm_sequencer *sequencer = &run->sequencer;
	run->options = options;
	PM_TRY(pm_filter_find_range(&options->filter, input));
	unsigned trace_uses = 0;
	for (size_t i = 0; i < consumer_count && !options->itrace.is_off && options->binaries; i++)
		trace_uses |= consumers[i].trace_uses;
	PM_TRY(open_reader(run, input, trace_uses));
	PM_TRY(open_recording(run, input, options));
	if (trace_uses && run->recording.header->aux_info.bytes)
		PM_TRY(open_trace(run, input, trace_uses));
	else if (options->itrace.is_given)
		pm_notes_add(options->notes, PM_NOTE_WARNING, "--itrace has no effect %s",
			     trace_uses ? "without a hardware trace" : "here");
	/* The switches in a traced recording are there to tell whose trace it is. */
	if (!run->trace || options->filter.events.count)
		PM_TRY(open_waits(run, consumers, consumer_count));
	PM_TRY(pm_sequencer_review_events(sequencer));
	run->work = (struct pm_work){
		.options = options,
		.recording = &run->recording,
		.consumers = consumers,
		.consumer_count = consumer_count,
		.cgroups = &sequencer->cgroups,
	};
	for (size_t i = 0; i < consumer_count; i++) {
		const struct pm_consumer *each = &consumers[i];
		sequencer->passes_records |= each->record || each->ordered_record;
		run->work.stack_users += !each->ignores_stacks;
		run->work.has_ordered_items |= each->ordered_sample || each->ordered_record;
		run->work.has_ordered_stage |= run->work.has_ordered_items || each->ordered_batch;
		if (each->start)
			PM_TRY(each->start(each->context, &run->recording));
	}
	if (options->stack_data != PM_STACK_DATA_IGNORE)
		PM_TRY(pm_unwind_rules_new(&run->work.unwind_rules));
	if (!options->has_raw_chains)
		PM_TRY(pm_chain_findings_new(&run->work.chain_findings));
	if (!run->trace)
		PM_TRY(pm_reader_take_turns(run->reader, options->jobs));
	PM_TRY(pm_scheduler_start(&run->work,
				  (struct pm_batch_source){ run, read_ahead, fill_batch }));
	sequencer->scheduler = run->work.scheduler;
	*out = PM_MOVE(run);
	return NULL;
}

struct pm_error *pm_pipeline_step(struct pm_pipeline *run, bool *out_has_ended)
{
	struct pm_error *error = pm_scheduler_step(run->work.scheduler, out_has_ended);
	if (pm_work_keeps_warnings(&run->work, error))
		pm_reader_report_so_far(run->reader);
	if (error || !*out_has_ended)
		return error;
	pm_machines_settle(run->sequencer.machines);
	for (size_t i = 0; i < run->work.consumer_count; i++) {
		const struct pm_consumer *consumer = &run->work.consumers[i];
		if (consumer->finish)
			PM_TRY(consumer->finish(consumer->context, &run->recording));
	}
	return NULL;
}

struct pm_error *pm_pipeline_run(struct pm_input *input, const struct pm_pipeline_options *options,
				 const struct pm_consumer *consumers, size_t consumer_count)
{
	PM_AUTO(pm_pipeline) run = NULL;
	PM_TRY(pm_pipeline_open(input, options, consumers, consumer_count, &run));
	for (bool has_ended = false; !has_ended;)
		PM_TRY(pm_pipeline_step(run, &has_ended));
	return NULL;
}
