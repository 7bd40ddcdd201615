/* Ids and string indexes are given in content order, so equal profiles are equal bytes. */
#include "format/pprof/write.h"

#include "base/gzip.h"
#include "base/text.h"
#include "format/pprof/fields.h"
#include "format/pprof/write_samples.h"
#include "format/protobuf.h"

#define LOCATIONS_PER_PIECE 4096

/** What the locations in a module show of it. */
struct mapping {
	uint64_t start_offset;
	uint64_t end_offset;
	uint32_t id; /* in the file; 0 for a module that is not written */
	bool is_used;
	bool has_functions;
	bool has_lines;
};

struct writer {
	const struct pm_stack_profile *profile;
	enum pm_pprof_style style;
	struct pm_stack_order order;
	struct pm_output *output;
	struct pm_gzip gzip;
	struct pm_buffer out;
	struct pm_buffer message;
	struct pm_buffer part;
	struct pm_buffer text;

	struct pm_interner strings;
	struct pm_error *string_error;
	struct pm_pprof_samples samples;
	PM_VECTOR(struct mapping) mappings; /* by module */
	PM_VECTOR(uint32_t) function_ids;   /* by function: its id in the file */
	uint32_t function_count;
};

static void writer_fini(struct writer *writer)
{
	pm_stack_order_fini(&writer->order);
	struct pm_buffer *buffers[] = { &writer->out, &writer->message, &writer->part,
					&writer->text };
	for (size_t i = 0; i < PM_COUNTOF(buffers); i++)
		pm_buffer_fini(buffers[i]);
	pm_interner_fini(&writer->strings);
	pm_error_free(writer->string_error);
	pm_pprof_samples_fini(&writer->samples);
	PM_VECTOR_FINI(&writer->mappings);
	PM_VECTOR_FINI(&writer->function_ids);
}

static struct pm_error *drain(struct writer *writer)
{
	return writer->style == PM_PPROF_PERF_TO_PROFILE ?
		       pm_output_drain(writer->output, &writer->out) :
		       pm_gzip_drain(&writer->gzip, &writer->out);
}

/** Decoders refuse strings that are not UTF-8. A failure is kept, and checked at the end. */
static uint32_t string_index(struct writer *writer, const char *text, const char *suffix)
{
	uint32_t index = 0;
	writer->text.size = 0;
	pm_text_put_utf8(&writer->text, text);
	pm_text_put_utf8(&writer->text, suffix);
	writer->string_error = pm_error_first(
		writer->string_error,
		pm_interner_add(&writer->strings, writer->text.data, writer->text.size, &index));
	return index;
}

static void put_string(struct writer *writer, struct pm_buffer *out, unsigned field,
		       uint32_t string)
{
	pm_protobuf_number(
		out, field,
		string_index(writer, pm_stack_profile_text(writer->profile, string), ""));
}

/** Returns the index of the type's name. */
static uint32_t put_value_type(struct writer *writer, unsigned field, const char *name,
			       const char *suffix, const char *unit)
{
	uint32_t name_index = string_index(writer, name, suffix);
	pm_protobuf_number(&writer->message, VALUE_TYPE_NAME, name_index);
	pm_protobuf_number(&writer->message, VALUE_TYPE_UNIT, string_index(writer, unit, ""));
	pm_protobuf_part(&writer->out, field, &writer->message);
	return name_index;
}

static bool is_cpu_time(const char *name, const char *unit)
{
	return pm_text_equal(unit, "nanoseconds") &&
	       (pm_text_equal(name, "cpu") || strstr(name, "cpu-clock") ||
		strstr(name, "task-clock"));
}

/** samples/count and cpu/nanoseconds are what Go and the profile stores look for. */
static uint32_t put_lone_event(struct writer *writer, const struct pm_stack_event *event,
			       const char *name, const char *unit)
{
	const char *type = is_cpu_time(name, unit) ? "cpu" : name;
	put_value_type(writer, PROFILE_PERIOD_TYPE, type, "", unit);
	pm_protobuf_number(&writer->out, PROFILE_PERIOD,
			   PM_MIN(event->period_sum / PM_MAX(event->samples, 1), INT64_MAX));
	PM_SCOPED(pm_buffer) comment = { 0 };
	pm_buffer_printf(&comment, "event: %s", name);
	writer->out.failed |= comment.failed;
	uint32_t id;
	if (!pm_interner_find(&writer->profile->comments, comment.data, comment.size, &id))
		pm_protobuf_number(&writer->out, PROFILE_COMMENT,
				   string_index(writer, pm_buffer_string(&comment), ""));
	put_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", "", "count");
	return put_value_type(writer, PROFILE_SAMPLE_TYPE, type, "", unit);
}

/** Returns the name of the event's last column. */
static uint32_t put_event(struct writer *writer, const struct pm_stack_event *event, bool is_alone)
{
	const char *name = pm_stack_profile_text(writer->profile, event->name);
	const char *unit = pm_stack_profile_text(writer->profile, event->unit);
	writer->samples.column_count += event->is_bare ? 1 : 2;
	if (event->is_bare)
		return put_value_type(writer, PROFILE_SAMPLE_TYPE, name, "", unit);
	if (writer->style == PM_PPROF_PERF_TO_PROFILE) {
		put_value_type(writer, PROFILE_SAMPLE_TYPE, name, "_sample", "count");
		return put_value_type(writer, PROFILE_SAMPLE_TYPE, name, "_event", "count");
	}
	if (is_alone)
		return put_lone_event(writer, event, name, unit);
	put_value_type(writer, PROFILE_SAMPLE_TYPE, name, "_samples", "count");
	return put_value_type(writer, PROFILE_SAMPLE_TYPE, name, "", unit);
}

static void put_given_period(struct writer *writer, const struct pm_stack_event *event)
{
	if (!event->is_bare || !event->period_name)
		return;
	put_value_type(writer, PROFILE_PERIOD_TYPE,
		       pm_stack_profile_text(writer->profile, event->period_name), "",
		       pm_stack_profile_text(writer->profile, event->period_unit));
	pm_protobuf_number(&writer->out, PROFILE_PERIOD, PM_MIN(event->period, INT64_MAX));
}

static bool writes_event(const struct writer *writer, uint32_t id, uint32_t main_event)
{
	const struct pm_stack_event *event = &writer->profile->events.items[id];
	if (writer->style == PM_PPROF_MAIN_EVENT)
		return id == main_event;
	return writer->style == PM_PPROF_PERF_TO_PROFILE || event->samples || event->period_sum ||
	       event->is_bare || id == main_event;
}

static struct pm_error *put_sample_types(struct writer *writer)
{
	const struct pm_ranking *events = &writer->order.events;
	uint32_t main_event = pm_stack_profile_main_event(writer->profile);
	size_t written = 0;
	for (uint32_t id = 0; id < events->count; id++)
		written += writes_event(writer, id, main_event);
	PM_TRY(PM_VECTOR_RESIZE(&writer->samples.columns, events->count));
	for (size_t rank = 0; rank < events->count; rank++) {
		uint32_t id = events->ids[rank];
		writer->samples.columns.items[id] = PM_PPROF_NO_COLUMN;
		if (!writes_event(writer, id, main_event))
			continue;
		writer->samples.columns.items[id] = writer->samples.column_count;
		uint32_t name = put_event(writer, &writer->profile->events.items[id], written == 1);
		if (id == main_event)
			pm_protobuf_number(&writer->out, PROFILE_DEFAULT_TYPE, name);
	}
	put_given_period(writer, &writer->profile->events.items[main_event]);
	return NULL;
}

static struct pm_error *encode_labels(struct writer *writer)
{
	for (size_t rank = 0; rank < writer->order.label_sets.count; rank++) {
		PM_TRY(PM_VECTOR_PUSH(&writer->samples.label_starts,
				      writer->samples.label_bytes.size));
		size_t count;
		const struct pm_label *labels = pm_stack_profile_labels_at(
			writer->profile, writer->order.label_sets.ids[rank], &count);
		for (const struct pm_label *label = labels; label < labels + count; label++) {
			put_string(writer, &writer->part, LABEL_KEY, label->key);
			put_string(writer, &writer->part, LABEL_TEXT, label->text);
			pm_protobuf_number(&writer->part, LABEL_NUMBER, (uint64_t)label->number);
			put_string(writer, &writer->part, LABEL_UNIT, label->unit);
			pm_protobuf_part(&writer->samples.label_bytes, SAMPLE_LABEL, &writer->part);
		}
	}
	PM_TRY(pm_buffer_check(&writer->samples.label_bytes));
	return PM_VECTOR_PUSH(&writer->samples.label_starts, writer->samples.label_bytes.size);
}

static void put_locations(const struct writer *writer, size_t piece, struct pm_buffer *out)
{
	const struct pm_stack_profile *profile = writer->profile;
	const struct pm_ranking *order = &writer->samples.locations;
	PM_SCOPED(pm_buffer) message = { 0 };
	PM_SCOPED(pm_buffer) part = { 0 };
	size_t end = PM_MIN((piece + 1) * LOCATIONS_PER_PIECE, order->count);
	for (size_t rank = piece * LOCATIONS_PER_PIECE; rank < end; rank++) {
		uint32_t id = order->ids[rank];
		const struct pm_location *location = pm_stack_profile_location_at(profile, id);
		const struct pm_module *module =
			pm_stack_profile_module_at(profile, location->module);
		pm_protobuf_number(&message, LOCATION_ID, rank + 1);
		pm_protobuf_number(&message, LOCATION_MAPPING,
				   writer->mappings.items[location->module].id);
		pm_protobuf_number(&message, LOCATION_ADDRESS,
				   module->base_vaddr + location->offset);
		size_t count;
		const struct pm_line *lines = pm_stack_profile_lines_of(profile, id, &count);
		for (const struct pm_line *line = lines; line < lines + count; line++) {
			pm_protobuf_number(&part, LINE_FUNCTION,
					   writer->function_ids.items[line->function]);
			pm_protobuf_number(&part, LINE_NUMBER, line->line);
			pm_protobuf_number(&part, LINE_COLUMN, line->column);
			pm_protobuf_part(&message, LOCATION_LINE, &part);
		}
		pm_protobuf_part(out, PROFILE_LOCATION, &message);
	}
}

/** Samples and then locations are encoded in *pieces*, which threads can make independently. */
static void put_piece(const void *context, size_t piece, struct pm_buffer *out)
{
	const struct writer *writer = context;
	if (piece < writer->samples.piece_count)
		pm_pprof_samples_put(&writer->samples, piece, out);
	else
		put_locations(writer, piece - writer->samples.piece_count, out);
}

static struct pm_error *put_samples_and_locations(struct writer *writer)
{
	size_t count =
		writer->samples.piece_count +
		(writer->samples.locations.count + LOCATIONS_PER_PIECE - 1) / LOCATIONS_PER_PIECE;
	if (writer->style != PM_PPROF_PERF_TO_PROFILE) {
		PM_TRY(pm_gzip_flush(&writer->gzip, &writer->out));
		return pm_gzip_write_pieces(&writer->gzip, count, put_piece, writer);
	}
	for (size_t piece = 0; piece < count; piece++) {
		put_piece(writer, piece, &writer->out);
		PM_TRY(drain(writer));
	}
	return NULL;
}

static struct pm_error *survey_mappings(struct writer *writer)
{
	const struct pm_stack_profile *profile = writer->profile;
	PM_TRY(PM_VECTOR_RESIZE(&writer->mappings, profile->modules.modules.count));
	for (uint32_t id = 0; id < profile->lines.count; id++) {
		const struct pm_location *location = pm_stack_profile_location_at(profile, id);
		const struct pm_module *module =
			pm_stack_profile_module_at(profile, location->module);
		struct mapping *mapping = &writer->mappings.items[location->module];
		if (!mapping->is_used) {
			bool has_range = module->end_offset > module->start_offset;
			mapping->start_offset = has_range ? module->start_offset : UINT64_MAX;
			mapping->end_offset = module->end_offset;
			mapping->is_used = true;
		}
		mapping->start_offset = PM_MIN(mapping->start_offset, location->offset);
		mapping->end_offset =
			PM_MAX(mapping->end_offset, pm_saturating_add(location->offset, 1));
		size_t count;
		const struct pm_line *lines = pm_stack_profile_lines_of(profile, id, &count);
		mapping->has_functions |= pm_stack_profile_is_named(profile, id);
		mapping->has_lines |= count > 1 || (count && lines[0].line);
	}
	return NULL;
}

static void put_mappings(struct writer *writer)
{
	uint32_t written = 0;
	for (size_t rank = 0; rank < writer->order.modules.count; rank++) {
		uint32_t id = writer->order.modules.ids[rank];
		const struct pm_module *module = pm_stack_profile_module_at(writer->profile, id);
		struct mapping *mapping = &writer->mappings.items[id];
		if (!mapping->is_used || module->kind == PM_MODULE_UNMAPPED ||
		    module->kind == PM_MODULE_MARKER)
			continue;
		struct pm_buffer *message = &writer->message;
		mapping->id = ++written;
		pm_protobuf_number(message, MAPPING_ID, written);
		pm_protobuf_number(message, MAPPING_START,
				   module->base_vaddr + mapping->start_offset);
		pm_protobuf_number(message, MAPPING_LIMIT,
				   module->base_vaddr + mapping->end_offset);
		pm_protobuf_number(message, MAPPING_FILE_OFFSET, mapping->start_offset);
		pm_protobuf_number(message, MAPPING_FILE, string_index(writer, module->path, ""));
		pm_protobuf_number(
			message, MAPPING_BUILD_ID,
			string_index(writer, pm_build_id_text(&module->build_id).hex, ""));
		/* With none of these set, pprof looks for the binary itself. */
		pm_protobuf_number(message, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
		pm_protobuf_number(message, MAPPING_HAS_FILES, mapping->has_lines);
		pm_protobuf_number(message, MAPPING_HAS_LINES, mapping->has_lines);
		pm_protobuf_number(message, MAPPING_HAS_INLINE_FRAMES, mapping->has_lines);
		pm_protobuf_part(&writer->out, PROFILE_MAPPING, message);
	}
}

static void put_function(struct writer *writer, uint32_t id)
{
	const struct pm_function *function = pm_stack_profile_function_at(writer->profile, id);
	struct pm_buffer *part = &writer->part;
	writer->function_ids.items[id] = ++writer->function_count;
	pm_protobuf_number(part, FUNCTION_ID, writer->function_count);
	put_string(writer, part, FUNCTION_NAME, function->name);
	put_string(writer, part, FUNCTION_SYSTEM_NAME, function->system_name);
	put_string(writer, part, FUNCTION_FILE, function->file);
	pm_protobuf_number(part, FUNCTION_START_LINE, function->start_line);
	pm_protobuf_part(&writer->out, PROFILE_FUNCTION, part);
}

/** In the order in which the locations first use them. */
static struct pm_error *put_functions(struct writer *writer)
{
	const struct pm_stack_profile *profile = writer->profile;
	const struct pm_ranking *locations = &writer->samples.locations;
	PM_TRY(PM_VECTOR_RESIZE(&writer->function_ids, pm_interner_count(&profile->functions)));
	for (size_t rank = 0; rank < locations->count; rank++) {
		size_t count;
		const struct pm_line *lines =
			pm_stack_profile_lines_of(profile, locations->ids[rank], &count);
		for (const struct pm_line *line = lines; line < lines + count; line++) {
			if (!writer->function_ids.items[line->function])
				put_function(writer, line->function);
		}
		PM_TRY(drain(writer));
	}
	return NULL;
}

static void put_comments_and_times(struct writer *writer)
{
	const struct pm_stack_profile *profile = writer->profile;
	PM_VECTOR_EACH(comment, &writer->order.comments)
		pm_protobuf_number(&writer->out, PROFILE_COMMENT,
				   string_index(writer, *comment, ""));
	pm_protobuf_number(&writer->out, PROFILE_TIME_NS,
			   PM_MIN(profile->start_wall_ns, INT64_MAX));
	pm_protobuf_number(&writer->out, PROFILE_DURATION_NS,
			   PM_MIN(profile->duration_ns, INT64_MAX));
}

static struct pm_error *put_strings(struct writer *writer)
{
	PM_TRY(PM_MOVE(writer->string_error));
	PM_TRY(pm_buffer_check(&writer->text));
	PM_VECTOR_EACH(string, &writer->strings.keys) {
		pm_protobuf_bytes(&writer->out, PROFILE_STRING, string->bytes, string->size);
		PM_TRY(drain(writer));
	}
	return NULL;
}

struct pm_error *pm_pprof_write(const struct pm_stack_profile *profile, enum pm_pprof_style style,
				unsigned jobs, struct pm_output *output)
{
	PM_SCOPED(writer) writer = { .profile = profile,
				     .style = style,
				     .output = output,
				     .gzip = { .output = output, .jobs = jobs } };
	writer.samples = (struct pm_pprof_samples){ .profile = profile, .order = &writer.order };
	string_index(&writer, "", "");
	PM_TRY(pm_stack_order_init(&writer.order, profile, jobs));
	PM_TRY(put_sample_types(&writer));
	PM_TRY(encode_labels(&writer));
	PM_TRY(pm_pprof_samples_prepare(&writer.samples, jobs));
	PM_TRY(survey_mappings(&writer));
	put_mappings(&writer);
	PM_TRY(put_functions(&writer));
	PM_TRY(put_samples_and_locations(&writer));
	put_comments_and_times(&writer);
	PM_TRY(put_strings(&writer));
	return style == PM_PPROF_PERF_TO_PROFILE ? pm_output_flush(output, &writer.out) :
						   pm_gzip_finish(&writer.gzip, &writer.out);
}
