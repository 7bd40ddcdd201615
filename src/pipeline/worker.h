/* One thread's part of the pipeline: it decodes a batch's samples and calls the consumers. */
#ifndef PM_PIPELINE_WORKER_H
#define PM_PIPELINE_WORKER_H

#include "pipeline/batch.h"
#include "pipeline/consumer.h"
#include "resolve/resolver.h"

#include <pthread.h>

/* How many entries before its turn an entry is foreseen. */
#define PM_ENTRIES_FORESEEN 4

/** What all workers of a run share. */
struct pm_work {
	const struct pm_pipeline_options *options;
	const struct pm_recording *recording;
	struct pm_scheduler *scheduler;
	const struct pm_consumer *consumers;
	size_t consumer_count;
	size_t stack_users; /* the consumers that may ask for stacks */
	bool has_ordered_stage;
	bool has_ordered_items;	      /* some consumer has ordered_sample() or ordered_record() */
	const struct pm_map *cgroups; /* ids to paths; changes only while no worker runs */
	struct pm_unwind_rules *unwind_rules;	  /* NULL to ignore stack dumps */
	struct pm_chain_findings *chain_findings; /* NULL to take chains as they are */
};

/** When the reader of streamed output leaves early, the warnings still hold for what it took. */
static inline bool pm_work_keeps_warnings(const struct pm_work *work, const struct pm_error *error)
{
	return work->options->text_output && pm_error_code(error) == PM_ESYSTEM;
}

struct pm_worker {
	const struct pm_work *work;
	unsigned index;
	pthread_t thread;
	void *states[PM_MAX_CONSUMERS];
	uint64_t short_samples;

	struct pm_batch batch;
	size_t entries_done;	       /* by the parallel stage; the ordered stage does the rest */
	struct pm_buffer saved_stacks; /* that the parallel stage built for the ordered one */
	size_t restored_bytes;

	/* Of the item at hand. */
	const struct pm_batch_entry *entry;
	struct pm_sample sample;
	const struct pm_event *decoded_event; /* of `sample`, if that was whole and is unchanged */
	bool has_stack;
	enum pm_stack_form stack_form;
	struct pm_resolver resolver;
};

struct pm_error *pm_worker_new(const struct pm_work *work, struct pm_worker **out);
void pm_worker_free(struct pm_worker *worker);
PM_DEFINE_AUTO(pm_worker, pm_worker_free)

/** The parallel stage of the worker's batch. */
struct pm_error *pm_worker_run(struct pm_worker *worker);
/** The ordered stage. Call it next, once all earlier batches have been through it. */
struct pm_error *pm_worker_run_ordered(struct pm_worker *worker);
/** Merges the workers' states into the consumers, and notes what they had to skip or cut. */
struct pm_error *pm_workers_finish(struct pm_worker *const *workers, size_t count);

#endif
