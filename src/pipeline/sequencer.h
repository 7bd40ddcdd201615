/*
 * The part of the pipeline that depends on order: it applies mapping changes, pairs each sample
 * with its thread's view, turns counter values into differences, and filters.
 */
#ifndef PM_PIPELINE_SEQUENCER_H
#define PM_PIPELINE_SEQUENCER_H

#include "machine/machines.h"
#include "pipeline/deferred.h"
#include "pipeline/scheduler.h"

#define PM_KNOWN_VIEWS 256

/** The view of a thread, which the batch holds already. */
struct pm_known_view {
	uint64_t epoch;
	uint64_t owner; /* as in struct pm_run_key */
	struct pm_view *view;
};

/** Set the first group of fields and zero the rest. */
struct pm_sequencer {
	const struct pm_pipeline_options *options;
	const struct pm_header *header;
	struct pm_machines *machines;
	struct pm_scheduler *scheduler;
	bool passes_records; /* some consumer wants those that are not samples */
	bool filters;

	struct pm_batch *batch; /* that is being filled */
	uint64_t epoch;		/* moves on with the batch, and whenever a view may have changed */
	struct pm_known_view known_views[PM_KNOWN_VIEWS];
	struct pm_waits *waits; /* NULL unless `wall` and `off-cpu` are derived */
	PM_VECTOR(uint8_t) event_verdicts;
	struct pm_map last_values; /* of the counters that samples read */
	struct pm_map cgroups;
	struct pm_arena cgroup_paths;
	struct pm_deferred deferred;
	uint64_t samples_passed;
	uint64_t undecodable_samples;
	const struct pm_event *undecodable_event;
};

/** Fails if the options forbid an event that the header has gained. */
struct pm_error *pm_sequencer_review_events(struct pm_sequencer *sequencer);
void pm_sequencer_start_batch(struct pm_sequencer *sequencer, struct pm_batch *batch);
/** The same as pm_sequencer_add() for each, but without touching their bytes. */
struct pm_error *pm_sequencer_add_samples(struct pm_sequencer *sequencer,
					  const struct pm_run_entry *samples, size_t count);
struct pm_error *pm_sequencer_add(struct pm_sequencer *sequencer, const struct pm_record *record,
				  struct pm_block *block);
/** Filters a sample that was made while reading, and adds it to the batch. @block has its bytes. */
struct pm_error *pm_sequencer_pass(void *sequencer, const struct pm_batch_entry *entry,
				   struct pm_block *block);
/** Passes on what still waits, and fails if the recording's samples could not be used at all. */
struct pm_error *pm_sequencer_finish(struct pm_sequencer *sequencer);
/** After the scheduler is freed. */
void pm_sequencer_fini(struct pm_sequencer *sequencer);

#endif
