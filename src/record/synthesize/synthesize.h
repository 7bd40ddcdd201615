/*
 * Makes the records that the kernel does not send. Most are read from /proc, and describe the
 * threads and mappings that were there before the recording began.
 */
#ifndef PM_RECORD_SYNTHESIZE_SYNTHESIZE_H
#define PM_RECORD_SYNTHESIZE_SYNTHESIZE_H

#include "perfdata/sections.h"
#include "record/events/kernel.h"

/* These append records with the layout of @attr, the event that reports mappings. */

/** The names of a process's threads, and its mappings. Nothing for one that has ended. */
struct pm_error *pm_synthesize_process(pid_t pid, const struct perf_event_attr *attr,
				       struct pm_packer *out);
/** The kernel and its modules. False when their addresses are hidden from this user. */
bool pm_synthesize_kernel(const struct perf_event_attr *attr, struct pm_packer *out);

void pm_synthesize_losses(uint64_t event_id, uint64_t count, const struct perf_event_attr *attr,
			  struct pm_packer *out);

#endif
