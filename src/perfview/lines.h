/*
 * Gathers the samples of perf.data.txt. PerfView settles a CPU sample only when it reads the next
 * one with the same CPU number: it weighs the first by the time between them, and calls it CPU time
 * or blocked time by the state that its thread has by then.
 *
 * So where a pause or a switch would come between the two, the first is *closed*: an idle sample
 * is put directly after it in the text, with the time at which its weight ends. Those are the only
 * samples that are out of time order.
 */
#ifndef PM_PERFVIEW_LINES_H
#define PM_PERFVIEW_LINES_H

#include "base/map.h"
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

/** A *lane* is the samples that have one CPU number. */
struct pm_cpu_lane {
	uint64_t end_ns;   /* of the time that its last sample stands for */
	uint64_t pause_ns; /* past this, it has paused; 0 once that sample is settled */
	size_t end_offset; /* of that sample in `text` */
	int32_t cpu;
	int32_t tid;
	bool has_switched; /* the thread has stopped running since */
};

/** Start from { .zip = zip, .name = the member's }. */
struct pm_perfview_lines {
	struct pm_zip_writer *zip;
	const char *name;
	struct pm_buffer text; /* the caller appends the rest of each sample here */

	bool has_begun;
	uint64_t now_ns;
	PM_VECTOR(struct pm_cpu_lane) lanes;
	struct pm_map lane_of_cpu; /* indexes, plus one */
	size_t unended_lane;	   /* that of the sample being appended, plus one */
	uint64_t first_pause_ns;   /* no lane pauses before this */
	size_t held_bytes;
	const char *idle_event;
};

/** Writes the head, up to the colon after the event. */
struct pm_error *pm_perfview_lines_begin(struct pm_perfview_lines *lines,
					 const struct pm_line_head *head);
/** The same for a CPU sample, which is to weigh @weight_ns. A timer's weight @is_exact. */
struct pm_error *pm_perfview_lines_begin_cpu(struct pm_perfview_lines *lines,
					     const struct pm_line_head *head, uint64_t weight_ns,
					     bool is_exact);
/** Notes that the text now has a switch that blocks thread @tid. */
void pm_perfview_lines_block(struct pm_perfview_lines *lines, int32_t tid);
struct pm_error *pm_perfview_lines_finish(struct pm_perfview_lines *lines);
void pm_perfview_lines_fini(struct pm_perfview_lines *lines);

#endif
