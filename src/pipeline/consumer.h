/* What a consumer is given and what it provides, and the options of a run: see pipeline.h. */
#ifndef PM_PIPELINE_CONSUMER_H
#define PM_PIPELINE_CONSUMER_H

#include "base/output.h"
#include "machine/view.h"
#include "object/binaries.h"
#include "perfdata/reader.h"
#include "pipeline/filter.h"
#include "resolve/frame.h"
#include "trace/itrace.h"

/** The open recording. It and all that it points to stay valid until finish() returns. */
struct pm_recording {
	const char *name;
	const struct pm_header *header;
	const struct pm_reader *reader;
	const struct pm_origin *origin;
	struct pm_binaries *binaries;
	struct pm_jit *jit;
	struct pm_notes *notes;
	/* `wall`, if that is what it was recorded for. Else NULL. */
	const struct pm_event *leading_event;
	const struct pm_trace_source *trace; /* NULL unless a hardware trace is decoded */
	unsigned jobs; /* how many threads state_merge() and finish() may use */
};

/** A sample, or another record, as a consumer gets it. Valid during the call. */
struct pm_item {
	const struct pm_record *record;
	/* Its thread, as that was before the record took effect. NULL for perf's own records. */
	const struct pm_view *view;

	/*
	 * For samples. A record with group values arrives once for each value that moved, with
	 * that value's event and with the difference as sample->period.
	 */
	const struct pm_event *event;
	const struct pm_sample *sample;
	const char *cgroup; /* "" when not sampled */
	/*
	 * Set for the events `wall` and `off-cpu`. The thread did this for sample->period
	 * nanoseconds, up to the sample's time. A wait's leaf is the remark that names it.
	 */
	enum pm_activity activity;
	struct pm_worker *worker;
};

/** When a wait began. For any other sample, its time. */
static inline uint64_t pm_item_start_ns(const struct pm_item *item)
{
	uint64_t end_ns = item->record->time_ns;
	bool has_start = item->activity > PM_RUNNING && end_ns < PM_FIRST_FAKE_TIME_NS;
	return has_start ? end_ns - PM_MIN(item->sample->period, end_ns) : end_ns;
}

/** Whether the sample is a further counter of the record that the item before it came from. */
bool pm_item_is_repeat(const struct pm_item *item);

/**
 * Lends the call stack of a sample: kernel and user parts joined, deferred chains merged, stack
 * dumps unwound, frame pointers checked. It has at least one frame, and may have remarks
 * (pm_frame_is_remark) among them. The work is done once, and only if someone asks.
 */
struct pm_error *pm_item_stack(const struct pm_item *item, const struct pm_stack **out);
/**
 * The same, but with the chain as the kernel wrote it, as perf prints it: its first address stays
 * even where the sample has a more precise one, nothing is added or judged, and it may be empty.
 */
struct pm_error *pm_item_recorded_stack(const struct pm_item *item, const struct pm_stack **out);
/** That again, but with frame pointers checked as for pm_item_stack(), unless `has_raw_chains`. */
struct pm_error *pm_item_printed_stack(const struct pm_item *item, const struct pm_stack **out);
/** Whether the user function at @vaddr is known to have its frame record there. */
struct pm_error *pm_item_has_frame_at(const struct pm_item *item, uint64_t vaddr, bool *out);
/** Places any address of the sample's thread, such as a branch's. PM_MODE_UNKNOWN tries both. */
struct pm_error *pm_item_place(const struct pm_item *item, uint64_t vaddr, enum pm_cpu_mode mode,
			       struct pm_frame *out);
/** Places the sample's own instruction pointer, or gives the remark that is a wait's leaf. */
struct pm_error *pm_item_leaf(const struct pm_item *item, struct pm_frame *out);

typedef struct pm_error *pm_item_function(void *state, const struct pm_item *item);

/**
 * Every function is optional. Each worker thread has a *state* of its own, which starts as
 * `state_size` zero bytes; with a size of 0, the state is the context. start(), state_merge() and
 * finish() run on the calling thread, and the others on any.
 */
struct pm_consumer {
	void *context;
	struct pm_error *(*start)(void *context, const struct pm_recording *recording);
	bool takes_waits;	/* gets the samples of `wall` and `off-cpu`: see `adds_all_waits` */
	bool takes_named_waits; /* the same, but only if the filter names those events */
	bool ignores_stacks; /* never asks for one, which lets another consumer skip building it */
	unsigned trace_uses; /* enum pm_trace_use; with none, a trace is not decoded for it */
	size_t state_size;
	struct pm_error *(*state_init)(void *context, void *state);

	/* The parallel stage. A state gets the items of a batch in order, but not every batch. */
	/** Gets each entry of the worker's batch a little before it comes, to fetch ahead for it.
	 */
	void (*foresee)(void *state, struct pm_worker *worker, size_t index);
	pm_item_function *sample;
	pm_item_function *record; /* for records other than samples, which no filter drops */

	/*
	 * The ordered stage, which takes one batch at a time, in record order, until one fails.
	 * These two get the context, and every item once more. A stack that sample() asked for is
	 * still there, so a consumer that needs order can leave just the unwinding to sample().
	 */
	pm_item_function *ordered_sample;
	pm_item_function *ordered_record;
	/** Takes what one batch left in @state, while its records and views are still valid. */
	struct pm_error *(*ordered_batch)(void *context, void *state);

	/** Adds a worker's counts to the whole, after the last sample. */
	struct pm_error *(*state_merge)(void *context, void *state);
	/** Runs after a failure too, even one of state_init(). */
	void (*state_fini)(void *state);
	struct pm_error *(*finish)(void *context, const struct pm_recording *recording);
};

enum pm_stack_data {
	PM_STACK_DATA_UNWIND,
	PM_STACK_DATA_IGNORE, /* --no-unwind */
	PM_STACK_DATA_REJECT, /* --reject-stack-data */
};

/** @total is 0 when it is not known. Calls come from any thread, one at a time. */
typedef void pm_progress_function(void *context, uint64_t done_bytes, uint64_t total_bytes);

struct pm_pipeline_options {
	unsigned jobs;
	struct pm_filter filter;
	enum pm_stack_data stack_data;
	bool has_raw_chains; /* --raw-chains */
	bool guest_code;
	/* Unless the filter names them, waits come only from `record --wall`, or with this. */
	bool adds_all_waits;
	struct pm_itrace itrace;
	const char *symfs; /* for JIT maps; the binaries have their own options */
	const char *jit_directory;
	struct pm_reader_options reader; /* its notes and callback are the pipeline's to set */
	struct pm_binaries *binaries;
	struct pm_notes *notes;
	struct pm_output *text_output; /* for a consumer that prints as it goes; may be NULL */
	pm_progress_function *progress;
	void *progress_context;
	/* Saves time later. A second thread does it before it joins in, if there is one. */
	void (*preload)(void *context);
	void *preload_context;
};

#define PM_MAX_CONSUMERS 4

#endif
