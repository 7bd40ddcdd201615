#include "inspect/dump/dump.h"

#include "base/text.h"
#include "machine/machines.h"
#include "trace/listing.h"

#include <inttypes.h>

#define BYTES_PER_LINE 16

struct dump {
	const struct pm_dump_options *options;
	struct pm_reader *reader;
	const struct pm_header *header;
	struct pm_origin origin;
	struct pm_machines *machines; /* NULL when records are skipped or out of order */
	struct pm_trace_listing listing;
	struct pm_output *output;
	struct pm_buffer text;
	size_t events_reviewed;
	bool has_stack_dumps;
	bool has_register_dumps;
};

/** Parts of a record that stay out of its hex dump. */
struct hidden_bytes {
	struct pm_bytes ranges[3];
};

static void dump_fini(struct dump *dump)
{
	pm_trace_listing_fini(&dump->listing);
	pm_machines_free(dump->machines);
	pm_reader_close(dump->reader);
	pm_buffer_fini(&dump->text);
}

static bool shows_registers(const struct dump *dump)
{
	return dump->options->pipeline->stack_data != PM_STACK_DATA_IGNORE;
}

static struct pm_error *review_events(struct dump *dump)
{
	while (dump->events_reviewed < dump->header->events.count) {
		uint64_t fields =
			dump->header->events.items[dump->events_reviewed++]->attr.sample_type;
		dump->has_stack_dumps |= (fields & PM_SAMPLE_STACK_USER) != 0;
		dump->has_register_dumps |=
			(fields & (PM_SAMPLE_REGS_USER | PM_SAMPLE_REGS_INTR)) != 0;
	}
	if (dump->options->pipeline->stack_data != PM_STACK_DATA_REJECT ||
	    !(dump->has_stack_dumps || dump->has_register_dumps))
		return NULL;
	return pm_error_new(PM_EREFUSED,
			    "it holds register or stack dumps, which --reject-stack-data (or "
			    "PERFMILL_STACK_DATA) forbids; dump what `perfmill scrub` makes of it");
}

/** @sample is NULL unless the record is a sample that could be decoded. */
static struct hidden_bytes choose_hidden(const struct dump *dump, const struct pm_record *record,
					 const struct pm_sample *sample)
{
	struct hidden_bytes hidden = { 0 };
	bool hides_stacks = dump->has_stack_dumps && !dump->options->shows_stack_bytes;
	bool hides_registers = dump->has_register_dumps && !shows_registers(dump);
	bool is_opaque = record->type == PM_RECORD_COMPRESSED ||
			 record->type == PM_RECORD_COMPRESSED2 ||
			 (record->type == PM_RECORD_SAMPLE && !sample);
	if (is_opaque && (hides_stacks || hides_registers))
		hidden.ranges[0] = (struct pm_bytes){ record->bytes + PM_RECORD_HEADER_SIZE,
						      record->size - PM_RECORD_HEADER_SIZE };
	if (sample && hides_stacks)
		hidden.ranges[0] =
			(struct pm_bytes){ sample->user_stack.bytes, sample->user_stack_capacity };
	if (sample && hides_registers) {
		const struct pm_words *user = &sample->user_registers.values;
		const struct pm_words *interrupt = &sample->interrupt_registers.values;
		hidden.ranges[1] = (struct pm_bytes){ user->bytes, 8 * user->count };
		hidden.ranges[2] = (struct pm_bytes){ interrupt->bytes, 8 * interrupt->count };
	}
	return hidden;
}

/** How many bytes from @byte on are hidden. */
static size_t hidden_from(const struct hidden_bytes *hidden, const uint8_t *byte)
{
	for (size_t i = 0; i < PM_COUNTOF(hidden->ranges); i++) {
		size_t into = (uintptr_t)byte - (uintptr_t)hidden->ranges[i].bytes;
		if (into < hidden->ranges[i].size)
			return hidden->ranges[i].size - into;
	}
	return 0;
}

static void put_hex_line(const uint8_t *bytes, size_t size, const struct hidden_bytes *hidden,
			 struct pm_buffer *out)
{
	static const char digits[] = "0123456789abcdef";
	char line[4 * BYTES_PER_LINE + 2];
	char *characters = line + sizeof(line) - BYTES_PER_LINE;
	memset(line, ' ', sizeof(line));
	for (size_t i = 0; i < size; i++) {
		bool is_hidden = hidden_from(hidden, bytes + i);
		line[3 * i + 1] = (char)(is_hidden ? '-' : digits[bytes[i] >> 4]);
		line[3 * i + 2] = (char)(is_hidden ? '-' : digits[bytes[i] & 15]);
		characters[i] =
			(char)(is_hidden || bytes[i] < ' ' || bytes[i] > '~' ? '.' : bytes[i]);
	}
	pm_buffer_bytes(out, line, sizeof(line) - BYTES_PER_LINE + size);
	pm_buffer_char(out, '\n');
}

static void put_hex(const struct pm_record *record, const struct hidden_bytes *hidden,
		    struct pm_buffer *out)
{
	pm_buffer_printf(out, ". ... raw event: size %u bytes\n", record->size);
	for (size_t at = 0; at < record->size;) {
		size_t skipped =
			hidden_from(hidden, record->bytes + at) / BYTES_PER_LINE * BYTES_PER_LINE;
		pm_buffer_text(out, ".  ");
		pm_buffer_hex(out, at, 4, '0');
		pm_buffer_text(out, ": ");
		if (skipped)
			pm_buffer_printf(out, " (%zu private bytes left out)\n", skipped);
		else
			put_hex_line(record->bytes + at, PM_MIN(BYTES_PER_LINE, record->size - at),
				     hidden, out);
		at += skipped ? skipped : BYTES_PER_LINE;
	}
}

static struct pm_error *put_thread(struct dump *dump, const struct pm_record *record,
				   const struct pm_sample *sample)
{
	struct pm_view *view;
	PM_TRY(pm_machines_view(dump->machines, record, &view));
	const struct pm_mapping *mapping =
		pm_space_find(pm_view_space(view, sample->mode), sample->ip);
	const char *path = mapping ? mapping->module->path : "<not found>";
	if (mapping && mapping->module->kind == PM_MODULE_KERNEL)
		path = view->is_guest ? "[guest.kernel.kallsyms]" : "[kernel.kallsyms]";
	pm_buffer_text(&dump->text, " ... thread: ");
	pm_text_put_printable(&dump->text, view->comm);
	pm_buffer_printf(&dump->text, ":%d\n ...... dso: ", view->tid);
	pm_text_put_printable(&dump->text, path);
	pm_buffer_char(&dump->text, '\n');
	return NULL;
}

static void put_heading(struct dump *dump, const struct pm_record *record,
			const struct pm_sample *sample)
{
	struct pm_buffer *out = &dump->text;
	const struct pm_position *position = &record->position;
	pm_buffer_printf(out, "\n%#" PRIx64 "@", position->file_off);
	pm_text_put_printable(out, pm_reader_file_name(dump->reader, position->file));
	pm_buffer_printf(out, " [%#x]: event: %u\n.\n", record->size, record->type);
	if (position->is_compressed)
		pm_buffer_printf(out,
				 ". ... compressed: at 0x%" PRIx64 " of the decompressed stream\n",
				 position->inner_off);
	const struct hidden_bytes hidden = choose_hidden(dump, record, sample);
	put_hex(record, &hidden, out);
	pm_buffer_char(out, '\n');

	const struct pm_event *layout =
		record->event ? record->event : dump->header->events.items[0];
	const struct pm_record_id who = pm_record_id(record);
	if (!layout->trailer_size && record->type != PM_RECORD_SAMPLE) {
		pm_buffer_text(out, "-1 -1 ");
	} else {
		if (pm_event_samples(layout, PM_SAMPLE_CPU))
			pm_buffer_printf(out, "%d ", record->event ? who.cpu : 0);
		if (pm_event_samples(layout, PM_SAMPLE_TIME))
			pm_buffer_printf(out, "%" PRIu64 " ", who.time_ns);
	}
	pm_buffer_printf(out, "%#" PRIx64 " [%#x]: ", position->file_off, record->size);
}

static struct pm_error *put_record(struct dump *dump, const struct pm_record *record)
{
	PM_TRY(review_events(dump));
	struct pm_sample sample;
	bool is_sample = record->type == PM_RECORD_SAMPLE;
	bool is_decoded = is_sample && record->event &&
			  !(record->event->attr.sample_type & ~(uint64_t)PM_SAMPLE_KNOWN_FIELDS) &&
			  pm_sample_decode(record, &sample);
	put_heading(dump, record, is_decoded ? &sample : NULL);
	if (!is_sample) {
		pm_dump_other(record, &dump->text);
		if (record->type == PM_RECORD_AUXTRACE && dump->listing.source.request.input)
			PM_TRY(pm_trace_listing_put(&dump->listing, record, &dump->text,
						    dump->output));
		return dump->machines ? pm_machines_apply(dump->machines, record) : NULL;
	}
	pm_buffer_text(&dump->text, "PERF_RECORD_SAMPLE");
	if (!is_decoded) {
		pm_buffer_text(&dump->text, record->event ?
						    " (cut short, or with unknown fields)\n" :
						    " (of no known event)\n");
		pm_notes_count(dump->options->pipeline->notes, PM_NOTE_DAMAGE,
			       record->event != NULL, "could not decode {count} sample{s}");
		return NULL;
	}
	pm_dump_sample(dump->header, record, &sample, shows_registers(dump), &dump->text);
	return dump->machines ? put_thread(dump, record, &sample) : NULL;
}

static struct pm_error *put_all(struct dump *dump, struct pm_output *output)
{
	const struct pm_pipeline_options *pipeline = dump->options->pipeline;
	if (!dump->options->in_file_order)
		PM_TRY(pm_machines_new(dump->header, &dump->origin, pipeline->guest_code,
				       pipeline->notes, &dump->machines));
	for (;;) {
		const struct pm_record *record;
		PM_TRY(pm_reader_next(dump->reader, &record));
		if (!record)
			break;
		PM_TRY(put_record(dump, record));
		PM_TRY(pm_output_drain(output, &dump->text));
	}
	if (!pm_reader_statistics(dump->reader)->records)
		return pm_error_new(PM_EEMPTY, "it holds no records; record again");
	return NULL;
}

static bool is_in_wanted_file(const struct dump *dump, uint32_t file)
{
	const char *wanted = dump->options->part_name;
	return wanted ? pm_text_equal(pm_text_base_name(pm_reader_file_name(dump->reader, file)),
				      wanted) :
			!file;
}

/** A compressed record continues the stream of those before it, so they must be read too. */
static struct pm_error *put_by_reading(struct dump *dump, struct pm_output *output)
{
	for (bool is_found = false;;) {
		const struct pm_record *record;
		PM_TRY(pm_reader_next(dump->reader, &record));
		bool is_wanted = record && record->position.file_off == dump->options->file_off &&
				 is_in_wanted_file(dump, record->position.file);
		if (is_found && !is_wanted)
			return NULL;
		if (!record)
			return pm_error_new(PM_ECORRUPT,
					    "no record starts at %#" PRIx64
					    " there; `perfmill dump` shows where each one does",
					    dump->options->file_off);
		is_found = is_wanted;
		if (is_wanted)
			PM_TRY(put_record(dump, record));
		PM_TRY(pm_output_drain(output, &dump->text));
	}
}

static struct pm_error *put_one(struct dump *dump, struct pm_output *output)
{
	if (dump->options->part_name)
		return put_by_reading(dump, output);
	PM_SCOPED(pm_buffer) bytes = { 0 };
	struct pm_record record;
	PM_TRY(pm_reader_peek(dump->reader, dump->options->file_off, &bytes, &record));
	/* What is no known record may be the middle of one, such as a stack dump. */
	if (record.type == PM_RECORD_COMPRESSED || record.type == PM_RECORD_COMPRESSED2 ||
	    !pm_record_type_name(record.type))
		return put_by_reading(dump, output);
	return put_record(dump, &record);
}

struct pm_error *pm_dump_recording(struct pm_input *input, const struct pm_dump_options *options,
				   struct pm_output *output)
{
	PM_SCOPED(dump) dump = { .options = options, .output = output };
	struct pm_reader_options reader_options = options->pipeline->reader;
	reader_options.notes = options->pipeline->notes;
	reader_options.file_order = options->in_file_order || options->is_one_record;
	const struct pm_itrace *itrace = &options->pipeline->itrace;
	PM_TRY((itrace->is_off ? pm_reader_open : pm_reader_open_for_trace)(input, &reader_options,
									    &dump.reader));
	dump.header = pm_reader_header(dump.reader);
	dump.origin = (struct pm_origin){ dump.header->architecture, "", "", "" };
	if (!itrace->is_off && dump.header->aux_info.bytes)
		dump.listing.source.request = (struct pm_trace_request){
			input, &dump.origin, .notes = reader_options.notes, .itrace = itrace
		};
	PM_TRY(options->is_one_record ? put_one(&dump, output) : put_all(&dump, output));
	return pm_output_flush(output, &dump.text);
}
