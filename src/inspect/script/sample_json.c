/* A sample as one JSON object. Addresses are strings, since readers round numbers above 2^53. */
#include "base/text.h"
#include "inspect/branch_text.h"
#include "inspect/data_source.h"
#include "inspect/register_names.h"
#include "inspect/script/printer.h"

static void put_key(const char *key, struct pm_buffer *out)
{
	pm_buffer_text(out, ",\"");
	pm_buffer_text(out, key);
	pm_buffer_text(out, "\":");
}

static void put_number(const char *key, uint64_t value, struct pm_buffer *out)
{
	put_key(key, out);
	pm_buffer_decimal(out, value, 0, ' ');
}

static void put_string(const char *key, const char *text, struct pm_buffer *out)
{
	put_key(key, out);
	pm_text_put_json(out, text);
}

/** Ends a list whose items each have a comma behind them. */
static void close_list(char bracket, struct pm_buffer *out)
{
	if (out->size && out->data[out->size - 1] == ',')
		out->size--;
	pm_buffer_char(out, bracket);
}

void pm_printer_line_start_json(struct pm_printer *printer, uint64_t fields, const char *comm,
				const struct pm_record_id *who)
{
	struct pm_buffer *out = printer->item->text;
	const struct pm_header *header = printer->header;
	const struct pm_id_entry *guest = pm_printer_guest(printer, who);
	if (guest && (fields & PM_FIELD_MACHINE_PID))
		put_number("machine_pid", guest->machine_pid, out);
	if (guest && (fields & PM_FIELD_VCPU))
		pm_buffer_printf(out, ",\"vcpu\":%d", guest->vcpu);
	if (fields & PM_FIELD_COMM)
		put_string("comm", comm, out);
	if (fields & PM_FIELD_PID)
		pm_buffer_printf(out, ",\"pid\":%d", who->pid);
	if (fields & PM_FIELD_TID)
		pm_buffer_printf(out, ",\"tid\":%d", who->tid);
	if (fields & PM_FIELD_CPU)
		pm_buffer_printf(out, ",\"cpu\":%d", who->cpu);
	if (fields & PM_FIELD_MISC)
		put_number("misc", printer->item->record->misc, out);
	if (fields & PM_FIELD_TIME_OF_DAY)
		put_number("tod_ns",
			   header->wall_clock_ns + (who->time_ns - header->sample_clock_ns), out);
	if (fields & PM_FIELD_TIME)
		put_number("time_ns", who->time_ns, out);
}

static void put_trace_value(struct pm_printer *printer, const struct pm_trace_field *field,
			    struct pm_trace_value value, struct pm_buffer *out)
{
	switch (value.kind) {
	case PM_TRACE_MISSING:
		pm_buffer_text(out, "null");
		break;
	case PM_TRACE_NUMBER:
		pm_buffer_printf(out,
				 field->is_pointer ? "\"0x%llx\"" :
				 field->is_signed  ? "%lld" :
						     "%llu",
				 (unsigned long long)value.number);
		break;
	case PM_TRACE_TEXT:
		printer->scratch.size = 0;
		pm_buffer_bytes(&printer->scratch, value.bytes.bytes, value.bytes.size);
		pm_text_put_json(out, pm_buffer_string(&printer->scratch));
		break;
	case PM_TRACE_BYTES:
		pm_buffer_char(out, '"');
		for (size_t i = 0; i < value.bytes.size; i++)
			pm_buffer_hex(out, value.bytes.bytes[i], 2, '0');
		pm_buffer_char(out, '"');
		break;
	}
}

static struct pm_error *put_trace(struct pm_printer *printer)
{
	const struct pm_item *item = printer->item;
	const struct pm_trace_fields *format;
	PM_TRY(pm_tracepoints_fields(printer->tracepoints, item->event, &format));
	if (!format || item->event != item->record->event)
		return NULL;
	printer->scratch.size = 0;
	PM_TRY(pm_tracepoints_put(printer->tracepoints, item->event, item->sample->raw,
				  &printer->scratch));
	put_string("trace", pm_buffer_string(&printer->scratch), item->text);
	pm_buffer_text(item->text, ",\"fields\":{");
	PM_VECTOR_EACH(field, &format->fields) {
		if (field->is_common)
			continue;
		pm_buffer_printf(item->text, "\"%s\":", field->name);
		put_trace_value(printer, field,
				pm_trace_fields_value(format, field, item->sample->raw),
				item->text);
		pm_buffer_char(item->text, ',');
	}
	close_list('}', item->text);
	return NULL;
}

static struct pm_error *put_memory_access(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_sample *sample = printer->item->sample;
	struct pm_buffer *out = printer->item->text;
	if (fields & PM_FIELD_ADDRESS) {
		put_key("addr", out);
		PM_TRY(pm_printer_address(printer, fields, PM_STYLE_JSON_DATA, sample->data_vaddr));
	}
	if (fields & PM_FIELD_DATA_SOURCE) {
		printer->scratch.size = 0;
		pm_data_source_put(sample->data_source, &printer->scratch);
		put_number("data_src", sample->data_source, out);
		put_string("data_src_text", pm_buffer_string(&printer->scratch), out);
	}
	struct pm_weights weights = pm_sample_weights(printer->item->record->event, sample);
	if (fields & PM_FIELD_WEIGHT)
		put_number("weight", weights.access, out);
	if (fields & PM_FIELD_INSTRUCTION_LATENCY)
		put_number("ins_lat", weights.instruction, out);
	if (fields & PM_FIELD_RETIRE_LATENCY)
		put_number("retire_lat", weights.stage, out);
	if (fields & PM_FIELD_PHYSICAL_ADDRESS)
		pm_buffer_printf(out, ",\"phys_addr\":\"0x%llx\"",
				 (unsigned long long)sample->physical_address);
	if (fields & PM_FIELD_PAGE_SIZE_OF_DATA)
		put_number("data_page_size", sample->data_page_size, out);
	if (fields & PM_FIELD_PAGE_SIZE_OF_CODE)
		put_number("code_page_size", sample->code_page_size, out);
	return NULL;
}

static struct pm_error *put_location(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_item *item = printer->item;
	struct pm_frame leaf;
	PM_TRY(pm_item_leaf(item, &leaf));
	put_key("ip", item->text);
	PM_TRY(pm_printer_frames(printer, fields, PM_STYLE_JSON, &leaf, 1));
	if (!pm_printer_shows_chain(printer, fields))
		return NULL;
	const struct pm_stack *stack;
	PM_TRY(pm_item_printed_stack(item, &stack));
	size_t depth = PM_MIN(stack->depth, printer->script->max_stack);
	pm_buffer_text(item->text, ",\"stack\":[");
	PM_TRY(pm_printer_frames(printer, fields, PM_STYLE_JSON_CHAIN, stack->frames, depth));
	close_list(']', item->text);
	if (depth < stack->depth || stack->end != PM_STACK_COMPLETE)
		pm_buffer_text(item->text, ",\"truncated\":true");
	return NULL;
}

static void put_registers(const struct pm_printer *printer, const char *key,
			  const struct pm_registers *registers)
{
	struct pm_buffer *out = printer->item->text;
	put_key(key, out);
	pm_buffer_char(out, '{');
	uint64_t value;
	for (unsigned bit = 0; bit < 64; bit++) {
		if (!pm_registers_get(registers, bit, &value))
			continue;
		/* Keys must differ, but a vector's two words share a name and some bits have none.
		 */
		struct pm_register_name name = pm_register_name(printer->header->architecture, bit);
		if (pm_text_equal(name.text, "unknown") || pm_text_starts_with(name.text, "XMM"))
			pm_buffer_printf(out, "\"%s.%u\"", name.text,
					 *name.text == 'X' ? bit % 2 : bit);
		else
			pm_text_put_json(out, name.text);
		pm_buffer_printf(out, ":\"0x%llx\",", (unsigned long long)value);
	}
	close_list('}', out);
}

static void put_branch_flags(uint64_t flags, enum pm_architecture architecture,
			     struct pm_buffer *out)
{
	if (flags & (PM_BRANCH_PREDICTED | PM_BRANCH_MISPREDICTED))
		pm_buffer_printf(out, ",\"mispredicted\":%s",
				 flags & PM_BRANCH_PREDICTED ? "false" : "true");
	pm_buffer_text(out, flags & PM_BRANCH_IN_TRANSACTION ? ",\"in_tx\":true" : "");
	pm_buffer_text(out, flags & PM_BRANCH_ABORT ? ",\"abort\":true" : "");
	if (pm_branch_cycles(flags))
		put_number("cycles", pm_branch_cycles(flags), out);
	if (*pm_branch_type_name(flags, architecture))
		put_string("type", pm_branch_type_name(flags, architecture), out);
	if (*pm_branch_speculation_name(flags))
		put_string("speculation", pm_branch_speculation_name(flags), out);
}

static struct pm_error *put_branches(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_sample *sample = printer->item->sample;
	struct pm_buffer *out = printer->item->text;
	fields |= fields & PM_FIELD_BRANCH_SYMBOLS ? PM_FIELD_SYMBOL | PM_FIELD_SYMBOL_OFFSET : 0;
	fields |= fields & PM_FIELD_BRANCH_OFFSETS ? PM_FIELD_OBJECT | PM_FIELD_OBJECT_OFFSET : 0;
	pm_buffer_text(out, ",\"brstack\":[");
	for (size_t i = 0; i < pm_sample_branch_count(sample); i++) {
		struct pm_branch branch = pm_sample_branch(sample, i);
		pm_buffer_text(out, "{\"from\":");
		PM_TRY(pm_printer_address(printer, fields, PM_STYLE_JSON, branch.from_vaddr));
		put_key("to", out);
		PM_TRY(pm_printer_address(printer, fields, PM_STYLE_JSON, branch.to_vaddr));
		put_branch_flags(branch.flags, printer->header->architecture, out);
		pm_buffer_text(out, "},");
	}
	close_list(']', out);
	return NULL;
}

struct pm_error *pm_printer_sample_json(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_item *item = printer->item;
	const struct pm_sample *sample = item->sample;
	struct pm_buffer *out = item->text;
	pm_buffer_text(out, "{\"type\":\"SAMPLE\"");
	pm_printer_line_start_json(printer, fields, item->view->comm, &sample->who);
	if (fields & PM_FIELD_PERIOD)
		put_number("period", sample->period, out);
	if (fields & PM_FIELD_EVENT)
		put_string("event", item->event->name, out);
	if (fields & PM_FIELD_TRACE)
		PM_TRY(put_trace(printer));
	PM_TRY(put_memory_access(printer, fields));
	if ((fields & PM_FIELD_CGROUP) && *item->cgroup)
		put_string("cgroup", item->cgroup, out);
	if (fields & PM_FIELD_IP)
		PM_TRY(put_location(printer, fields));
	if (fields & PM_FIELD_INTERRUPT_REGISTERS)
		put_registers(printer, "iregs", &sample->interrupt_registers);
	if (fields & PM_FIELD_USER_REGISTERS)
		put_registers(printer, "uregs", &sample->user_registers);
	if (fields & PM_FIELDS_OF_BRANCHES)
		PM_TRY(put_branches(printer, fields));
	pm_buffer_text(out, "}\n");
	return NULL;
}
