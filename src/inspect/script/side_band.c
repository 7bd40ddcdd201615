/* The lines for records other than samples: those of --show-*-events, and `perf stat`'s counts. */
#include "base/text.h"
#include "inspect/record_text.h"
#include "inspect/script/printer.h"
#include "perfdata/cpu_map.h"

#include <inttypes.h>

#define MAX_READINGS_IN_ROUND (1 << 20)

static struct pm_error *put_record_json(struct pm_printer *printer, uint64_t fields,
					const char *comm, const struct pm_record_id *who)
{
	const struct pm_item *item = printer->item;
	struct pm_buffer *text = &printer->scratch;
	struct pm_json json = { &printer->text, PM_JSON_COMPACT };
	pm_json_open(&json, NULL, '{');
	pm_json_string(&json, "type", pm_record_type_name(item->record->type));
	if (who)
		pm_printer_line_start_json(printer, fields, comm, who, &json);
	text->size = 0;
	pm_record_put_text(item->record, text);
	PM_TRY(pm_buffer_check(text));
	text->size--; /* its line end */
	pm_json_string(&json, "text", pm_buffer_string(text));
	pm_json_close(&json, '}');
	pm_buffer_char(&printer->text, '\n');
	return NULL;
}

struct pm_error *pm_printer_record(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_item *item = printer->item;
	const struct pm_record *record = item->record;
	if (!item->view || !record->event) {
		if (printer->script->is_json)
			return put_record_json(printer, fields, NULL, NULL);
		pm_record_put_text(record, &printer->text);
		return NULL;
	}
	struct pm_record_id who = pm_record_id(record);
	if (!record->event->trailer_size)
		who = (struct pm_record_id){ .pid = item->view->pid, .tid = item->view->tid };
	/* The view is the one from before the record, but a new name shows on its own line. */
	struct pm_comm_record renaming;
	bool renames = record->type == PM_RECORD_COMM && pm_record_comm(record, &renaming);
	const char *comm = renames ? renaming.name : item->view->comm;
	if (!pm_filter_takes_thread(&printer->script->pipeline->filter, item->view->pid,
				    item->view->tid, comm) ||
	    !pm_selection_takes_cpu(&printer->script->selection, who.cpu) ||
	    (who.time_ns && !pm_filter_takes_time(&printer->script->pipeline->filter, who.time_ns)))
		return NULL;
	if (printer->script->is_json)
		return put_record_json(printer, fields, comm, &who);
	pm_printer_line_start(printer, fields, comm, &who);
	pm_record_put_text(record, &printer->text);
	return NULL;
}

static struct pm_error *keep_reading(struct pm_printer *printer, struct pm_cursor body)
{
	const struct pm_id_entry *entry = pm_header_id(printer->header, pm_cursor_u64(&body));
	uint32_t cpu_index = pm_cursor_u32(&body);
	uint32_t thread_index = pm_cursor_u32(&body);
	struct pm_counter_reading reading = {
		.cpu = cpu_index < printer->cpus.count ? printer->cpus.items[cpu_index] : -1,
		.tid = thread_index < printer->threads.count ?
			       printer->threads.items[thread_index] :
			       -1,
	};
	reading.value = pm_cursor_u64(&body);
	reading.enabled_ns = pm_cursor_u64(&body);
	reading.running_ns = pm_cursor_u64(&body);
	if (body.overrun || !entry || !entry->event ||
	    printer->readings.count == MAX_READINGS_IN_ROUND) {
		pm_notes_count(printer->header->notes, PM_NOTE_DAMAGE, 1,
			       "skipped {count} STAT record{s} of no event or round");
		return NULL;
	}
	reading.event = entry->event;
	if (!pm_filter_takes_event(&printer->script->pipeline->filter, printer->header,
				   reading.event))
		return NULL;
	return PM_VECTOR_PUSH(&printer->readings, reading);
}

static void put_reading_json(const struct pm_counter_reading *reading, uint64_t time_ns,
			     struct pm_buffer *out)
{
	struct pm_json json = { out, PM_JSON_COMPACT };
	pm_json_open(&json, NULL, '{');
	pm_json_string(&json, "type", "STAT");
	pm_json_signed(&json, "cpu", reading->cpu);
	pm_json_signed(&json, "tid", reading->tid);
	pm_json_number(&json, "value", reading->value);
	pm_json_number(&json, "enabled_ns", reading->enabled_ns);
	pm_json_number(&json, "running_ns", reading->running_ns);
	pm_json_number(&json, "time_ns", time_ns);
	pm_json_string(&json, "event", reading->event->name);
	pm_json_close(&json, '}');
}

static void put_round(struct pm_printer *printer, struct pm_cursor body)
{
	struct pm_buffer *out = &printer->text;
	bool is_json = printer->script->is_json;
	pm_cursor_skip(&body, 8);
	uint64_t time_ns = pm_cursor_u64(&body);
	if (!is_json && !printer->has_counter_heading && printer->readings.count) {
		pm_buffer_printf(out, "CPU %8s %15s %15s %15s %15s EVENT\n", "THREAD", "VAL", "ENA",
				 "RUN", "TIME");
		printer->has_counter_heading = true;
	}
	PM_VECTOR_EACH(reading, &printer->readings) {
		if (is_json) {
			put_reading_json(reading, time_ns, out);
		} else {
			pm_buffer_printf(out,
					 "%3d %8d %15" PRIu64 " %15" PRIu64 " %15" PRIu64
					 " %15" PRIu64 " ",
					 reading->cpu, reading->tid, reading->value,
					 reading->enabled_ns, reading->running_ns, time_ns);
			pm_text_put_printable(out, reading->event->name);
		}
		pm_buffer_char(out, '\n');
	}
	printer->readings.count = 0;
}

static struct pm_error *keep_threads(struct pm_printer *printer, struct pm_cursor body)
{
	printer->threads.count = 0;
	for (uint64_t left = pm_cursor_u64(&body); left && !body.overrun; left--) {
		PM_TRY(PM_VECTOR_PUSH(&printer->threads, (int32_t)pm_cursor_u64(&body)));
		pm_cursor_skip(&body, 16); /* its name */
	}
	return NULL;
}

static struct pm_error *keep_cpu_range(void *context, int first, int last)
{
	struct pm_printer *printer = context;
	for (int cpu = first; cpu <= last; cpu++)
		PM_TRY(PM_VECTOR_PUSH(&printer->cpus, cpu));
	return NULL;
}

static struct pm_error *keep_cpus(struct pm_printer *printer, struct pm_cursor body)
{
	printer->cpus.count = 0;
	return pm_cpu_map_read(&body, keep_cpu_range, printer);
}

struct pm_error *pm_printer_counters(struct pm_printer *printer)
{
	const struct pm_record *record = printer->item->record;
	switch (record->type) {
	case PM_RECORD_THREAD_MAP:
		return keep_threads(printer, pm_record_body(record));
	case PM_RECORD_CPU_MAP:
		return keep_cpus(printer, pm_record_body(record));
	case PM_RECORD_STAT:
		return keep_reading(printer, pm_record_body(record));
	case PM_RECORD_STAT_ROUND:
		put_round(printer, pm_record_body(record));
		return NULL;
	default:
		return NULL;
	}
}
