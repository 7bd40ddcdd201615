/* Adding one stack profile to another: each table is translated once, then the stacks. */
#include "profile/stacks.h"

struct merge {
	struct pm_stack_profile *into;
	const struct pm_stack_profile *from;
	uint64_t weight;
	/* For each id in `from`, the id in `into`. */
	uint32_t *modules;
	uint32_t *events;
	uint32_t *locations;
	uint32_t *label_sets;
};

static void merge_fini(struct merge *merge)
{
	free(merge->modules);
	free(merge->events);
	free(merge->locations);
	free(merge->label_sets);
}

typedef struct pm_error *translator(struct merge *merge, uint32_t id, uint32_t *out);

static struct pm_error *translate_all(struct merge *merge, size_t count, translator *translate,
				      uint32_t **out)
{
	PM_TRY_ALLOC(*out = calloc(count + 1, sizeof(**out)));
	for (uint32_t id = 0; id < count; id++)
		PM_TRY(translate(merge, id, &(*out)[id]));
	return NULL;
}

static const char *text(const struct merge *merge, uint32_t string)
{
	return pm_stack_profile_text(merge->from, string);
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
	return pm_stack_profile_event(merge->into, text(merge, event->name),
				      text(merge, event->unit), event->position, out);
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
	location.module = merge->modules[location.module];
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
		PM_TRY(pm_stack_profile_string(merge->into, text(merge, label.key), &label.key));
		PM_TRY(pm_stack_profile_string(merge->into, text(merge, label.text), &label.text));
		PM_TRY(pm_stack_profile_string(merge->into, text(merge, label.unit), &label.unit));
		PM_TRY(PM_VECTOR_PUSH(&translated, label));
	}
	return pm_stack_profile_label_set(merge->into, translated.items, count, out);
}

static struct pm_error *add_stacks(struct merge *merge)
{
	PM_SCOPED(pm_buffer) scratch = { 0 };
	for (uint32_t id = 0; id < merge->from->counts.count; id++) {
		size_t depth;
		const struct pm_stack_key *old = pm_stack_profile_stack_at(merge->from, id, &depth);
		struct pm_stack_key *key =
			(void *)pm_buffer_room(&scratch, pm_stack_key_size(depth));
		PM_TRY_ALLOC(key);
		key->event = merge->events[old->event];
		key->labels = merge->label_sets[old->labels];
		for (size_t i = 0; i < depth; i++)
			key->locations[i] = merge->locations[old->locations[i]];
		struct pm_stack_count count = merge->from->counts.items[id];
		count.samples = pm_saturating_multiply(count.samples, merge->weight);
		count.period_sum = pm_saturating_multiply(count.period_sum, merge->weight);
		PM_TRY(pm_stack_profile_add(merge->into, key, depth, count));
	}
	return NULL;
}

struct pm_error *pm_stack_profile_merge(struct pm_stack_profile *into,
					const struct pm_stack_profile *from, uint64_t weight)
{
	PM_SCOPED(merge) merge = { .into = into, .from = from, .weight = weight };
	PM_TRY(translate_all(&merge, from->modules.modules.count, translate_module,
			     &merge.modules));
	PM_TRY(translate_all(&merge, from->events.count, translate_event, &merge.events));
	PM_TRY(translate_all(&merge, from->lines.count, translate_location, &merge.locations));
	PM_TRY(translate_all(&merge, pm_interner_count(&from->label_sets), translate_label_set,
			     &merge.label_sets));
	PM_TRY(add_stacks(&merge));
	uint32_t id;
	PM_VECTOR_EACH(comment, &from->comments.keys)
		PM_TRY(pm_interner_add(&into->comments, comment->bytes, comment->size, &id));
	if (from->start_wall_ns &&
	    (!into->start_wall_ns || from->start_wall_ns < into->start_wall_ns))
		into->start_wall_ns = from->start_wall_ns;
	into->duration_ns = pm_saturating_add(into->duration_ns, from->duration_ns);
	return NULL;
}
