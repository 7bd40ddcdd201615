/*
 * Each table of the dictionary is an interner of encoded messages, whose entry 0 is the empty one
 * that the format asks for. Entries are added as the ordered stacks first use them.
 */
#include "format/otlp.h"

#include "base/text.h"
#include "format/protobuf.h"
#include "profile/stack_order.h"

/* By their field in the dictionary. */
enum table { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, TABLES };

enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPES };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILES };
enum { SCOPE_NAME = 1 };
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLES,
	PROFILE_TIME,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES, SAMPLE_VALUES = 4 };
enum { STACK_LOCATIONS = 1 };
enum { LOCATION_MAPPING = 1, LOCATION_ADDRESS, LOCATION_LINES, LOCATION_ATTRIBUTES };
enum { LINE_FUNCTION = 1, LINE_NUMBER, LINE_COLUMN };
enum { FUNCTION_NAME = 1, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };
enum { MAPPING_START = 1, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_ATTRIBUTES };
enum { LINK_TRACE_ID = 1, LINK_SPAN_ID };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE, ATTRIBUTE_UNIT };
enum { ANY_STRING = 1, ANY_INT = 3 };

struct extent {
	uint64_t start_offset;
	uint64_t end_offset;
};

struct writer {
	const struct pm_stack_profile *profile;
	struct pm_stack_order order;
	struct pm_interner tables[TABLES];
	PM_VECTOR(struct extent) extents; /* by module */
	PM_VECTOR(uint32_t) location_ids; /* in the table, plus one */
	struct pm_error *error;		  /* the first, which is checked at the end */
};

static void writer_fini(struct writer *writer)
{
	pm_stack_order_fini(&writer->order);
	for (size_t table = 0; table < TABLES; table++)
		pm_interner_fini(&writer->tables[table]);
	PM_VECTOR_FINI(&writer->extents);
	PM_VECTOR_FINI(&writer->location_ids);
	pm_error_free(writer->error);
}

static uint32_t enter(struct writer *writer, enum table table, struct pm_buffer *message)
{
	uint32_t index = 0;
	const char *bytes = pm_buffer_string(message);
	if (!writer->error)
		writer->error = message->failed ? pm_error_nomem() :
						  pm_interner_add(&writer->tables[table], bytes,
								  message->size, &index);
	return index;
}

static uint32_t enter_string(struct writer *writer, const char *text)
{
	PM_SCOPED(pm_buffer) valid = { 0 };
	pm_text_put_utf8(&valid, text);
	return enter(writer, STRINGS, &valid);
}

static void put_string(struct writer *writer, struct pm_buffer *out, unsigned field,
		       uint32_t string)
{
	pm_protobuf_number(out, field,
			   enter_string(writer, pm_stack_profile_text(writer->profile, string)));
}

/** An AnyValue of @text, or if that is NULL of @number. It holds even a zero. */
static void put_value(struct pm_buffer *out, const char *text, int64_t number)
{
	PM_SCOPED(pm_buffer) value = { 0 };
	PM_SCOPED(pm_buffer) valid = { 0 };
	if (text) {
		pm_text_put_utf8(&valid, text);
		pm_protobuf_part(&value, ANY_STRING, &valid);
	} else {
		pm_buffer_uleb(&value, ANY_INT << 3 | PM_WIRE_VARINT);
		pm_buffer_uleb(&value, (uint64_t)number);
	}
	pm_protobuf_part(out, ATTRIBUTE_VALUE, &value);
}

static uint32_t enter_attribute(struct writer *writer, const char *key, const char *text)
{
	PM_SCOPED(pm_buffer) message = { 0 };
	pm_protobuf_number(&message, ATTRIBUTE_KEY, enter_string(writer, key));
	put_value(&message, text, 0);
	return enter(writer, ATTRIBUTES, &message);
}

static uint32_t enter_label(struct writer *writer, const struct pm_label *label)
{
	static const char *const conventions[][2] = { { "comm", "thread.name" },
						      { "tid", "thread.id" },
						      { "pid", "process.pid" },
						      { "cpu", "cpu.logical_number" } };
	const char *key = pm_stack_profile_text(writer->profile, label->key);
	for (size_t i = 0; i < PM_COUNTOF(conventions); i++)
		key = pm_text_equal(key, conventions[i][0]) ? conventions[i][1] : key;
	PM_SCOPED(pm_buffer) message = { 0 };
	pm_protobuf_number(&message, ATTRIBUTE_KEY, enter_string(writer, key));
	put_value(&message,
		  label->is_number ? NULL : pm_stack_profile_text(writer->profile, label->text),
		  label->number);
	put_string(writer, &message, ATTRIBUTE_UNIT, label->unit);
	return enter(writer, ATTRIBUTES, &message);
}

static uint32_t enter_mapping(struct writer *writer, uint32_t id)
{
	const struct pm_module *module = pm_stack_profile_module_at(writer->profile, id);
	const struct extent *extent = &writer->extents.items[id];
	PM_SCOPED(pm_buffer) message = { 0 };
	pm_protobuf_number(&message, MAPPING_START, module->base_vaddr + extent->start_offset);
	pm_protobuf_number(&message, MAPPING_LIMIT, module->base_vaddr + extent->end_offset);
	pm_protobuf_number(&message, MAPPING_OFFSET, extent->start_offset);
	pm_protobuf_number(&message, MAPPING_FILE, enter_string(writer, module->path));
	if (module->build_id.size && !pm_build_id_is_fingerprint(&module->build_id))
		pm_protobuf_number(&message, MAPPING_ATTRIBUTES,
				   enter_attribute(writer, "process.executable.build_id.gnu",
						   pm_build_id_text(&module->build_id).hex));
	return enter(writer, MAPPINGS, &message);
}

static uint32_t enter_function(struct writer *writer, uint32_t id)
{
	const struct pm_function *function = pm_stack_profile_function_at(writer->profile, id);
	PM_SCOPED(pm_buffer) message = { 0 };
	put_string(writer, &message, FUNCTION_NAME, function->name);
	put_string(writer, &message, FUNCTION_SYSTEM_NAME, function->system_name);
	put_string(writer, &message, FUNCTION_FILE, function->file);
	pm_protobuf_number(&message, FUNCTION_START_LINE, function->start_line);
	return enter(writer, FUNCTIONS, &message);
}

static uint32_t enter_location(struct writer *writer, uint32_t id)
{
	const struct pm_location *location = pm_stack_profile_location_at(writer->profile, id);
	const struct pm_module *module = pm_stack_profile_module_of(writer->profile, id);
	PM_SCOPED(pm_buffer) message = { 0 };
	PM_SCOPED(pm_buffer) part = { 0 };
	if (module->kind < PM_MODULE_UNMAPPED) {
		pm_protobuf_number(&message, LOCATION_MAPPING,
				   enter_mapping(writer, location->module));
		pm_protobuf_number(
			&message, LOCATION_ATTRIBUTES,
			enter_attribute(writer, "profile.frame.type",
					pm_module_is_kernel(module) ? "kernel" : "native"));
	}
	pm_protobuf_number(&message, LOCATION_ADDRESS, module->base_vaddr + location->offset);
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(writer->profile, id, &count);
	for (const struct pm_line *line = lines; line < lines + count; line++) {
		pm_protobuf_number(&part, LINE_FUNCTION, enter_function(writer, line->function));
		pm_protobuf_number(&part, LINE_NUMBER, line->line);
		pm_protobuf_number(&part, LINE_COLUMN, line->column);
		pm_protobuf_part(&message, LOCATION_LINES, &part);
	}
	return enter(writer, LOCATIONS, &message);
}

static uint32_t enter_stack(struct writer *writer, const struct pm_profile_stack *stack)
{
	PM_SCOPED(pm_buffer) message = { 0 };
	PM_SCOPED(pm_buffer) indexes = { 0 };
	for (size_t i = 0; i < stack->depth; i++) {
		uint32_t location = pm_stack_location(stack, i);
		uint32_t *known = &writer->location_ids.items[location];
		*known = *known ? *known : enter_location(writer, location) + 1;
		pm_buffer_uleb(&indexes, *known - 1);
	}
	if (stack->depth)
		pm_protobuf_part(&message, STACK_LOCATIONS, &indexes);
	return enter(writer, STACKS, &message);
}

static void put_sample(struct writer *writer, uint32_t id, struct pm_buffer *out)
{
	size_t count;
	const struct pm_profile_stack stack = pm_stack_profile_stack_at(writer->profile, id);
	const struct pm_label *labels =
		pm_stack_profile_labels_at(writer->profile, stack.labels, &count);
	PM_SCOPED(pm_buffer) message = { 0 };
	PM_SCOPED(pm_buffer) part = { 0 };
	pm_protobuf_number(&message, SAMPLE_STACK, enter_stack(writer, &stack));
	for (size_t i = 0; i < count; i++)
		pm_buffer_uleb(&part, enter_label(writer, &labels[i]));
	pm_protobuf_part(&message, SAMPLE_ATTRIBUTES, &part);
	pm_buffer_uleb(&part, PM_MIN(writer->profile->counts.items[id].period_sum, INT64_MAX));
	pm_protobuf_part(&message, SAMPLE_VALUES, &part);
	pm_protobuf_part(out, PROFILE_SAMPLES, &message);
}

/** Stores of profiles look for "cpu". Samples without periods have no other unit than themselves.
 */
static void put_type(struct writer *writer, const struct pm_stack_event *event, unsigned field,
		     struct pm_buffer *out)
{
	const char *name = pm_stack_profile_text(writer->profile, event->name);
	const char *unit = pm_stack_profile_text(writer->profile, event->unit);
	bool is_cpu_time =
		pm_text_equal(unit, "nanoseconds") && pm_text_starts_with(name, "cpu-clock");
	PM_SCOPED(pm_buffer) type = { 0 };
	pm_protobuf_number(&type, VALUE_TYPE_TYPE,
			   enter_string(writer, is_cpu_time ? "cpu" : name));
	pm_protobuf_number(&type, VALUE_TYPE_UNIT, enter_string(writer, unit));
	pm_protobuf_part(out, field, &type);
}

static void put_profile(struct writer *writer, uint32_t event_id, struct pm_buffer *out)
{
	const struct pm_stack_profile *profile = writer->profile;
	const struct pm_stack_event *event = &profile->events.items[event_id];
	PM_SCOPED(pm_buffer) message = { 0 };
	put_type(writer, event, PROFILE_SAMPLE_TYPE, &message);
	for (size_t rank = 0; rank < writer->order.stacks.count; rank++) {
		uint32_t id = writer->order.stacks.ids[rank];
		if (profile->stacks.items[id].event == event_id)
			put_sample(writer, id, &message);
	}
	pm_buffer_uleb(&message, PROFILE_TIME << 3 | PM_WIRE_FIXED64);
	pm_buffer_le64(&message, profile->start_wall_ns);
	pm_protobuf_number(&message, PROFILE_DURATION, profile->duration_ns);
	if (!event->is_bare) {
		put_type(writer, event, PROFILE_PERIOD_TYPE, &message);
		pm_protobuf_number(&message, PROFILE_PERIOD,
				   PM_MIN(event->period_sum / event->samples, INT64_MAX));
	}
	pm_protobuf_part(out, SCOPE_PROFILES_PROFILES, &message);
}

static void put_resource(struct writer *writer, const char *service, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) whole = { 0 };
	PM_SCOPED(pm_buffer) outer = { 0 };
	PM_SCOPED(pm_buffer) inner = { 0 };
	pm_protobuf_bytes(&inner, ATTRIBUTE_KEY, "service.name", strlen("service.name"));
	put_value(&inner, service, 0);
	pm_protobuf_part(&outer, RESOURCE_ATTRIBUTES, &inner);
	pm_protobuf_part(&whole, RESOURCE_PROFILES_RESOURCE, &outer);
	pm_protobuf_bytes(&inner, SCOPE_NAME, "perfmill", strlen("perfmill"));
	pm_protobuf_part(&outer, SCOPE_PROFILES_SCOPE, &inner);
	for (size_t rank = 0; rank < writer->order.events.count; rank++) {
		uint32_t event = writer->order.events.ids[rank];
		if (writer->profile->events.items[event].samples)
			put_profile(writer, event, &outer);
	}
	pm_protobuf_part(&whole, RESOURCE_PROFILES_SCOPES, &outer);
	pm_protobuf_part(out, REQUEST_RESOURCE_PROFILES, &whole);
}

static void put_dictionary(const struct writer *writer, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) message = { 0 };
	for (unsigned table = MAPPINGS; table < TABLES; table++) {
		PM_VECTOR_EACH(entry, &writer->tables[table].keys)
			pm_protobuf_bytes(&message, table, entry->bytes, entry->size);
	}
	pm_protobuf_part(out, REQUEST_DICTIONARY, &message);
}

/** The zero of a link has ids of the usual lengths. */
static void enter_zeros(struct writer *writer)
{
	static const uint8_t zeros[16];
	for (unsigned table = MAPPINGS; table < TABLES; table++) {
		PM_SCOPED(pm_buffer) message = { 0 };
		if (table == LINKS) {
			pm_protobuf_bytes(&message, LINK_TRACE_ID, zeros, 16);
			pm_protobuf_bytes(&message, LINK_SPAN_ID, zeros, 8);
		}
		enter(writer, table, &message);
	}
}

/** A mapping must hold the addresses of all its locations. */
static struct pm_error *find_extents(struct writer *writer)
{
	const struct pm_stack_profile *profile = writer->profile;
	PM_VECTOR_EACH(module, &profile->modules.modules) {
		bool has_range = module->end_offset > module->start_offset;
		const struct extent extent = { has_range ? module->start_offset : UINT64_MAX,
					       module->end_offset };
		PM_TRY(PM_VECTOR_PUSH(&writer->extents, extent));
	}
	for (uint32_t id = 0; id < profile->lines.count; id++) {
		const struct pm_location *location = pm_stack_profile_location_at(profile, id);
		struct extent *extent = &writer->extents.items[location->module];
		extent->start_offset = PM_MIN(extent->start_offset, location->offset);
		extent->end_offset =
			PM_MAX(extent->end_offset, pm_saturating_add(location->offset, 1));
	}
	return NULL;
}

struct pm_error *pm_otlp_put(const struct pm_stack_profile *profile, const char *service,
			     unsigned jobs, struct pm_buffer *out)
{
	PM_SCOPED(writer) writer = { profile };
	PM_TRY(pm_stack_order_init(&writer.order, profile, jobs));
	PM_TRY(PM_VECTOR_RESIZE(&writer.location_ids, profile->lines.count));
	PM_TRY(find_extents(&writer));
	enter_zeros(&writer);
	put_resource(&writer, service, out);
	put_dictionary(&writer, out);
	PM_TRY(PM_MOVE(writer.error));
	return pm_buffer_check(out);
}
