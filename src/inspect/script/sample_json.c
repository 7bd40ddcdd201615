/* A sample as one JSON object. */
#include "base/text.h"
#include "inspect/branch_text.h"
#include "inspect/data_source.h"
#include "inspect/register_names.h"
#include "inspect/script/printer.h"
#include "perfdata/traced.h"

#include <stdio.h>

void pm_printer_line_start_json(struct pm_printer *printer, uint64_t fields, const char *comm,
				const struct pm_record_id *who, struct pm_json *json)
{
	const struct pm_header *header = printer->header;
	const struct pm_id_entry *guest = pm_printer_guest(printer, who);
	if (guest && (fields & PM_FIELD_MACHINE_PID))
		pm_json_number(json, "machine_pid", guest->machine_pid);
	if (guest && (fields & PM_FIELD_VCPU))
		pm_json_signed(json, "vcpu", guest->vcpu);
	if (fields & PM_FIELD_COMM)
		pm_json_string(json, "comm", comm);
	if (fields & PM_FIELD_PID)
		pm_json_signed(json, "pid", who->pid);
	if (fields & PM_FIELD_TID)
		pm_json_signed(json, "tid", who->tid);
	if (fields & PM_FIELD_CPU)
		pm_json_signed(json, "cpu", who->cpu);
	if (fields & PM_FIELD_MISC)
		pm_json_number(json, "misc", printer->item->record->misc);
	if (fields & PM_FIELD_TIME_OF_DAY)
		pm_json_number(json, "tod_ns",
			       header->wall_clock_ns + (who->time_ns - header->sample_clock_ns));
	if (fields & PM_FIELD_TIME)
		pm_json_number(json, "time_ns", who->time_ns);
}

static void put_trace_value(struct pm_printer *printer, const struct pm_trace_field *field,
			    struct pm_trace_value value, struct pm_json *json)
{
	printer->scratch.size = 0;
	switch (value.kind) {
	case PM_TRACE_MISSING:
		pm_json_string(json, field->name, NULL);
		return;
	case PM_TRACE_NUMBER:
		if (field->is_pointer)
			pm_json_address(json, field->name, value.number);
		else if (field->is_signed)
			pm_json_signed(json, field->name, (int64_t)value.number);
		else
			pm_json_number(json, field->name, value.number);
		return;
	case PM_TRACE_TEXT:
		pm_buffer_bytes(&printer->scratch, value.bytes.bytes, value.bytes.size);
		break;
	case PM_TRACE_BYTES:
		for (size_t i = 0; i < value.bytes.size; i++)
			pm_buffer_hex(&printer->scratch, value.bytes.bytes[i], 2, '0');
		break;
	}
	pm_json_string(json, field->name, pm_buffer_string(&printer->scratch));
}

static struct pm_error *put_trace(struct pm_printer *printer, struct pm_json *json)
{
	const struct pm_item *item = printer->item;
	const struct pm_trace_fields *format;
	PM_TRY(pm_tracepoints_fields(printer->tracepoints, item->event, &format));
	if (!format || item->event != item->record->event)
		return NULL;
	printer->scratch.size = 0;
	PM_TRY(pm_tracepoints_put(printer->tracepoints, item->event, item->sample->raw,
				  &printer->scratch));
	pm_json_string(json, "trace", pm_buffer_string(&printer->scratch));
	pm_json_open(json, "fields", '{');
	PM_VECTOR_EACH(field, &format->fields) {
		if (!field->is_common)
			put_trace_value(printer, field,
					pm_trace_fields_value(format, field, item->sample->raw),
					json);
	}
	pm_json_close(json, '}');
	return NULL;
}

static struct pm_error *put_memory_access(struct pm_printer *printer, uint64_t fields,
					  struct pm_json *json)
{
	const struct pm_sample *sample = printer->item->sample;
	if (fields & PM_FIELD_ADDRESS) {
		bool is_code = pm_event_lists_branches(printer->item->event);
		pm_json_key(json, "addr");
		PM_TRY(pm_printer_address(printer, fields,
					  is_code ? PM_STYLE_JSON : PM_STYLE_JSON_DATA,
					  sample->data_vaddr));
	}
	if (fields & PM_FIELD_DATA_SOURCE) {
		printer->scratch.size = 0;
		pm_data_source_put(sample->data_source, &printer->scratch);
		pm_json_number(json, "data_src", sample->data_source);
		pm_json_string(json, "data_src_text", pm_buffer_string(&printer->scratch));
	}
	struct pm_weights weights = pm_sample_weights(printer->item->record->event, sample);
	if (fields & PM_FIELD_WEIGHT)
		pm_json_number(json, "weight", weights.access);
	if (fields & PM_FIELD_INSTRUCTION_LATENCY)
		pm_json_number(json, "ins_lat", weights.instruction);
	if (fields & PM_FIELD_RETIRE_LATENCY)
		pm_json_number(json, "retire_lat", weights.stage);
	if (fields & PM_FIELD_PHYSICAL_ADDRESS)
		pm_json_address(json, "phys_addr", sample->physical_address);
	if (fields & PM_FIELD_PAGE_SIZE_OF_DATA)
		pm_json_number(json, "data_page_size", sample->data_page_size);
	if (fields & PM_FIELD_PAGE_SIZE_OF_CODE)
		pm_json_number(json, "code_page_size", sample->code_page_size);
	return NULL;
}

static struct pm_error *put_location(struct pm_printer *printer, uint64_t fields,
				     struct pm_json *json)
{
	const struct pm_item *item = printer->item;
	struct pm_frame leaf;
	PM_TRY(pm_item_leaf(item, &leaf));
	pm_json_key(json, "ip");
	PM_TRY(pm_printer_frames(printer, fields, PM_STYLE_JSON, &leaf, 1));
	if (!pm_printer_shows_chain(printer, fields))
		return NULL;
	const struct pm_stack *stack;
	PM_TRY(pm_item_printed_stack(item, &stack));
	size_t depth = PM_MIN(stack->depth, printer->script->max_stack);
	pm_json_open(json, "stack", '[');
	PM_TRY(pm_printer_frames(printer, fields, PM_STYLE_JSON_CHAIN, stack->frames, depth));
	if (depth && !printer->text.failed)
		printer->text.size--; /* the comma after the last frame */
	pm_json_close(json, ']');
	if (depth < stack->depth || stack->end != PM_STACK_COMPLETE)
		pm_json_bool(json, "truncated", true);
	return NULL;
}

static void put_registers(struct pm_printer *printer, const char *key,
			  const struct pm_registers *registers, struct pm_json *json)
{
	pm_json_open(json, key, '{');
	uint64_t value;
	for (unsigned bit = 0; bit < 64; bit++) {
		if (!pm_registers_get(registers, bit, &value))
			continue;
		/* Keys must differ: number a vector's two words, and the nameless bits. */
		struct pm_register_name name = pm_register_name(printer->header->architecture, bit);
		size_t length = strlen(name.text);
		if (pm_text_equal(name.text, "unknown") || pm_text_starts_with(name.text, "XMM"))
			snprintf(name.text + length, sizeof(name.text) - length, ".%u",
				 *name.text == 'X' ? bit % 2 : bit);
		pm_json_address(json, name.text, value);
	}
	pm_json_close(json, '}');
}

static void put_branch_flags(uint64_t flags, enum pm_architecture architecture,
			     struct pm_json *json)
{
	if (flags & (PM_BRANCH_PREDICTED | PM_BRANCH_MISPREDICTED))
		pm_json_bool(json, "mispredicted", !(flags & PM_BRANCH_PREDICTED));
	if (flags & PM_BRANCH_IN_TRANSACTION)
		pm_json_bool(json, "in_tx", true);
	if (flags & PM_BRANCH_ABORT)
		pm_json_bool(json, "abort", true);
	if (pm_branch_cycles(flags))
		pm_json_number(json, "cycles", pm_branch_cycles(flags));
	if (*pm_branch_type_name(flags, architecture))
		pm_json_string(json, "type", pm_branch_type_name(flags, architecture));
	if (*pm_branch_speculation_name(flags))
		pm_json_string(json, "speculation", pm_branch_speculation_name(flags));
}

static struct pm_error *put_branches(struct pm_printer *printer, uint64_t fields,
				     struct pm_json *json)
{
	const struct pm_sample *sample = printer->item->sample;
	fields |= fields & PM_FIELD_BRANCH_SYMBOLS ? PM_FIELD_SYMBOL | PM_FIELD_SYMBOL_OFFSET : 0;
	fields |= fields & PM_FIELD_BRANCH_OFFSETS ? PM_FIELD_OBJECT | PM_FIELD_OBJECT_OFFSET : 0;
	pm_json_open(json, "brstack", '[');
	for (size_t i = 0; i < pm_sample_branch_count(sample); i++) {
		struct pm_branch branch = pm_sample_branch(sample, i);
		pm_json_open(json, NULL, '{');
		pm_json_key(json, "from");
		PM_TRY(pm_printer_address(printer, fields, PM_STYLE_JSON, branch.from_vaddr));
		pm_json_key(json, "to");
		PM_TRY(pm_printer_address(printer, fields, PM_STYLE_JSON, branch.to_vaddr));
		put_branch_flags(branch.flags, printer->header->architecture, json);
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
	return NULL;
}

struct pm_error *pm_printer_sample_json(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_item *item = printer->item;
	const struct pm_sample *sample = item->sample;
	struct pm_json *json = &(struct pm_json){ &printer->text, PM_JSON_COMPACT };
	pm_json_open(json, NULL, '{');
	pm_json_string(json, "type", "SAMPLE");
	pm_printer_line_start_json(printer, fields, item->view->comm, &sample->who, json);
	if (fields & PM_FIELD_PERIOD)
		pm_json_number(json, "period", sample->period);
	if (fields & PM_FIELD_EVENT)
		pm_json_string(json, "event", item->event->name);
	if ((fields & PM_FIELD_BRANCH_KIND) && item->record->branch_kind) {
		printer->scratch.size = 0;
		pm_branch_kind_put(item->record->branch_kind, &printer->scratch);
		pm_json_string(json, "flags", pm_buffer_string(&printer->scratch));
	}
	if (fields & PM_FIELD_TRACE)
		PM_TRY(put_trace(printer, json));
	PM_TRY(put_memory_access(printer, fields, json));
	if ((fields & PM_FIELD_CGROUP) && *item->cgroup)
		pm_json_string(json, "cgroup", item->cgroup);
	if (fields & PM_FIELD_IP)
		PM_TRY(put_location(printer, fields, json));
	if (fields & PM_FIELD_INTERRUPT_REGISTERS)
		put_registers(printer, "iregs", &sample->interrupt_registers, json);
	if (fields & PM_FIELD_USER_REGISTERS)
		put_registers(printer, "uregs", &sample->user_registers, json);
	if (fields & PM_FIELDS_OF_BRANCHES)
		PM_TRY(put_branches(printer, fields, json));
	pm_json_close(json, '}');
	pm_buffer_char(&printer->text, '\n');
	return pm_buffer_check(&printer->scratch);
}
