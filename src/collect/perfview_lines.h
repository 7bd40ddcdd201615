/*
 * Gathers the samples of perf.data.txt in time order. PerfView ignores a CPU sample's period and
 * weighs it by the time to the next one on its CPU, so idle time would land on whatever ran last.
 * An idle sample is therefore put wherever a CPU's samples pause, one period after the last.
 */
#ifndef PM_COLLECT_PERFVIEW_LINES_H
#define PM_COLLECT_PERFVIEW_LINES_H

#include "base/vector.h"
#include "format/zip_writer.h"

#define PM_IDLE_COMM "swapper"

/** The start of a sample's first line. */
struct pm_line_head {
	const char *comm;
	int32_t pid;
	int32_t tid;
	int32_t cpu; /* -1 when it was not recorded */
	uint64_t time_ns;
	uint64_t period;
	const char *event;
};

struct pm_cpu_lane {
	uint64_t end_ns;   /* of the time that its last sample stands for */
	uint64_t pause_ns; /* past this, it has paused; 0 while it is idle */
	int32_t tid;
};

struct pm_line_mark {
	uint64_t time_ns;
	size_t offset;
};

/** Start from { .zip = zip, .name = the member's }. */
struct pm_perfview_lines {
	struct pm_zip_writer *zip;
	const char *name;
	struct pm_buffer text; /* the caller appends the rest of each sample here */

	bool has_begun;
	uint64_t now_ns;
	PM_VECTOR(struct pm_cpu_lane) lanes;
	uint64_t first_pause_ns;	      /* no lane pauses before this */
	PM_VECTOR(struct pm_line_mark) marks; /* where each sample in `text` starts */
	size_t held_bytes;
	const char *idle_event;
};

/** Writes the head, up to the colon after the event. */
struct pm_error *pm_perfview_lines_begin(struct pm_perfview_lines *lines,
					 const struct pm_line_head *head);
/** The same for a CPU sample, which is to weigh @weight_ns. */
struct pm_error *pm_perfview_lines_begin_cpu(struct pm_perfview_lines *lines,
					     const struct pm_line_head *head, uint64_t weight_ns);
struct pm_error *pm_perfview_lines_finish(struct pm_perfview_lines *lines);
void pm_perfview_lines_fini(struct pm_perfview_lines *lines);

#endif
