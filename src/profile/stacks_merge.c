/* Adding one stack profile to another. Each item of a table is translated once, when first used. */
#include "profile/select.h"
#include "profile/timeline.h"

struct merge {
	struct pm_stack_profile *into;
	const struct pm_stack_profile *from;
	const struct pm_stack_selection *selection;
	uint64_t weight;
	/* For each id in `from`, the id in `into` plus one, or 0 until it is needed. */
	uint32_t *modules;
	uint32_t *events;
	uint32_t *locations;
	uint32_t *label_sets;
	uint32_t *stacks; /* for the timeline, if there is one: the ids in `into`, or PM_NO_STACK */
};

static void merge_fini(struct merge *merge)
{
	free(merge->modules);
	free(merge->events);
	free(merge->locations);
	free(merge->label_sets);
	free(merge->stacks);
}

typedef struct pm_error *translator(struct merge *merge, uint32_t id, uint32_t *out);

static inline struct pm_error *translate(struct merge *merge, uint32_t *known,
					 translator *translate_new, uint32_t id, uint32_t *out)
{
	if (!known[id]) {
		PM_TRY(translate_new(merge, id, out));
		known[id] = *out + 1;
	}
	*out = known[id] - 1;
	return NULL;
}

static const char *text(const struct merge *merge, uint32_t string)
{
	return pm_stack_profile_text(merge->from, string);
}

static bool takes(const bool *flags, uint32_t id)
{
	return !flags || flags[id];
}

static struct pm_error *translate_module(struct merge *merge, uint32_t id, uint32_t *out)
{
	PM_TRY(pm_stack_profile_module(merge->into, pm_stack_profile_module_at(merge->from, id),
				       out));
	uint64_t *samples = &merge->into->program_samples.items[*out];
	*samples = pm_saturating_add(
		*samples,
		pm_saturating_multiply(merge->from->program_samples.items[id], merge->weight));
	return NULL;
}

static struct pm_error *translate_event(struct merge *merge, uint32_t id, uint32_t *out)
{
	const struct pm_stack_event *event = &merge->from->events.items[id];
	PM_TRY(pm_stack_profile_event(merge->into, text(merge, event->name),
				      text(merge, event->unit), event->position, out));
	struct pm_stack_event *sum = &merge->into->events.items[*out];
	sum->last_position = PM_MAX(sum->last_position, event->last_position);
	sum->lacks_periods |= event->lacks_periods;
	sum->is_bare |= event->is_bare;
	sum->is_default |= event->is_default;
	return pm_stack_profile_period(merge->into, *out, text(merge, event->period_name),
				       text(merge, event->period_unit), event->period);
}

static struct pm_error *translate_location(struct merge *merge, uint32_t id, uint32_t *out)
{
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(merge->from, id, &count);
	PM_AUTO_FREE PM_VECTOR(struct pm_line) translated = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct pm_line line = lines[i];
		const struct pm_function *function =
			pm_stack_profile_function_at(merge->from, line.function);
		PM_TRY(pm_stack_profile_function(merge->into, text(merge, function->name),
						 text(merge, function->system_name),
						 text(merge, function->file), function->start_line,
						 &line.function));
		PM_TRY(PM_VECTOR_PUSH(&translated, line));
	}
	struct pm_location location = *pm_stack_profile_location_at(merge->from, id);
	PM_TRY(translate(merge, merge->modules, translate_module, location.module,
			 &location.module));
	PM_TRY(pm_stack_profile_line_list(merge->into, translated.items, count,
					  &location.given_lines));
	return pm_stack_profile_location(merge->into, &location, out);
}

static struct pm_error *translate_label_set(struct merge *merge, uint32_t id, uint32_t *out)
{
	size_t count;
	const struct pm_label *labels = pm_stack_profile_labels_at(merge->from, id, &count);
	PM_AUTO_FREE PM_VECTOR(struct pm_label) translated = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct pm_label label = labels[i];
		if (!takes(merge->selection->label_keys, label.key))
			continue;
		PM_TRY(pm_stack_profile_string(merge->into, text(merge, label.key), &label.key));
		PM_TRY(pm_stack_profile_string(merge->into, text(merge, label.text), &label.text));
		PM_TRY(pm_stack_profile_string(merge->into, text(merge, label.unit), &label.unit));
		PM_TRY(PM_VECTOR_PUSH(&translated, label));
	}
	return pm_stack_profile_label_set(merge->into, translated.items, translated.count, out);
}

static bool is_in_kernel(const struct merge *merge, uint32_t location)
{
	const struct pm_module *module = pm_stack_profile_module_of(merge->from, location);
	if (module->kind != PM_MODULE_UNMAPPED)
		return pm_module_is_kernel(module);
	return pm_stack_profile_location_at(merge->from, location)->offset >=
	       PM_LOWEST_KERNEL_VADDR;
}

/** How many of the innermost frames to leave out. */
static size_t dropped_frames(const struct merge *merge, const struct pm_profile_stack *key)
{
	size_t count = 0;
	while (merge->selection->drops_kernel_frames && count < key->depth &&
	       is_in_kernel(merge, pm_stack_location(key, count)))
		count++;
	bool leaves_remark =
		count && count < key->depth &&
		pm_stack_profile_module_of(merge->from, pm_stack_location(key, count))->kind ==
			PM_MODULE_MARKER;
	return leaves_remark ? key->depth : count;
}

static bool takes_stack(const struct merge *merge, const struct pm_profile_stack *key)
{
	const struct pm_stack_selection *selection = merge->selection;
	if (!takes(selection->events, key->event) || !takes(selection->label_sets, key->labels))
		return false;
	for (size_t i = 0; selection->modules && i < key->depth; i++) {
		if (selection->modules[pm_stack_profile_module_of(merge->from,
								  pm_stack_location(key, i))
					       ->index])
			return true;
	}
	return !selection->modules;
}

static struct pm_error *add_stacks(struct merge *merge)
{
	PM_SCOPED(pm_buffer) scratch = { 0 };
	for (uint32_t id = 0; id < merge->from->counts.count; id++) {
		const struct pm_profile_stack old = pm_stack_profile_stack_at(merge->from, id);
		size_t first = dropped_frames(merge, &old);
		size_t depth = old.depth - first;
		if (!depth || !takes_stack(merge, &old))
			continue;
		struct pm_stack_key *key =
			(void *)pm_buffer_room(&scratch, pm_stack_key_size(depth));
		PM_TRY_ALLOC(key);
		PM_TRY(translate(merge, merge->events, translate_event, old.event, &key->event));
		PM_TRY(translate(merge, merge->label_sets, translate_label_set, old.labels,
				 &key->labels));
		for (size_t i = 0; i < depth; i++)
			PM_TRY(translate(merge, merge->locations, translate_location,
					 pm_stack_location(&old, first + i), &key->locations[i]));
		uint32_t new_id;
		PM_TRY(pm_stack_profile_add_numbered(
			merge->into, key, depth,
			pm_count_times(merge->from->counts.items[id], merge->weight),
			merge->stacks ? &merge->stacks[id] : &new_id));
	}
	return NULL;
}

/** Events without samples come along, and so do programs without any while no stack is left out. */
static struct pm_error *add_unused(struct merge *merge)
{
	const struct pm_stack_selection *selection = merge->selection;
	uint32_t ignored;
	for (uint32_t id = 0; id < merge->from->events.count; id++) {
		if (takes(selection->events, id))
			PM_TRY(translate(merge, merge->events, translate_event, id, &ignored));
	}
	if (selection->events || selection->label_sets || selection->modules ||
	    selection->drops_kernel_frames)
		return NULL;
	for (uint32_t id = 0; id < merge->from->modules.modules.count; id++)
		PM_TRY(translate(merge, merge->modules, translate_module, id, &ignored));
	return NULL;
}

struct pm_error *pm_stack_profile_add_selected(struct pm_stack_profile *into,
					       const struct pm_stack_profile *from,
					       const struct pm_stack_selection *selection,
					       uint64_t weight)
{
	PM_SCOPED(merge) merge = {
		.into = into,
		.from = from,
		.selection = selection,
		.weight = weight,
		.modules = calloc(from->modules.modules.count + 1, sizeof(uint32_t)),
		.events = calloc(from->events.count + 1, sizeof(uint32_t)),
		.locations = calloc(from->lines.count + 1, sizeof(uint32_t)),
		.label_sets = calloc(pm_interner_count(&from->label_sets) + 1, sizeof(uint32_t)),
	};
	PM_TRY_ALLOC(merge.modules && merge.events && merge.locations && merge.label_sets);
	PM_TRY(add_unused(&merge));
	if (into->timeline && from->timeline) {
		size_t size = (from->counts.count + 1) * sizeof(*merge.stacks);
		PM_TRY_ALLOC(merge.stacks = malloc(size));
		memset(merge.stacks, (uint8_t)PM_NO_STACK, size);
	}
	PM_TRY(add_stacks(&merge));
	if (merge.stacks)
		PM_TRY(pm_timeline_append(into->timeline, from->timeline, merge.stacks, weight));
	uint32_t id;
	PM_VECTOR_EACH(comment, &from->comments.keys)
		PM_TRY(pm_interner_add(&into->comments, comment->bytes, comment->size, &id));
	into->start_wall_ns = pm_earliest_ns(into->start_wall_ns, from->start_wall_ns);
	into->duration_ns = pm_saturating_add(into->duration_ns, from->duration_ns);
	into->is_script_text |= from->is_script_text;
	return NULL;
}

struct pm_error *pm_stack_profile_merge(struct pm_stack_profile *into,
					const struct pm_stack_profile *from, uint64_t weight)
{
	const struct pm_stack_selection everything = { 0 };
	return pm_stack_profile_add_selected(into, from, &everything, weight);
}

struct pm_error *pm_stack_profile_unite_events(struct pm_stack_profile *profile)
{
	PM_AUTO(pm_stack_profile) other = NULL;
	PM_TRY(pm_stack_profile_new(&other));
	if (profile->timeline)
		PM_TRY(pm_timeline_new(profile->timeline->limit_bytes, &other->timeline));
	PM_TRY(pm_stack_profile_merge(other, profile, 1));
	const struct pm_stack_profile united = *other;
	*other = *profile;
	*profile = united;
	return NULL;
}
