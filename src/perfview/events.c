#include "perfview/events.h"

#include "base/text.h"
#include "perfview/threads.h"

#define COMM_SIZE 16

enum pm_process_event pm_process_event_of(const struct pm_event *event)
{
	if (pm_event_name_matches(event->name, "sched:sched_process_exec"))
		return PM_PROCESS_EXEC;
	return pm_event_name_matches(event->name, "sched:sched_process_exit") ? PM_PROCESS_EXIT :
										PM_NO_PROCESS_EVENT;
}

struct pm_error *pm_process_event_declare(struct pm_ctf *ctf, enum pm_process_event kind,
					  uint32_t *out_id)
{
	static const struct pm_ctf_field exec[] = { { "filename", PM_CTF_STRING },
						    { "tid", PM_CTF_SIGNED, 4 },
						    { "old_tid", PM_CTF_SIGNED, 4 } };
	static const struct pm_ctf_field exit[] = { { "comm", PM_CTF_CHARACTERS, COMM_SIZE },
						    { "tid", PM_CTF_SIGNED, 4 },
						    { "prio", PM_CTF_SIGNED, 4 } };
	if (kind == PM_PROCESS_EXEC)
		return pm_ctf_declare(ctf, "sched_process_exec", exec, PM_COUNTOF(exec), out_id);
	return pm_ctf_declare(ctf, "sched_process_exit", exit, PM_COUNTOF(exit), out_id);
}

static struct pm_trace_value value_of(const struct pm_trace_fields *fields, const char *name,
				      const struct pm_item *item)
{
	const struct pm_trace_field *field =
		fields ? pm_trace_fields_find(fields, name, strlen(name)) : NULL;
	return field ? pm_trace_fields_value(fields, field, item->sample->raw) :
		       (struct pm_trace_value){ PM_TRACE_MISSING };
}

static void put_exec(const struct pm_trace_fields *fields, const struct pm_item *item,
		     struct pm_buffer *out)
{
	const struct pm_bytes given = value_of(fields, "filename", item).bytes;
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_buffer_bytes(&path, given.bytes, given.size);
	pm_text_put_printable(out, path.size ? pm_buffer_string(&path) : item->view->comm);
	pm_buffer_u8(out, 0);
	out->failed |= path.failed;
	uint32_t tid = (uint32_t)item->sample->who.tid;
	uint64_t old_tid = value_of(fields, "old_pid", item).number;
	pm_buffer_le32(out, tid);
	pm_buffer_le32(out,
		       old_tid == value_of(fields, "pid", item).number ? tid : (uint32_t)old_tid);
}

/** The thread's id is the sample's, as a tracepoint has the host's even inside a container. */
void pm_process_event_put(enum pm_process_event kind, const struct pm_trace_fields *fields,
			  const struct pm_item *item, struct pm_buffer *out)
{
	if (kind == PM_PROCESS_EXEC) {
		put_exec(fields, item, out);
		return;
	}
	const struct pm_trace_value priority = value_of(fields, "prio", item);
	pm_ctf_put_characters(out, item->view->comm, COMM_SIZE);
	pm_buffer_le32(out, (uint32_t)item->sample->who.tid);
	pm_buffer_le32(out, priority.kind == PM_TRACE_NUMBER ? (uint32_t)priority.number :
							       PM_DEFAULT_PRIORITY);
}

/** The event is an EventSource's: any program may send those, and no view adds them up. */
struct pm_error *pm_perfview_add_known_event(struct pm_ctf *ctf, uint64_t time_ns)
{
	static const struct pm_ctf_field fields[] = { { "EventID", PM_CTF_SIGNED, 4 },
						      { "EventName", PM_CTF_STRING },
						      { "EventSourceName", PM_CTF_STRING },
						      { "Payload", PM_CTF_STRING } };
	static const char strings[] = "Archive\0perfmill\0"
				      "`perfmill view ZIP -viewer lttng` prints the events that "
				      "PerfView leaves out";
	PM_SCOPED(pm_buffer) payload = { 0 };
	pm_buffer_le32(&payload, 0);
	pm_buffer_bytes(&payload, strings, sizeof(strings));
	struct pm_ctf_event event = pm_ctf_last_event(ctf);
	event.payload = &payload;
	if (!event.time_ns)
		event.time_ns = time_ns;
	PM_TRY(pm_ctf_declare(ctf, "DotNETRuntime:EventSource", fields, PM_COUNTOF(fields),
			      &event.class_id));
	PM_TRY(pm_ctf_add(ctf, &event));
	return pm_ctf_end_stream(ctf);
}
