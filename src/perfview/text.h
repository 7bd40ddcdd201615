/* perf.data.txt: CPU samples and thread switches, as text that PerfView parses and weighs right. */
#ifndef PM_PERFVIEW_TEXT_H
#define PM_PERFVIEW_TEXT_H

#include "format/zip_writer.h"
#include "pipeline/pipeline.h"

struct pm_text_counts {
	uint64_t cpu_samples;
	uint64_t switches;
	uint64_t other_samples; /* of every event that is not the CPU's */
	uint64_t jit_frames;
	uint64_t named_jit_frames;
};

struct pm_perfview_text;

/** Borrows its arguments. The member @name is begun only if there is something to put in it. */
struct pm_error *pm_perfview_text_new(struct pm_zip_writer *zip, const char *name,
				      const struct pm_filter *filter, struct pm_text_counts *counts,
				      struct pm_perfview_text **out);
void pm_perfview_text_free(struct pm_perfview_text *text);
PM_DEFINE_AUTO(pm_perfview_text, pm_perfview_text_free)

struct pm_consumer pm_perfview_text_consumer(struct pm_perfview_text *text);

/** Whether @event is what PerfView is to take for CPU time: the timer, or else cycles. */
bool pm_perfview_is_cpu_event(const struct pm_header *header, const struct pm_filter *filter,
			      const struct pm_event *event);

#endif
