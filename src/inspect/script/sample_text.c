/* A sample as perf 6.12 prints it. Other programs parse this text, so every blank counts. */
#include "base/text.h"
#include "inspect/branch_text.h"
#include "inspect/data_source.h"
#include "inspect/register_names.h"
#include "inspect/script/printer.h"
#include "perfdata/traced.h"

#include <time.h>

#define COMM_WIDTH 16
#define USUAL_MAX_STACK 127
#define MISC_WIDTH 6
#define BRANCH_KIND_WIDTH 21
#define NS_PER_MICROSECOND 1000

enum fault_event { PAGE_FAULTS = 2, MINOR_FAULTS = 5, MAJOR_FAULTS = 6 };

static void put_right_aligned(const char *text, size_t width, struct pm_buffer *out)
{
	size_t length = strlen(text);
	if (length < width)
		pm_buffer_fill(out, ' ', width - length);
	pm_text_put_printable(out, text);
}

static void put_id(int32_t id, struct pm_buffer *out)
{
	if (PM_LIKELY(id >= 0))
		pm_buffer_decimal(out, (uint64_t)id, 7, ' ');
	else
		pm_buffer_printf(out, "%7d", id);
	pm_buffer_char(out, ' ');
}

static void put_misc(const struct pm_record *record, struct pm_buffer *out)
{
	static const char *const modes[] = { "", "K", "U", "H", "G", "g", "", "" };
	size_t start = out->size;
	pm_buffer_text(out, modes[pm_record_mode(record)]);
	bool is_switch =
		record->type == PM_RECORD_SWITCH || record->type == PM_RECORD_SWITCH_CPU_WIDE;
	if ((record->type == PM_RECORD_MMAP || record->type == PM_RECORD_MMAP2) &&
	    (record->misc & PM_MISC_MMAP_DATA))
		pm_buffer_char(out, 'M');
	else if (record->type == PM_RECORD_COMM && (record->misc & PM_MISC_COMM_EXEC))
		pm_buffer_char(out, 'E');
	else if (is_switch && (record->misc & PM_MISC_SWITCH_OUT))
		pm_buffer_text(out, record->misc & PM_MISC_SWITCH_PREEMPTED ? "Sp" : "S");
	pm_buffer_fill(out, ' ', MISC_WIDTH - (out->size - start));
}

static void put_fraction(const struct pm_script *script, uint64_t time_ns, struct pm_buffer *out)
{
	uint64_t fraction_ns = time_ns % PM_NS_PER_SECOND;
	pm_buffer_char(out, '.');
	if (script->shows_nanoseconds)
		pm_buffer_decimal(out, fraction_ns, 9, '0');
	else
		pm_buffer_decimal(out, fraction_ns / NS_PER_MICROSECOND, 6, '0');
}

static void put_time_of_day(const struct pm_printer *printer, uint64_t time_ns,
			    struct pm_buffer *out)
{
	uint64_t wall_ns =
		printer->header->wall_clock_ns + (time_ns - printer->header->sample_clock_ns);
	time_t seconds = (time_t)(wall_ns / PM_NS_PER_SECOND);
	struct tm parts;
	char text[64];
	if (localtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%F %T", &parts))
		pm_buffer_text(out, text);
	put_fraction(printer->script, wall_ns, out);
	pm_buffer_char(out, ' ');
}

static void put_time(const struct pm_script *script, uint64_t time_ns, struct pm_buffer *out)
{
	pm_buffer_decimal(out, time_ns / PM_NS_PER_SECOND, 5, ' ');
	put_fraction(script, time_ns, out);
	pm_buffer_text(out, ": ");
}

static void leave_gap(struct pm_printer *printer, struct pm_text_gap gap)
{
	gap.offset = printer->text.size;
	pm_buffer_bytes(&printer->gaps, &gap, sizeof(gap));
}

static void fill_gap(struct pm_script *script, const struct pm_text_gap *gap, struct pm_buffer *out)
{
	if (gap->kind == PM_GAP_DATA_SOURCE_PADDING) {
		script->data_source_width = PM_MAX(script->data_source_width, (size_t)gap->value);
		pm_buffer_fill(out, ' ', script->data_source_width - (size_t)gap->value);
		return;
	}
	uint64_t base_ns = script->base_time_ns ? script->base_time_ns : gap->value;
	script->base_time_ns = script->time_style == PM_TIME_SINCE_FIRST ? base_ns : gap->value;
	put_time(script, gap->value - PM_MIN(base_ns, gap->value), out);
}

struct pm_error *pm_printer_flush(void *context, void *state)
{
	struct pm_script *script = context;
	struct pm_printer *printer = state;
	struct pm_output *output = script->pipeline->text_output;
	struct pm_buffer *text = &printer->text;
	PM_TRY(pm_buffer_check(&printer->gaps));
	if (!printer->gaps.size || text->failed)
		return pm_output_flush(output, text);
	const struct pm_text_gap *gaps = (const void *)printer->gaps.data;
	struct pm_buffer *filled = &printer->scratch;
	size_t done = filled->size = 0;
	for (size_t i = 0; i < printer->gaps.size / sizeof(*gaps); done = gaps[i++].offset) {
		pm_buffer_bytes(filled, text->data + done, gaps[i].offset - done);
		fill_gap(script, &gaps[i], filled);
		PM_TRY(pm_output_drain(output, filled));
	}
	pm_buffer_bytes(filled, text->data + done, text->size - done);
	text->size = printer->gaps.size = 0;
	return pm_output_flush(output, filled);
}

void pm_printer_line_start(struct pm_printer *printer, uint64_t fields, const char *comm,
			   const struct pm_record_id *who)
{
	struct pm_buffer *out = &printer->text;
	const struct pm_id_entry *guest = fields & (PM_FIELD_MACHINE_PID | PM_FIELD_VCPU) ?
						  pm_printer_guest(printer, who) :
						  NULL;
	if (guest && (fields & PM_FIELD_MACHINE_PID))
		pm_buffer_printf(out, "VM:%5u ", guest->machine_pid);
	if (guest && (fields & PM_FIELD_VCPU))
		pm_buffer_printf(out, "VCPU:%03d ", guest->vcpu);
	if (fields & PM_FIELD_COMM) {
		put_right_aligned(comm, pm_printer_shows_chain(printer, fields) ? 0 : COMM_WIDTH,
				  out);
		pm_buffer_char(out, ' ');
	}
	if ((fields & PM_FIELD_PID) && (fields & PM_FIELD_TID))
		pm_buffer_printf(out, "%7d/%-7d ", who->pid, who->tid);
	else if (fields & (PM_FIELD_PID | PM_FIELD_TID))
		put_id(fields & PM_FIELD_PID ? who->pid : who->tid, out);
	if (fields & PM_FIELD_CPU)
		pm_buffer_printf(out, "[%03d] ", who->cpu);
	if (fields & PM_FIELD_MISC)
		put_misc(printer->item->record, out);
	if (fields & PM_FIELD_TIME_OF_DAY)
		put_time_of_day(printer, who->time_ns, out);
	if ((fields & PM_FIELD_TIME) && printer->script->time_style == PM_TIME_ABSOLUTE)
		put_time(printer->script, who->time_ns, out);
	else if (fields & PM_FIELD_TIME)
		leave_gap(printer, (struct pm_text_gap){ .kind = PM_GAP_RELATIVE_TIME,
							 .value = who->time_ns });
}

/** perf names the data address of a page fault only. */
static bool is_page_fault(const struct pm_attr *attr)
{
	return attr->type == PM_EVENT_SOFTWARE &&
	       (attr->config == PAGE_FAULTS || attr->config == MINOR_FAULTS ||
		attr->config == MAJOR_FAULTS);
}

static struct pm_error *put_memory_access(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_item *item = printer->item;
	const struct pm_sample *sample = item->sample;
	struct pm_buffer *out = &printer->text;
	if (fields & PM_FIELD_ADDRESS) {
		pm_buffer_hex(out, sample->data_vaddr, 16, ' ');
		if (is_page_fault(&item->event->attr))
			PM_TRY(pm_printer_address(printer, fields, PM_STYLE_DATA,
						  sample->data_vaddr));
	}
	if (fields & PM_FIELD_DATA_SOURCE) {
		size_t start = out->size;
		pm_buffer_hex(out, sample->data_source, 16, ' ');
		pm_buffer_char(out, ' ');
		pm_data_source_put(sample->data_source, out);
		leave_gap(printer, (struct pm_text_gap){ .kind = PM_GAP_DATA_SOURCE_PADDING,
							 .value = out->size - start });
	}
	struct pm_weights weights = pm_sample_weights(item->record->event, sample);
	if (fields & PM_FIELD_WEIGHT)
		pm_buffer_decimal(out, weights.access, 16, ' ');
	if (fields & PM_FIELD_INSTRUCTION_LATENCY)
		pm_buffer_decimal(out, weights.instruction, 16, ' ');
	if (fields & PM_FIELD_RETIRE_LATENCY)
		pm_buffer_decimal(out, weights.stage, 16, ' ');
	return NULL;
}

/** Unless told otherwise, perf stops a recorded chain where today's kernels do. */
static size_t shown_depth(struct pm_printer *printer, const struct pm_stack *stack)
{
	if (printer->script->max_stack != SIZE_MAX)
		return PM_MIN(stack->depth, printer->script->max_stack);
	size_t limit = PM_MAX(USUAL_MAX_STACK, printer->item->record->event->attr.max_stack);
	if (stack->depth <= limit || stack->frames[limit].is_unwound ||
	    printer->item->sample->callchain.count <= limit)
		return stack->depth;
	printer->cut_chains++;
	return limit;
}

static struct pm_error *put_location(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_item *item = printer->item;
	if (!pm_printer_shows_chain(printer, fields)) {
		struct pm_frame leaf;
		PM_TRY(pm_item_leaf(item, &leaf));
		pm_buffer_char(&printer->text, ' ');
		return pm_printer_frames(printer, fields, PM_STYLE_LEAF, &leaf, 1);
	}
	const struct pm_stack *stack;
	PM_TRY(pm_item_printed_stack(item, &stack));
	pm_buffer_char(&printer->text, '\n');
	size_t depth = shown_depth(printer, stack);
	PM_TRY(pm_printer_frames(printer, fields, PM_STYLE_CHAIN, stack->frames, depth));
	if (!stack->is_chain_cut || depth < stack->depth || depth == printer->script->max_stack)
		return NULL;
	const struct pm_frame cut = pm_cut_frame();
	return pm_printer_frames(printer, fields, PM_STYLE_CHAIN, &cut, 1);
}

static void put_registers(struct pm_printer *printer, const struct pm_registers *registers)
{
	struct pm_buffer *out = &printer->text;
	if (registers->abi == PM_ABI_NONE)
		return;
	pm_buffer_printf(out, " ABI:%u ", registers->abi);
	uint64_t value;
	for (unsigned bit = 0; bit < 64; bit++) {
		if (pm_registers_get(registers, bit, &value))
			pm_buffer_printf(out, "%5s:0x%llx ",
					 pm_register_name(printer->header->architecture, bit).text,
					 (unsigned long long)value);
	}
}

static void put_branch_flags(uint64_t flags, enum pm_architecture architecture,
			     struct pm_buffer *out)
{
	char letters[] = "/-N/-/-/";
	if (flags & (PM_BRANCH_PREDICTED | PM_BRANCH_MISPREDICTED))
		letters[1] = flags & PM_BRANCH_PREDICTED ? 'P' : 'M';
	if (flags & PM_BRANCH_IN_TRANSACTION)
		letters[4] = 'X';
	if (flags & PM_BRANCH_ABORT)
		letters[6] = 'A';
	pm_buffer_bytes(out, letters, flags & PM_BRANCH_NOT_TAKEN ? 3 : 2);
	pm_buffer_text(out, letters + 3);
	pm_buffer_decimal(out, pm_branch_cycles(flags), 0, ' ');
	pm_buffer_char(out, '/');
	pm_buffer_text(out, pm_branch_type_name(flags, architecture));
	pm_buffer_char(out, '/');
	const char *speculation = pm_branch_speculation_name(flags);
	pm_buffer_text(out, *speculation ? speculation : "-");
	pm_buffer_char(out, ' ');
}

static struct pm_error *put_branches(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_sample *sample = printer->item->sample;
	struct pm_buffer *out = &printer->text;
	enum pm_frame_style style = fields & PM_FIELD_BRANCHES	     ? PM_STYLE_BRANCH :
				    fields & PM_FIELD_BRANCH_SYMBOLS ? PM_STYLE_BRANCH_SYMBOL :
								       PM_STYLE_BRANCH_OFFSET;
	for (size_t i = 0; i < pm_sample_branch_count(sample); i++) {
		struct pm_branch branch = pm_sample_branch(sample, i);
		if (style != PM_STYLE_BRANCH_SYMBOL)
			pm_buffer_char(out, ' ');
		PM_TRY(pm_printer_address(printer, fields, style, branch.from_vaddr));
		pm_buffer_char(out, '/');
		PM_TRY(pm_printer_address(printer, fields, style, branch.to_vaddr));
		put_branch_flags(branch.flags, printer->header->architecture, out);
	}
	return NULL;
}

static void put_pages(const struct pm_sample *sample, uint64_t fields, struct pm_buffer *out)
{
	if (fields & PM_FIELD_PHYSICAL_ADDRESS)
		pm_buffer_hex(out, sample->physical_address, 16, ' ');
	if (fields & PM_FIELD_PAGE_SIZE_OF_DATA) {
		pm_buffer_char(out, ' ');
		pm_page_size_put(sample->data_page_size, out);
	}
	if (fields & PM_FIELD_PAGE_SIZE_OF_CODE) {
		pm_buffer_char(out, ' ');
		pm_page_size_put(sample->code_page_size, out);
	}
}

static void put_branch_kind(unsigned kind, struct pm_buffer *out)
{
	pm_buffer_text(out, "  ");
	size_t start = out->size;
	pm_branch_kind_put(kind, out);
	pm_buffer_fill(out, ' ',
		       BRANCH_KIND_WIDTH + 1 - PM_MIN(out->size - start, BRANCH_KIND_WIDTH));
}

static struct pm_error *put_taken_branch(struct pm_printer *printer, uint64_t fields)
{
	if (fields & PM_FIELD_IP)
		PM_TRY(put_location(printer, fields));
	if (fields & PM_FIELD_ADDRESS) {
		pm_buffer_text(&printer->text, " => ");
		PM_TRY(pm_printer_address(printer, fields & ~(uint64_t)PM_FIELD_SOURCE_LINE,
					  PM_STYLE_LEAF, printer->item->sample->data_vaddr));
	}
	pm_buffer_char(&printer->text, '\n');
	return NULL;
}

struct pm_error *pm_printer_sample(struct pm_printer *printer, uint64_t fields)
{
	const struct pm_item *item = printer->item;
	const struct pm_sample *sample = item->sample;
	struct pm_buffer *out = &printer->text;
	pm_printer_line_start(printer, fields, item->view->comm, &sample->who);
	if (fields & PM_FIELD_PERIOD) {
		pm_buffer_decimal(out, sample->period, 10, ' ');
		pm_buffer_char(out, ' ');
	}
	if (fields & PM_FIELD_EVENT) {
		put_right_aligned(item->event->name, printer->event_name_width, out);
		pm_buffer_text(out, ": ");
	}
	if (fields & PM_FIELD_BRANCH_KIND)
		put_branch_kind(item->record->branch_kind, out);
	if (PM_UNLIKELY(pm_event_lists_branches(item->event)))
		return put_taken_branch(printer, fields);
	/* The raw data of a group's sample is its leader's. */
	if ((fields & PM_FIELD_TRACE) && item->event == item->record->event)
		PM_TRY(pm_tracepoints_put(printer->tracepoints, item->event, sample->raw, out));
	PM_TRY(put_memory_access(printer, fields));
	if (fields & PM_FIELD_CGROUP) {
		pm_buffer_char(out, ' ');
		pm_text_put_printable(out, *item->cgroup ? item->cgroup : "unknown");
	}
	if (fields & PM_FIELD_IP)
		PM_TRY(put_location(printer, fields));
	if (fields & PM_FIELD_INTERRUPT_REGISTERS)
		put_registers(printer, &sample->interrupt_registers);
	if (fields & PM_FIELD_USER_REGISTERS)
		put_registers(printer, &sample->user_registers);
	if (fields & PM_FIELDS_OF_BRANCHES)
		PM_TRY(put_branches(printer, fields));
	put_pages(sample, fields, out);
	pm_buffer_char(out, '\n');
	return NULL;
}
