/* Takes the steps of all streams in time order, and makes of them the samples that were asked for.
 */
#ifndef PM_TRACE_SAMPLER_H
#define PM_TRACE_SAMPLER_H

#include "trace/calls.h"
#include "trace/gaps.h"
#include "trace/samples.h"

#define PM_REMEMBERED_TRACED_EXITS 1024

/** What the sampler knows of one stream. All zeros is its start. */
struct pm_lane {
	struct pm_trace_context context;
	struct pm_calls *calls; /* of that thread; NULL until they are needed */
	uint64_t unsampled;	/* instructions or operations since the last sample */
	uint64_t sampled_at;	/* the moment of that */
	/* With jitter, a sample comes up to a period before its usual place. */
	uint64_t sample_count;
	uint64_t last_lead;
	uint64_t next_lead;
	/* Within a run that gives several samples: */
	uint32_t instructions_done;
	uint64_t last_vaddr; /* of the last of those */
};

/** Set `samples.source` and zero the rest. */
struct pm_sampler {
	struct pm_trace_samples samples;
	struct pm_gap_tally gaps;
	uint64_t period_ns; /* 0 if it is in instructions */
	struct pm_map threads;
	uint64_t losses; /* gaps in which any thread may have run */
	uint64_t exited[PM_REMEMBERED_TRACED_EXITS];
	uint64_t exit_count;
	struct pm_packer chain;
	struct pm_packer branches;
	struct pm_function_finder finder;
};

struct pm_error *pm_sampler_init(struct pm_sampler *sampler, struct pm_header *header);
void pm_sampler_fini(struct pm_sampler *sampler);

/** Call it again for the same step while lane->instructions_done is not 0. */
struct pm_error *pm_sampler_take(struct pm_sampler *sampler, struct pm_lane *lane,
				 const struct pm_piece *piece, const struct pm_step *step);
/** Says that a thread of the host has made a process, which starts with its callers, or a thread.
 */
struct pm_error *pm_sampler_fork(struct pm_sampler *sampler, const struct pm_task_record *fork,
				 uint64_t moment);
/**
 * Says that the host's thread @tid has exited. Its trace can come later still, so it is an earlier
 * one that is forgotten. Returns whether one was, so that lanes must drop their `calls`.
 */
bool pm_sampler_exit(struct pm_sampler *sampler, int32_t tid);

#endif
