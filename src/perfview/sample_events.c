#include "perfview/sample_events.h"

#include "base/text.h"
#include "inspect/tracepoints/tracepoints.h"
#include "object/kernel/addresses.h"
#include "perfview/text.h"
#include "perfview/threads.h"
#include "rewrite/event_names.h"

#include <inttypes.h>

#define COMM_SIZE 16

/**
 * PerfView reads a CTF event only if it knows the name, and then expects certain fields. It knows
 * these two tracepoints, in the form that LTTng's kernel modules give them.
 */
enum process_event { NO_PROCESS_EVENT, PROCESS_EXEC, PROCESS_EXIT };

/** How the samples of one event of the recording are written. */
struct class
{
	bool is_known;
	bool is_cpu_time;
	enum process_event process_event;
	uint32_t id;
	const struct pm_trace_fields *fields; /* NULL for an event that is no tracepoint */
	uint64_t count;
};

struct conversion {
	struct pm_ctf *ctf;
	const struct pm_filter *filter;
	bool is_scrubbed;
	struct pm_buffer *counts;
	const struct pm_recording *recording;
	struct pm_tracepoints *tracepoints;
	PM_VECTOR(struct class) classes; /* by the event's index */
	struct pm_buffer payload;
	struct pm_buffer text;
};

static void conversion_fini(struct conversion *conversion)
{
	pm_tracepoints_free(conversion->tracepoints);
	PM_VECTOR_FINI(&conversion->classes);
	pm_buffer_fini(&conversion->payload);
	pm_buffer_fini(&conversion->text);
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct conversion *conversion = context;
	conversion->recording = recording;
	return pm_tracepoints_new(recording->header, NULL, NULL, &conversion->tracepoints);
}

static enum process_event process_event_of(const struct pm_event *event)
{
	if (pm_event_name_matches(event->name, "sched:sched_process_exec"))
		return PROCESS_EXEC;
	return pm_event_name_matches(event->name, "sched:sched_process_exit") ? PROCESS_EXIT :
										NO_PROCESS_EVENT;
}

static struct pm_error *declare_process_event(struct pm_ctf *ctf, enum process_event kind,
					      uint32_t *out_id)
{
	static const struct pm_ctf_field exec[] = { { "filename", PM_CTF_STRING },
						    { "tid", PM_CTF_SIGNED, 4 },
						    { "old_tid", PM_CTF_SIGNED, 4 } };
	static const struct pm_ctf_field exit[] = { { "comm", PM_CTF_CHARACTERS, COMM_SIZE },
						    { "tid", PM_CTF_SIGNED, 4 },
						    { "prio", PM_CTF_SIGNED, 4 } };
	if (kind == PROCESS_EXEC)
		return pm_ctf_declare(ctf, "sched_process_exec", exec, PM_COUNTOF(exec), out_id);
	return pm_ctf_declare(ctf, "sched_process_exit", exit, PM_COUNTOF(exit), out_id);
}

static void put_exec(const struct pm_trace_fields *fields, const struct pm_item *item,
		     struct pm_buffer *out)
{
	const struct pm_bytes raw = item->sample->raw;
	const struct pm_bytes given = pm_trace_fields_lookup(fields, "filename", raw).bytes;
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_buffer_bytes(&path, given.bytes, given.size);
	pm_text_put_printable(out, path.size ? pm_buffer_string(&path) : item->view->comm);
	pm_buffer_u8(out, 0);
	out->failed |= path.failed;
	uint32_t tid = (uint32_t)item->sample->who.tid;
	uint64_t old_tid = pm_trace_fields_lookup(fields, "old_pid", raw).number;
	pm_buffer_le32(out, tid);
	pm_buffer_le32(out, old_tid == pm_trace_fields_lookup(fields, "pid", raw).number ?
				    tid :
				    (uint32_t)old_tid);
}

/** The thread's id is the sample's, as a tracepoint has the host's even inside a container. */
static void put_exit(const struct pm_trace_fields *fields, const struct pm_item *item,
		     struct pm_buffer *out)
{
	const struct pm_trace_value priority =
		pm_trace_fields_lookup(fields, "prio", item->sample->raw);
	pm_ctf_put_characters(out, item->view->comm, COMM_SIZE);
	pm_buffer_le32(out, (uint32_t)item->sample->who.tid);
	pm_buffer_le32(out, priority.kind == PM_TRACE_NUMBER ? (uint32_t)priority.number :
							       PM_DEFAULT_PRIORITY);
}

static struct pm_ctf_field describe(const struct pm_trace_field *field)
{
	uint32_t size = field->size;
	if (field->is_text)
		return (struct pm_ctf_field){ field->name, PM_CTF_STRING };
	if (field->is_array || field->is_dynamic || !size || size > 8 || (size & (size - 1)))
		return (struct pm_ctf_field){ field->name, PM_CTF_BYTES };
	if (field->is_pointer || pm_text_equal(field->name, "__probe_ip"))
		return (struct pm_ctf_field){ field->name, PM_CTF_ADDRESS, size };
	return (struct pm_ctf_field){ field->name,
				      field->is_signed ? PM_CTF_SIGNED : PM_CTF_UNSIGNED, size };
}

static struct pm_error *put_name(const struct conversion *conversion, const struct pm_event *event,
				 struct pm_buffer *out)
{
	if (conversion->is_scrubbed)
		return pm_scrub_put_event_name(&(struct pm_scrub_options){ 0 }, NULL,
					       conversion->recording, event, out);
	pm_buffer_text(out, event->name);
	return pm_buffer_check(out);
}

static struct pm_error *declare(struct conversion *conversion, const struct pm_event *event,
				struct class *class)
{
	static const struct pm_ctf_field counter_fields[] = { { "ip", PM_CTF_ADDRESS, 8 },
							      { "period", PM_CTF_UNSIGNED, 8 } };
	class->is_known = true;
	class->is_cpu_time =
		pm_perfview_is_cpu_event(conversion->recording->header, conversion->filter, event);
	if (class->is_cpu_time)
		return NULL;
	if (event->attr.type == PM_EVENT_TRACEPOINT && pm_event_samples(event, PM_SAMPLE_RAW))
		PM_TRY(pm_tracepoints_fields(conversion->tracepoints, event, &class->fields));
	class->process_event = process_event_of(event);
	if (class->process_event)
		return declare_process_event(conversion->ctf, class->process_event, &class->id);
	if (conversion->is_scrubbed)
		class->fields = NULL;
	PM_SCOPED(pm_buffer) name = { 0 };
	PM_TRY(put_name(conversion, event, &name));
	if (!class->fields)
		return pm_ctf_declare(conversion->ctf, pm_buffer_string(&name), counter_fields,
				      PM_COUNTOF(counter_fields), &class->id);
	PM_AUTO_FREE PM_VECTOR(struct pm_ctf_field) fields = { 0 };
	PM_VECTOR_EACH(field, &class->fields->fields) {
		if (!field->is_common)
			PM_TRY(PM_VECTOR_PUSH(&fields, describe(field)));
	}
	return pm_ctf_declare(conversion->ctf, event->name, fields.items, fields.count, &class->id);
}

/** A value that the sample is too short for is written as zero, or as empty. */
static void put_value(struct conversion *conversion, const struct pm_ctf_field *field,
		      const struct pm_trace_value *value)
{
	struct pm_buffer *out = &conversion->payload;
	if (field->type == PM_CTF_STRING) {
		conversion->text.size = 0;
		pm_buffer_bytes(&conversion->text, value->bytes.bytes, value->bytes.size);
		pm_text_put_utf8(out, pm_buffer_string(&conversion->text));
		out->failed |= conversion->text.failed;
		pm_buffer_u8(out, 0);
	} else if (field->type == PM_CTF_BYTES) {
		pm_buffer_le32(out, (uint32_t)value->bytes.size);
		pm_buffer_bytes(out, value->bytes.bytes, value->bytes.size);
	} else {
		for (unsigned byte = 0; byte < field->size; byte++)
			pm_buffer_u8(out, (uint8_t)(value->number >> 8 * byte));
	}
}

static void put_fields(struct conversion *conversion, const struct pm_trace_fields *fields,
		       struct pm_bytes raw)
{
	PM_VECTOR_EACH(field, &fields->fields) {
		if (field->is_common)
			continue;
		const struct pm_ctf_field declared = describe(field);
		const struct pm_trace_value value = pm_trace_fields_value(fields, field, raw);
		put_value(conversion, &declared, &value);
	}
}

static uint64_t shown_ip(const struct conversion *conversion, const struct pm_sample *sample)
{
	bool is_user = sample->mode == PM_MODE_USER || sample->mode == PM_MODE_GUEST_USER;
	enum pm_architecture architecture = conversion->recording->origin->architecture;
	bool is_private = !is_user || pm_address_may_be_kernels(architecture, sample->ip);
	return conversion->is_scrubbed && is_private ? 0 : sample->ip;
}

static struct pm_error *take_sample(void *context, const struct pm_item *item)
{
	struct conversion *conversion = context;
	const struct pm_sample *sample = item->sample;
	if (item->event->index >= conversion->classes.count)
		PM_TRY(PM_VECTOR_RESIZE(&conversion->classes, item->event->index + 1));
	struct class *class = &conversion->classes.items[item->event->index];
	if (!class->is_known)
		PM_TRY(declare(conversion, item->event, class));
	if (class->is_cpu_time)
		return NULL;
	class->count++;
	conversion->payload.size = 0;
	if (class->process_event == PROCESS_EXEC) {
		put_exec(class->fields, item, &conversion->payload);
	} else if (class->process_event == PROCESS_EXIT) {
		put_exit(class->fields, item, &conversion->payload);
	} else if (class->fields) {
		put_fields(conversion, class->fields, sample->raw);
	} else {
		pm_buffer_le64(&conversion->payload, shown_ip(conversion, sample));
		pm_buffer_le64(&conversion->payload, sample->period);
	}
	const struct pm_ctf_event event = { class->id,	      sample->who.time_ns,
					    sample->who.pid,  sample->who.tid,
					    item->view->comm, &conversion->payload };
	return pm_ctf_add(conversion->ctf, &event);
}

/** A probe that was inlined is several events of one name. */
static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct conversion *conversion = context;
	PM_SCOPED(pm_interner) names = { 0 };
	PM_AUTO_FREE PM_VECTOR(uint64_t) sums = { 0 };
	for (size_t i = 0; i < conversion->classes.count; i++) {
		if (!conversion->classes.items[i].count)
			continue;
		uint32_t id;
		PM_SCOPED(pm_buffer) name = { 0 };
		PM_TRY(put_name(conversion, recording->header->events.items[i], &name));
		PM_TRY(pm_interner_add_string(&names, pm_buffer_string(&name), &id));
		PM_TRY(PM_VECTOR_RESIZE(&sums, pm_interner_count(&names)));
		sums.items[id] += conversion->classes.items[i].count;
	}
	for (uint32_t id = 0; id < sums.count; id++)
		pm_buffer_printf(conversion->counts, "%s%s %" PRIu64, id ? ", " : "",
				 pm_interner_string(&names, id), sums.items[id]);
	PM_TRY(pm_buffer_check(conversion->counts));
	return pm_ctf_end_stream(conversion->ctf);
}

struct pm_error *pm_sample_events_convert(struct pm_input *input,
					  const struct pm_pipeline_options *options,
					  bool is_scrubbed, struct pm_ctf *ctf,
					  struct pm_buffer *counts, bool *out_has_process_events)
{
	/* The first pass has told the user all there is to tell of the recording. */
	struct pm_pipeline_options quiet = *options;
	quiet.jobs = 1;
	quiet.notes = NULL;
	PM_SCOPED(conversion) conversion = { ctf, &options->filter, is_scrubbed, counts };
	const struct pm_consumer consumer = { &conversion, start, .sample = take_sample,
					      .finish = finish };
	PM_TRY(pm_pipeline_run(input, &quiet, &consumer, 1));
	*out_has_process_events = false;
	PM_VECTOR_EACH(class, &conversion.classes)
		*out_has_process_events |= class->process_event != NO_PROCESS_EVENT;
	return NULL;
}
