/*
 * The *sandbox* is a confined process that runs bursts, since they execute the target's own
 * instructions. This is the recorder's side of it. It dies with the thread that opens it.
 */
#ifndef PM_RECORD_LOOK_AHEAD_SANDBOX_H
#define PM_RECORD_LOOK_AHEAD_SANDBOX_H

#include "base/error.h"
#include "record/look_ahead/channel.h"

#include <sys/types.h>

struct pm_sandbox;

struct pm_error *pm_sandbox_open(struct pm_sandbox **out);
void pm_sandbox_close(struct pm_sandbox *sandbox);
PM_DEFINE_AUTO(pm_sandbox, pm_sandbox_close)

uint64_t pm_sandbox_cpu_time_ns(const struct pm_sandbox *sandbox);

/**
 * Prepares a burst of @tid, a held thread of process @pid. False if its memory is closed to us.
 * Only pages that are present are read, but one that goes at that very moment can make this or the
 * next function wait. So the thread that holds @tid must leave both to another: see runner.h.
 */
bool pm_sandbox_begin(struct pm_sandbox *sandbox, pid_t pid, pid_t tid,
		      const struct pm_burst_request *request);
/** Computes the burst's next part. False if the sandbox died, hung or gave nonsense: close it. */
bool pm_sandbox_next(struct pm_sandbox *sandbox, struct pm_burst_part *out);

#endif
