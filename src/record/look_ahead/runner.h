/*
 * A *runner* is the thread of a worker that does all that could block during a hold: it reads the
 * target and talks to the sandboxes. The thread that holds only waits for it, and not for long.
 */
#ifndef PM_RECORD_LOOK_AHEAD_RUNNER_H
#define PM_RECORD_LOOK_AHEAD_RUNNER_H

#include "record/bursts/outbox.h"
#include "record/look_ahead/affinity.h"
#include "record/look_ahead/budget.h"
#include "record/look_ahead/channel.h"

struct pm_burst_job {
	struct pm_burst_request request;
	pid_t pid;
	pid_t tid;
	uint64_t period; /* 0 for a burst that makes up for another */
};

struct pm_burst_outcome {
	bool has_samples;
	struct pm_burst_summary last; /* of the last of them */
	enum pm_miss miss;	      /* why there are none */
};

struct pm_runner;

/** All three are borrowed. */
struct pm_error *pm_runner_start(const struct pm_affinity *affinity, struct pm_outbox *outbox,
				 struct pm_budget *budget, struct pm_runner **out);
/** False while it starts a sandbox, or is still busy with a job that took too long. */
bool pm_runner_is_ready(struct pm_runner *runner, enum pm_miss *out_why_not);
/**
 * Puts the burst of a held thread into the outbox, from any thread. It returns within
 * PM_LONGEST_HOLD_NS, and nothing that is read after that is used.
 */
struct pm_burst_outcome pm_runner_run(struct pm_runner *runner, const struct pm_burst_job *job);
/** Frees it. False if it is stuck: what it has borrowed must then be left to it. */
bool pm_runner_finish(struct pm_runner *runner);

#endif
