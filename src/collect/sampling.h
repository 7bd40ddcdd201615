/* The recorder's part of a collection: which events it opens, and the thread that it runs on. */
#ifndef PM_COLLECT_SAMPLING_H
#define PM_COLLECT_SAMPLING_H

#include "collect/common/log.h"
#include "collect/common/options.h"

#define PM_COLLECT_FREQUENCY_HZ 1000

struct pm_sampling;

struct pm_sampling_request {
	const struct pm_collect_options *options;
	const struct pm_log *log;
	bool has_process_lifetime; /* in place of LTTng's kernel events */
};

/** Appends a line for each event that it would open. */
struct pm_error *pm_sampling_describe(const struct pm_sampling_request *request,
				      struct pm_buffer *out);

/** Returns once the events are on. *out is NULL when there is nothing for the recorder to do. */
struct pm_error *pm_sampling_start(const struct pm_sampling_request *request, const char *directory,
				   struct pm_sampling **out);
/** Whether the recorder has stopped with an error, which is in the log. */
bool pm_sampling_has_failed(const struct pm_sampling *sampling);
/** Completes the recording, removes the probes, and frees @sampling. */
void pm_sampling_stop(struct pm_sampling *sampling);
PM_DEFINE_AUTO(pm_sampling, pm_sampling_stop)

#endif
