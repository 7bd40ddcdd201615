/* Reading a digest straight into the sum, so that a merge keeps no copy of its inputs. */
#include "base/cursor.h"
#include "format/digest/digest.h"
#include "format/digest/envelope.h"

/** By a number in the file: the id in the profile that is being added to. */
typedef PM_VECTOR(uint32_t) translation;

struct reader {
	/* Whatever is out of range counts as an overrun, so that one check finds every fault. */
	struct pm_cursor cursor;
	uint64_t weight;
	struct pm_stack_profile *profile;
	struct pm_branch_set *branches;
	struct pm_branch_profile part;
	uint64_t offset; /* of the previous location or count */
	PM_VECTOR(const char *) strings;
	translation events;
	translation modules;
	translation functions;
	translation locations;
	translation label_sets;
	PM_VECTOR(struct pm_line) lines;
	PM_VECTOR(struct pm_label) labels;
	struct pm_buffer key;
	struct pm_count_table *table;
};

static void reader_fini(struct reader *reader)
{
	pm_branch_profile_fini(&reader->part);
	PM_VECTOR_FINI(&reader->strings);
	PM_VECTOR_FINI(&reader->events);
	PM_VECTOR_FINI(&reader->modules);
	PM_VECTOR_FINI(&reader->functions);
	PM_VECTOR_FINI(&reader->locations);
	PM_VECTOR_FINI(&reader->label_sets);
	PM_VECTOR_FINI(&reader->lines);
	PM_VECTOR_FINI(&reader->labels);
	pm_buffer_fini(&reader->key);
}

static struct pm_error *check(const struct reader *reader)
{
	return reader->cursor.overrun ? pm_digest_damaged("its tables do not fit together") : NULL;
}

static uint64_t get(struct reader *reader)
{
	return pm_cursor_uleb(&reader->cursor);
}

static uint64_t get_up_to(struct reader *reader, uint64_t highest)
{
	uint64_t number = get(reader);
	reader->cursor.overrun |= number > highest;
	return reader->cursor.overrun ? 0 : number;
}

static uint32_t get_u32(struct reader *reader)
{
	return (uint32_t)get_up_to(reader, UINT32_MAX);
}

static uint64_t get_weighted(struct reader *reader)
{
	return pm_saturating_multiply(get(reader), reader->weight);
}

static uint32_t get_id(struct reader *reader, const translation *ids)
{
	uint64_t number = get(reader);
	reader->cursor.overrun |= number >= ids->count;
	return reader->cursor.overrun ? 0 : ids->items[number];
}

static const char *get_text(struct reader *reader)
{
	uint64_t number = get(reader);
	reader->cursor.overrun |= number >= reader->strings.count;
	return reader->cursor.overrun ? "" : reader->strings.items[number];
}

static struct pm_error *get_string(struct reader *reader, uint32_t *out)
{
	return pm_stack_profile_string(reader->profile, get_text(reader), out);
}

/** Reads a count of at most @limit, and then that many items. */
static struct pm_error *read_list(struct reader *reader, uint64_t limit,
				  struct pm_error *(*read_item)(struct reader *))
{
	for (uint64_t left = get_up_to(reader, limit); left && !reader->cursor.overrun; left--)
		PM_TRY(read_item(reader));
	return check(reader);
}

static struct pm_error *read_string(struct reader *reader)
{
	return PM_VECTOR_PUSH(&reader->strings, pm_cursor_string(&reader->cursor));
}

static struct pm_error *read_comment(struct reader *reader)
{
	uint32_t id;
	return pm_interner_add_string(&reader->profile->comments, get_text(reader), &id);
}

static struct pm_error *read_event(struct reader *reader)
{
	const char *name = get_text(reader);
	const char *unit = get_text(reader);
	uint32_t id;
	PM_TRY(pm_stack_profile_event(reader->profile, name, unit, get_u32(reader), &id));
	uint64_t flags = get_up_to(reader, 2 * PM_DIGEST_EVENT_LACKS_PERIODS - 1);
	struct pm_stack_event *event = &reader->profile->events.items[id];
	event->is_bare |= (flags & PM_DIGEST_EVENT_IS_BARE) != 0;
	event->is_default |= (flags & PM_DIGEST_EVENT_IS_DEFAULT) != 0;
	event->lacks_periods |= (flags & PM_DIGEST_EVENT_LACKS_PERIODS) != 0;
	if (flags & PM_DIGEST_EVENT_HAS_PERIOD) {
		name = get_text(reader);
		unit = get_text(reader);
		PM_TRY(pm_stack_profile_period(reader->profile, id, name, unit, get(reader)));
	}
	return PM_VECTOR_PUSH(&reader->events, id);
}

static struct pm_module get_module(struct reader *reader)
{
	struct pm_module module = { .kind = (enum pm_module_kind)get_up_to(reader,
									   PM_MODULE_MARKER) };
	uint64_t flags =
		get_up_to(reader, PM_DIGEST_MODULE_IS_GUEST | PM_DIGEST_MODULE_PATH_IS_STALE);
	module.is_guest = flags & PM_DIGEST_MODULE_IS_GUEST;
	module.is_path_stale = flags & PM_DIGEST_MODULE_PATH_IS_STALE;
	module.path = get_text(reader);
	size_t size = get_up_to(reader, PM_BUILD_ID_MAX);
	const uint8_t *build_id = pm_cursor_bytes(&reader->cursor, size);
	if (build_id)
		module.build_id = pm_build_id_from(build_id, size);
	module.base_vaddr = get(reader);
	module.start_offset = get(reader);
	module.end_offset = get(reader);
	return module;
}

static struct pm_error *read_stack_module(struct reader *reader)
{
	struct pm_module module = get_module(reader);
	uint32_t id;
	PM_TRY(pm_stack_profile_module(reader->profile, &module, &id));
	uint64_t *samples = &reader->profile->program_samples.items[id];
	*samples = pm_saturating_add(*samples, get_weighted(reader));
	return PM_VECTOR_PUSH(&reader->modules, id);
}

static struct pm_error *read_function(struct reader *reader)
{
	const char *name = get_text(reader);
	const char *system_name = get_text(reader);
	const char *file = get_text(reader);
	uint32_t id;
	PM_TRY(pm_stack_profile_function(reader->profile, name, system_name, file, get_u32(reader),
					 &id));
	return PM_VECTOR_PUSH(&reader->functions, id);
}

static struct pm_error *read_line(struct reader *reader)
{
	size_t number = get_up_to(reader, reader->functions.count);
	if (number == reader->functions.count)
		PM_TRY(read_function(reader));
	struct pm_line line = { .function = reader->functions.items[number] };
	line.line = get_u32(reader);
	line.column = get_u32(reader);
	return PM_VECTOR_PUSH(&reader->lines, line);
}

static struct pm_error *read_location(struct reader *reader)
{
	struct pm_location location = { .module = get_id(reader, &reader->modules) };
	location.offset = reader->offset += get(reader);
	reader->lines.count = 0;
	PM_TRY(read_list(reader, UINT32_MAX, read_line));
	PM_TRY(pm_stack_profile_line_list(reader->profile, reader->lines.items, reader->lines.count,
					  &location.given_lines));
	uint32_t id;
	PM_TRY(pm_stack_profile_location(reader->profile, &location, &id));
	return PM_VECTOR_PUSH(&reader->locations, id);
}

static struct pm_error *read_label(struct reader *reader)
{
	struct pm_label label = { 0 };
	PM_TRY(get_string(reader, &label.key));
	PM_TRY(get_string(reader, &label.text));
	PM_TRY(get_string(reader, &label.unit));
	label.is_number = (uint32_t)get_up_to(reader, 1);
	label.number = (int64_t)get(reader);
	return PM_VECTOR_PUSH(&reader->labels, label);
}

static struct pm_error *read_label_set(struct reader *reader)
{
	reader->labels.count = 0;
	PM_TRY(read_list(reader, UINT32_MAX, read_label));
	uint32_t id;
	PM_TRY(pm_stack_profile_label_set(reader->profile, reader->labels.items,
					  reader->labels.count, &id));
	return PM_VECTOR_PUSH(&reader->label_sets, id);
}

static struct pm_error *read_stack(struct reader *reader)
{
	uint32_t event = get_id(reader, &reader->events);
	uint32_t labels = get_id(reader, &reader->label_sets);
	struct pm_stack_count count = { .samples = get_weighted(reader) };
	count.period_sum = get_weighted(reader);
	size_t depth = get_up_to(reader, pm_cursor_left(&reader->cursor));
	struct pm_stack_key *key = (void *)pm_buffer_room(&reader->key, pm_stack_key_size(depth));
	PM_TRY_ALLOC(key);
	key->event = event;
	key->labels = labels;
	for (size_t i = 0; i < depth; i++)
		key->locations[i] = get_id(reader, &reader->locations);
	reader->cursor.overrun |= !depth;
	PM_TRY(check(reader));
	return pm_stack_profile_add(reader->profile, key, depth, count);
}

static struct pm_error *read_stack_section(struct reader *reader)
{
	struct pm_stack_profile *profile = reader->profile;
	profile->start_wall_ns = pm_earliest_ns(profile->start_wall_ns, get(reader));
	profile->duration_ns = pm_saturating_add(profile->duration_ns, get(reader));
	PM_TRY(read_list(reader, UINT32_MAX, read_comment));
	PM_TRY(read_list(reader, PM_DIGEST_MAX_EVENTS, read_event));
	PM_TRY(read_list(reader, UINT32_MAX, read_stack_module));
	PM_TRY(read_list(reader, UINT32_MAX, read_location));
	PM_TRY(read_list(reader, UINT32_MAX, read_label_set));
	return read_list(reader, UINT32_MAX, read_stack);
}

static struct pm_error *read_branch_module(struct reader *reader)
{
	struct pm_module module = get_module(reader);
	uint32_t id;
	PM_TRY(pm_module_table_add(&reader->part.modules, &module, &id));
	return PM_VECTOR_PUSH(&reader->modules, id);
}

static struct pm_error *read_count(struct reader *reader)
{
	struct pm_code_count count = { .from_module = get_id(reader, &reader->modules) };
	count.from_offset = reader->offset += get(reader);
	count.to_module = get_id(reader, &reader->modules);
	uint64_t distance = get(reader);
	count.to_offset = count.from_offset + (distance >> 1 ^ (0 - (distance & 1)));
	count.count = get(reader);
	count.mispredicted = get(reader);
	count.first_ns = get(reader);
	count.newest = get(reader);
	if (reader->table != &reader->part.tables[PM_COUNT_BRANCH])
		reader->cursor.overrun |= count.to_module != count.from_module;
	PM_TRY(check(reader));
	if (count.count || reader->table != &reader->part.tables[PM_COUNT_BRANCH])
		return pm_count_table_add(reader->table, &count);
	count.count = count.newest;
	count.mispredicted = count.first_ns = count.newest = 0;
	return pm_count_table_add(&reader->part.burst_facts, &count);
}

static struct pm_error *read_branch_part(struct reader *reader)
{
	pm_branch_profile_fini(&reader->part);
	const char *event = get_text(reader);
	PM_TRY(pm_branch_profile_set_event(&reader->part, *event ? event : NULL, false));
	reader->part.plain_samples = get(reader);
	reader->modules.count = 0;
	PM_TRY(read_list(reader, UINT32_MAX, read_branch_module));
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++) {
		reader->table = &reader->part.tables[kind];
		reader->offset = 0;
		PM_TRY(read_list(reader, UINT32_MAX, read_count));
	}
	return pm_branch_set_add(reader->branches, &reader->part, reader->weight);
}

static struct pm_error *check_end(struct reader *reader)
{
	reader->cursor.overrun |= pm_cursor_left(&reader->cursor) != 0;
	return check(reader);
}

struct pm_error *pm_digest_read(struct pm_input *input, uint64_t weight,
				struct pm_stack_profile *stacks, struct pm_branch_set *branches)
{
	PM_SCOPED(pm_buffer) content = { 0 };
	PM_TRY(pm_digest_unseal(input, &content));
	PM_SCOPED(reader) reader = {
		.cursor = pm_cursor_little_endian(content.data, content.size),
		.weight = weight,
		.profile = stacks,
		.branches = branches,
	};
	PM_TRY(read_list(&reader, UINT32_MAX, read_string));
	struct pm_cursor stack_section = pm_cursor_slice(&reader.cursor, get(&reader));
	struct pm_cursor branch_section = pm_cursor_slice(&reader.cursor, get(&reader));
	PM_TRY(check_end(&reader));
	if (stacks) {
		reader.cursor = stack_section;
		PM_TRY(read_stack_section(&reader));
		PM_TRY(check_end(&reader));
	}
	if (branches) {
		reader.cursor = branch_section;
		PM_TRY(read_list(&reader, PM_DIGEST_MAX_EVENTS, read_branch_part));
		PM_TRY(check_end(&reader));
	}
	return NULL;
}
