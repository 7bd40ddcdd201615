/* The recorder's side of a confined process that runs bursts. It dies with the thread that opens
 * it. */
#ifndef PM_RECORD_LOOK_AHEAD_SANDBOX_H
#define PM_RECORD_LOOK_AHEAD_SANDBOX_H

#include "record/look_ahead/channel.h"

struct pm_sandbox;

struct pm_error *pm_sandbox_open(struct pm_sandbox **out);
void pm_sandbox_close(struct pm_sandbox *sandbox);
PM_DEFINE_AUTO(pm_sandbox, pm_sandbox_close)

uint64_t pm_sandbox_cpu_time_ns(const struct pm_sandbox *sandbox);

/**
 * Runs a burst from the state of @tid, a stopped thread of process @pid, whose memory it reads as
 * needed. False when the sandbox died, hung or gave nonsense: close it then.
 */
bool pm_sandbox_run(struct pm_sandbox *sandbox, pid_t pid, pid_t tid,
		    const struct pm_burst_request *request, struct pm_burst *out);

#endif
