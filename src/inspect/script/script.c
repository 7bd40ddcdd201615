#include "inspect/script/script.h"

#include "inspect/header_text.h"
#include "inspect/script/printer.h"

static uint64_t fields_of(const struct pm_script *script, const struct pm_event *event)
{
	struct pm_field_choice choice = script->fields;
	/* JSON has no columns to keep narrow, so it has more fields by default than text. */
	for (size_t i = 0; script->is_json && i < PM_FIELD_TYPE_COUNT; i++) {
		if (!choice.types[i].replaces_defaults)
			choice.types[i].added |= PM_FIELD_PID | PM_FIELD_PERIOD |
						 PM_FIELD_MACHINE_PID | PM_FIELD_VCPU;
	}
	return pm_field_choice_of(&choice, event, !script->hides_chains);
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct pm_script *script = context;
	const struct pm_header *header = recording->header;
	script->recording = recording;
	PM_TRY(pm_field_choice_check(&script->fields, header));
	uint64_t sampled = 0;
	PM_VECTOR_EACH(event, &header->events)
		sampled |= (*event)->attr.sample_type;
	PM_TRY(pm_selection_check(&script->selection, sampled & PM_SAMPLE_CPU));
	script->holds_counts = header->features[PM_FEATURE_STAT].bytes ||
			       !(sampled & (PM_SAMPLE_IP | PM_SAMPLE_TID));
	if (script->holds_counts)
		script->pipeline->jobs = 1;
	if (!script->shows_header)
		return NULL;
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_header_put_text(header, recording->origin->written_at_s, script->shows_topology,
				  &text));
	return pm_output_flush(script->pipeline->text_output, &text);
}

static void printer_fini(void *state)
{
	struct pm_printer *printer = state;
	pm_perf_namer_fini(&printer->namer);
	pm_tracepoints_free(printer->tracepoints);
	pm_buffer_fini(&printer->text);
	pm_buffer_fini(&printer->gaps);
	pm_buffer_fini(&printer->scratch);
	pm_frame_cache_fini(&printer->frame_texts);
	PM_VECTOR_FINI(&printer->fields);
	PM_VECTOR_FINI(&printer->readings);
	PM_VECTOR_FINI(&printer->cpus);
	PM_VECTOR_FINI(&printer->threads);
}

static struct pm_error *printer_init(void *context, void *state)
{
	const struct pm_script *script = context;
	struct pm_printer *printer = state;
	printer->script = script;
	printer->header = script->recording->header;
	printer->namer = pm_perf_namer(script->recording->binaries, &script->naming);
	return pm_tracepoints_new(printer->header, pm_perf_namer_kernel_function, &printer->namer,
				  &printer->tracepoints);
}

/** Called at the first line, and again when a pipe has brought more events. */
static struct pm_error *learn_events(struct pm_printer *printer)
{
	printer->fields.count = 0;
	PM_VECTOR_EACH(event, &printer->header->events) {
		PM_TRY(PM_VECTOR_PUSH(&printer->fields, fields_of(printer->script, *event)));
		printer->event_name_width =
			PM_MAX(printer->event_name_width, strlen((*event)->name));
	}
	return NULL;
}

static struct pm_error *is_selected(struct pm_printer *printer, bool *out)
{
	const struct pm_item *item = printer->item;
	const struct pm_selection *selection = &printer->script->selection;
	*out = !pm_field_choice_hides(&printer->script->fields, item->event) &&
	       pm_selection_takes_cpu(selection, item->sample->who.cpu);
	if (!*out || !pm_selection_needs_names(selection))
		return NULL;
	struct pm_frame leaf;
	struct pm_frame_name name;
	PM_TRY(pm_item_leaf(item, &leaf));
	PM_TRY(pm_perf_namer_name(&printer->namer, &leaf, PM_DETAIL_NONE, &name));
	*out = pm_selection_takes_code(selection, name.object, name.symbol);
	return NULL;
}

static struct pm_error *print_sample(void *state, const struct pm_item *item)
{
	struct pm_printer *printer = state;
	printer->item = item;
	pm_perf_namer_start(&printer->namer, item);
	bool is_wanted;
	PM_TRY(is_selected(printer, &is_wanted));
	if (!is_wanted)
		return NULL;
	if (PM_UNLIKELY(printer->fields.count != printer->header->events.count))
		PM_TRY(learn_events(printer));
	printer->printed++;
	uint64_t fields = printer->fields.items[item->event->index];
	return printer->script->is_json ? pm_printer_sample_json(printer, fields) :
					  pm_printer_sample(printer, fields);
}

static struct pm_error *print_record(void *state, const struct pm_item *item)
{
	struct pm_printer *printer = state;
	const struct pm_record *record = item->record;
	printer->item = item;
	pm_perf_namer_start(&printer->namer, item);
	if (record->type == PM_RECORD_AUXTRACE_ERROR)
		pm_printer_trace_error(printer);
	size_t size_before = printer->text.size;
	if (record->type < PM_RECORD_TYPE_COUNT && printer->script->shown_records[record->type])
		PM_TRY(pm_printer_record(
			printer, record->event ? fields_of(printer->script, record->event) : 0));
	else if (printer->script->holds_counts)
		PM_TRY(pm_printer_counters(printer));
	printer->printed += printer->text.size > size_before;
	return NULL;
}

static struct pm_error *merge(void *context, void *state)
{
	struct pm_script *script = context;
	const struct pm_printer *printer = state;
	script->printed += printer->printed;
	pm_notes_count(
		script->recording->notes, PM_NOTE_WARNING, printer->cut_chains,
		"cut {count} long call chain{s} where perf does; --max-stack 8192 prints all");
	return pm_buffer_check(&printer->scratch);
}

struct pm_consumer pm_script_consumer(struct pm_script *script)
{
	return (struct pm_consumer){
		.context = script,
		.start = start,
		.takes_named_waits = true,
		.trace_uses = PM_TRACE_FOR_LISTING,
		.state_size = sizeof(struct pm_printer),
		.state_init = printer_init,
		.sample = print_sample,
		.record = print_record,
		.ordered_batch = pm_printer_flush,
		.state_merge = merge,
		.state_fini = printer_fini,
	};
}
