/* Writes NAME.trace.zip, the archive that perfcollect makes and PerfView opens. */
#ifndef PM_PERFVIEW_TRACE_ZIP_H
#define PM_PERFVIEW_TRACE_ZIP_H

#include "perfview/text.h"

#define PM_TRACE_ZIP_ENDING ".trace.zip"

/** All of it is borrowed. */
struct pm_trace_zip_request {
	const char *path; /* of the output, which names the folder in the archive */
	struct pm_output *output;
	const struct pm_pipeline_options *pipeline;
	struct pm_input *recording; /* unread; may be NULL beside a directory */
	const char *directory;	    /* that a session filled, or NULL */
};

/** Start from all zeros. */
struct pm_trace_zip_contents {
	struct pm_text_counts text;
	struct pm_buffer events; /* "NAME COUNT, NAME COUNT" for those that went to CTF */
	uint64_t jit_files;
	uint64_t runtime_processes;
	uint64_t runtime_events;
	uint64_t converted_runtime_events;
	uint64_t collections;
	uint64_t lttng_bytes;
};

/** Writes the archive, even if it is empty. Committing the output is the caller's. */
struct pm_error *pm_trace_zip_write(const struct pm_trace_zip_request *request,
				    struct pm_trace_zip_contents *contents);

static inline bool pm_trace_zip_has_data(const struct pm_trace_zip_contents *contents)
{
	return contents->text.cpu_samples || contents->text.switches || contents->events.size ||
	       contents->runtime_events || contents->lttng_bytes;
}

static inline void pm_trace_zip_contents_fini(struct pm_trace_zip_contents *contents)
{
	pm_buffer_fini(&contents->events);
}

#endif
