/*
 * Makes a sample of a thread that is blocked, without stopping or waking it. /proc gives its stack
 * pointer and its instruction pointer, and nothing else, so a function that finds its caller
 * through another register ends the stack early.
 */
#ifndef PM_RECORD_WAITS_BLOCKED_THREAD_H
#define PM_RECORD_WAITS_BLOCKED_THREAD_H

#include "record/synthesize/task_records.h"

/**
 * Appends a sample of the event @id, laid out as the kernel would for @attr. One with the address 0
 * says only that the thread is blocked. Nothing is appended for a thread that runs or has ended.
 */
void pm_pack_blocked_thread(pid_t pid, pid_t tid, uint64_t id, const struct perf_event_attr *attr,
			    struct pm_packer *out);

#endif
