/*
 * The thread switches of perf.data.txt. For PerfView a thread is blocked from a switch that names
 * it as prev until one that names it as next, and the first switch's stack gets the time.
 */
#ifndef PM_PERFVIEW_THREADS_H
#define PM_PERFVIEW_THREADS_H

#include "base/map.h"
#include "perfview/lines.h"

struct pm_task_name {
	const char *comm;
	int32_t tid;
	int32_t priority;
};

struct pm_thread_switch {
	int32_t priority; /* of the thread that stops, which is the head's */
	char state;	  /* as ps shows it */
	struct pm_task_name next;
};

#define PM_DEFAULT_PRIORITY 120
#define PM_IDLE_TASK ((struct pm_task_name){ PM_IDLE_COMM, 0, PM_DEFAULT_PRIORITY })

/** Start from { .lines = lines }. */
struct pm_perfview_threads {
	struct pm_perfview_lines *lines;
	struct pm_map states;
};

/** When it sets *out_is_open, the caller adds the stack and the empty line that ends a sample. */
struct pm_error *pm_perfview_threads_switch(struct pm_perfview_threads *threads,
					    const struct pm_line_head *head,
					    const struct pm_thread_switch *change,
					    bool *out_is_open);
/** The head's thread is running: ends its blocked time, if no switch has done so. */
struct pm_error *pm_perfview_threads_run(struct pm_perfview_threads *threads,
					 const struct pm_line_head *head);
/** Writes the head's thread's exit. */
struct pm_error *pm_perfview_threads_exit(struct pm_perfview_threads *threads,
					  const struct pm_line_head *head);
/** Notes that a thread has ended, or that its id has gone to a new one. */
struct pm_error *pm_perfview_threads_set_ended(struct pm_perfview_threads *threads, int32_t tid,
					       bool has_ended);
void pm_perfview_threads_fini(struct pm_perfview_threads *threads);

#endif
