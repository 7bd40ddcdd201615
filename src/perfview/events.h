/*
 * PerfView reads a CTF event only if its table has the event's name, and takes the payload for the
 * fields that it expects under that name. These are the ones that perfmill has to make up.
 */
#ifndef PM_PERFVIEW_EVENTS_H
#define PM_PERFVIEW_EVENTS_H

#include "format/ctf.h"
#include "inspect/tracepoints/trace_fields.h"
#include "pipeline/pipeline.h"

/** The two tracepoints that PerfView knows, in the form that LTTng's kernel modules give them. */
enum pm_process_event { PM_NO_PROCESS_EVENT, PM_PROCESS_EXEC, PM_PROCESS_EXIT };

enum pm_process_event pm_process_event_of(const struct pm_event *event);
struct pm_error *pm_process_event_declare(struct pm_ctf *ctf, enum pm_process_event kind,
					  uint32_t *out_id);
/** Appends the payload for the sample @item. @fields is NULL if the recording lacks them. */
void pm_process_event_put(enum pm_process_event kind, const struct pm_trace_fields *fields,
			  const struct pm_item *item, struct pm_buffer *out);

/**
 * PerfView fails to open an archive whose CTF traces hold no event that it knows. This adds one, as
 * a stream of its own, beside the last event of @ctf, or at @time_ns if that has none.
 */
struct pm_error *pm_perfview_add_known_event(struct pm_ctf *ctf, uint64_t time_ns);

#endif
