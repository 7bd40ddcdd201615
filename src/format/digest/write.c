/* Writes a digest. Tables are sorted by content; strings and functions go by first use. */
#include "format/digest/digest.h"
#include "format/digest/envelope.h"
#include "profile/stack_order.h"

struct writer {
	const struct pm_stack_profile *profile;
	struct pm_stack_order order;
	struct pm_interner strings;
	struct pm_interner functions; /* ids in the profile */
	struct pm_buffer stacks;
	struct pm_buffer branches;
	struct pm_buffer *out; /* one of those two */
};

static void writer_fini(struct writer *writer)
{
	pm_stack_order_fini(&writer->order);
	pm_interner_fini(&writer->strings);
	pm_interner_fini(&writer->functions);
	pm_buffer_fini(&writer->stacks);
	pm_buffer_fini(&writer->branches);
}

static void put(struct writer *writer, uint64_t number)
{
	pm_buffer_uleb(writer->out, number);
}

/** Running out of memory marks the buffer as failed, which is checked at the end. */
static uint32_t intern(struct writer *writer, struct pm_interner *table, const void *bytes,
		       size_t size)
{
	uint32_t id = 0;
	PM_AUTO(pm_error) error = pm_interner_add(table, bytes, size, &id);
	writer->out->failed |= error != NULL;
	return id;
}

static void put_text(struct writer *writer, const char *text)
{
	put(writer, intern(writer, &writer->strings, text, strlen(text)));
}

static void put_string(struct writer *writer, uint32_t string)
{
	put_text(writer, pm_stack_profile_text(writer->profile, string));
}

static void put_module(struct writer *writer, const struct pm_module *module)
{
	put(writer, module->kind);
	put(writer, (module->is_guest ? PM_DIGEST_MODULE_IS_GUEST : 0) |
			    (module->is_path_stale ? PM_DIGEST_MODULE_PATH_IS_STALE : 0));
	put_text(writer, module->path);
	put(writer, module->build_id.size);
	pm_buffer_bytes(writer->out, module->build_id.bytes, module->build_id.size);
	put(writer, module->base_vaddr);
	put(writer, module->start_offset);
	put(writer, module->end_offset);
}

static void put_event(struct writer *writer, const struct pm_stack_event *event, uint32_t position)
{
	put_string(writer, event->name);
	put_string(writer, event->unit);
	put(writer, position);
	put(writer, (event->is_bare ? PM_DIGEST_EVENT_IS_BARE : 0) |
			    (event->is_default ? PM_DIGEST_EVENT_IS_DEFAULT : 0) |
			    (event->period_name ? PM_DIGEST_EVENT_HAS_PERIOD : 0) |
			    (event->lacks_periods ? PM_DIGEST_EVENT_LACKS_PERIODS : 0));
	if (!event->period_name)
		return;
	put_string(writer, event->period_name);
	put_string(writer, event->period_unit);
	put(writer, event->period);
}

/** An event that had several places is listed again, with its highest. */
static size_t count_listed_events(const struct pm_stack_profile *profile)
{
	size_t count = profile->events.count;
	PM_VECTOR_EACH(event, &profile->events)
		count += event->last_position != event->position;
	return count;
}

static void put_events_and_modules(struct writer *writer)
{
	const struct pm_stack_profile *profile = writer->profile;
	put(writer, count_listed_events(profile));
	for (size_t i = 0; i < writer->order.events.count; i++) {
		const struct pm_stack_event *event =
			&profile->events.items[writer->order.events.ids[i]];
		put_event(writer, event, event->position);
	}
	for (size_t i = 0; i < writer->order.events.count; i++) {
		const struct pm_stack_event *event =
			&profile->events.items[writer->order.events.ids[i]];
		if (event->last_position != event->position)
			put_event(writer, event, event->last_position);
	}
	put(writer, writer->order.modules.count);
	for (size_t i = 0; i < writer->order.modules.count; i++) {
		uint32_t id = writer->order.modules.ids[i];
		put_module(writer, pm_stack_profile_module_at(profile, id));
		put(writer, profile->program_samples.items[id]);
	}
}

/** A function is spelled out where it first appears, which is when its number is a new one. */
static void put_line(struct writer *writer, const struct pm_line *line)
{
	uint32_t known = pm_interner_count(&writer->functions);
	uint32_t number = intern(writer, &writer->functions, &line->function, sizeof(uint32_t));
	put(writer, number);
	if (number == known) {
		const struct pm_function *function =
			pm_stack_profile_function_at(writer->profile, line->function);
		put_string(writer, function->name);
		put_string(writer, function->system_name);
		put_string(writer, function->file);
		put(writer, function->start_line);
	}
	put(writer, line->line);
	put(writer, line->column);
}

static void put_locations(struct writer *writer)
{
	const struct pm_ranking *locations = &writer->order.locations;
	put(writer, locations->count);
	uint64_t offset = 0;
	for (size_t i = 0; i < locations->count; i++) {
		const struct pm_location *location =
			pm_stack_profile_location_at(writer->profile, locations->ids[i]);
		put(writer, writer->order.modules.ranks[location->module]);
		put(writer, location->offset - offset);
		offset = location->offset;
		size_t count;
		const struct pm_line *lines =
			pm_stack_profile_lines_of(writer->profile, locations->ids[i], &count);
		put(writer, count);
		for (size_t line = 0; line < count; line++)
			put_line(writer, &lines[line]);
	}
}

static void put_label_sets(struct writer *writer)
{
	const struct pm_ranking *sets = &writer->order.label_sets;
	put(writer, sets->count);
	for (size_t i = 0; i < sets->count; i++) {
		size_t count;
		const struct pm_label *labels =
			pm_stack_profile_labels_at(writer->profile, sets->ids[i], &count);
		put(writer, count);
		for (const struct pm_label *label = labels; label < labels + count; label++) {
			put_string(writer, label->key);
			put_string(writer, label->text);
			put_string(writer, label->unit);
			put(writer, label->is_number != 0);
			put(writer, (uint64_t)label->number);
		}
	}
}

static void put_stacks(struct writer *writer)
{
	const struct pm_stack_order *order = &writer->order;
	put(writer, order->stacks.count);
	for (size_t i = 0; i < order->stacks.count; i++) {
		const struct pm_profile_stack key =
			pm_stack_profile_stack_at(writer->profile, order->stacks.ids[i]);
		struct pm_stack_count count = writer->profile->counts.items[order->stacks.ids[i]];
		put(writer, order->events.ranks[key.event]);
		put(writer, order->label_sets.ranks[key.labels]);
		put(writer, count.samples);
		put(writer, count.period_sum);
		put(writer, key.depth);
		for (size_t frame = 0; frame < key.depth; frame++)
			put(writer, order->locations.ranks[pm_stack_location(&key, frame)]);
	}
}

/** *@offset is that of the count before. */
static void put_count(struct writer *writer, const struct pm_code_count *count, uint64_t *offset)
{
	put(writer, count->from_module);
	put(writer, count->from_offset - *offset);
	*offset = count->from_offset;
	put(writer, count->to_module);
	uint64_t distance = count->to_offset - *offset;
	put(writer, distance << 1 ^ (0 - (distance >> 63)));
	put(writer, count->count);
	put(writer, count->mispredicted);
	put(writer, count->first_ns);
	put(writer, count->newest);
}

/** Facts pass for branches that were never taken, which a reader that knows none skips. */
static void put_counts(struct writer *writer, const struct pm_branch_profile *part,
		       enum pm_count_kind kind)
{
	size_t fact_count = kind == PM_COUNT_BRANCH ? part->burst_facts.counts.count : 0;
	put(writer, part->tables[kind].counts.count + fact_count);
	uint64_t offset = 0;
	PM_VECTOR_EACH(count, &part->tables[kind].counts)
		put_count(writer, count, &offset);
	for (size_t i = 0; i < fact_count; i++) {
		struct pm_code_count fact = part->burst_facts.counts.items[i];
		fact.newest = fact.count;
		fact.count = 0;
		put_count(writer, &fact, &offset);
	}
}

static void put_branches(struct writer *writer, const struct pm_branch_set *set)
{
	put(writer, set->parts.count);
	PM_VECTOR_EACH(part, &set->parts) {
		put_text(writer, part->event ? part->event : "");
		put(writer, part->plain_samples);
		put(writer, part->modules.modules.count);
		PM_VECTOR_EACH(module, &part->modules.modules)
			put_module(writer, module);
		for (enum pm_count_kind kind = 0; kind < PM_COUNT_KINDS; kind++)
			put_counts(writer, part, kind);
	}
}

static struct pm_error *put_content(struct writer *writer, struct pm_buffer *content)
{
	pm_buffer_uleb(content, pm_interner_count(&writer->strings));
	PM_VECTOR_EACH(string, &writer->strings.keys)
		pm_buffer_bytes(content, string->bytes, string->size + 1);
	struct pm_buffer *sections[] = { &writer->stacks, &writer->branches };
	for (size_t i = 0; i < PM_COUNTOF(sections); i++) {
		PM_TRY(pm_buffer_check(sections[i]));
		pm_buffer_uleb(content, sections[i]->size);
		pm_buffer_bytes(content, sections[i]->data, sections[i]->size);
	}
	return NULL;
}

static struct pm_error *encode(const struct pm_stack_profile *stacks,
			       const struct pm_branch_set *branches, struct pm_buffer *content)
{
	PM_SCOPED(writer) writer = { .profile = stacks };
	PM_TRY(pm_stack_order_init(&writer.order, stacks, 1));
	writer.out = &writer.stacks;
	put(&writer, stacks->start_wall_ns);
	put(&writer, stacks->duration_ns);
	put(&writer, writer.order.comments.count);
	PM_VECTOR_EACH(comment, &writer.order.comments)
		put_text(&writer, *comment);
	put_events_and_modules(&writer);
	put_locations(&writer);
	put_label_sets(&writer);
	put_stacks(&writer);
	writer.out = &writer.branches;
	put_branches(&writer, branches);
	return put_content(&writer, content);
}

struct pm_error *pm_digest_write(const struct pm_stack_profile *stacks,
				 struct pm_branch_set *branches, struct pm_buffer *out)
{
	if (PM_MAX(count_listed_events(stacks), branches->parts.count) > PM_DIGEST_MAX_EVENTS)
		return pm_error_new(PM_ELIMIT,
				    "a digest holds at most %d events; choose some with --event",
				    PM_DIGEST_MAX_EVENTS);
	PM_TRY(pm_branch_set_sort(branches));
	PM_SCOPED(pm_buffer) content = { 0 };
	PM_TRY(encode(stacks, branches, &content));
	return pm_digest_seal(&content, out);
}
