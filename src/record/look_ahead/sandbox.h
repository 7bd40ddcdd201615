/*
 * The *sandbox* is a confined process that runs bursts, since they execute the target's own
 * instructions. This is the recorder's side of it. It dies with the thread that opens it.
 */
#ifndef PM_RECORD_LOOK_AHEAD_SANDBOX_H
#define PM_RECORD_LOOK_AHEAD_SANDBOX_H

#include "record/look_ahead/nonstop.h"

struct pm_sandbox;

enum pm_sandbox_outcome {
	PM_SANDBOX_DONE,
	PM_SANDBOX_TOO_LATE, /* a thread that was not stopped ran on before its first pages were
				read */
	PM_SANDBOX_FAILED,   /* it died, hung or gave nonsense: close it */
};

struct pm_error *pm_sandbox_open(struct pm_sandbox **out);
void pm_sandbox_close(struct pm_sandbox *sandbox);
PM_DEFINE_AUTO(pm_sandbox, pm_sandbox_close)

uint64_t pm_sandbox_cpu_time_ns(const struct pm_sandbox *sandbox);

/**
 * Runs a burst from the state of @tid, a thread of process @pid, whose memory it reads as needed.
 * @nonstop is NULL when the thread is held.
 */
enum pm_sandbox_outcome pm_sandbox_run(struct pm_sandbox *sandbox, pid_t pid, pid_t tid,
				       struct pm_nonstop *nonstop,
				       const struct pm_burst_request *request,
				       struct pm_burst_part *out);

#endif
