#include "profile/stacks.h"

#include "base/activity.h"
#include "base/text.h"
#include "profile/timeline.h"

struct pm_error *pm_stack_profile_new(struct pm_stack_profile **out)
{
	PM_AUTO(pm_stack_profile) profile = calloc(1, sizeof(*profile));
	PM_TRY_ALLOC(profile);
	PM_TRY(pm_stack_table_new(&profile->stack_table));
	uint32_t empty;
	PM_TRY(pm_interner_add(&profile->strings, "", 0, &empty));
	PM_TRY(pm_interner_add(&profile->line_lists, "", 0, &empty));
	PM_TRY(pm_interner_add(&profile->label_sets, "", 0, &empty));
	*out = PM_MOVE(profile);
	return NULL;
}

void pm_stack_profile_free(struct pm_stack_profile *profile)
{
	if (!profile)
		return;
	pm_interner_fini(&profile->strings);
	pm_module_table_fini(&profile->modules);
	PM_VECTOR_FINI(&profile->program_samples);
	PM_VECTOR_FINI(&profile->events);
	pm_interner_fini(&profile->functions);
	pm_interner_fini(&profile->line_lists);
	pm_interner_fini(&profile->locations);
	PM_VECTOR_FINI(&profile->lines);
	pm_interner_fini(&profile->label_sets);
	pm_stack_table_free(profile->stack_table);
	PM_VECTOR_FINI(&profile->caller_lists);
	PM_VECTOR_FINI(&profile->stacks);
	PM_VECTOR_FINI(&profile->counts);
	pm_interner_fini(&profile->comments);
	pm_timeline_free(profile->timeline);
	free(profile);
}

struct pm_error *pm_stack_profile_string(struct pm_stack_profile *profile, const char *text,
					 uint32_t *out)
{
	return pm_interner_add_string(&profile->strings, text, out);
}

struct pm_error *pm_stack_profile_module(struct pm_stack_profile *profile,
					 const struct pm_module *module, uint32_t *out)
{
	PM_TRY(pm_module_table_add(&profile->modules, module, out));
	return PM_VECTOR_RESIZE(&profile->program_samples, profile->modules.modules.count);
}

struct pm_error *pm_stack_profile_event(struct pm_stack_profile *profile, const char *name,
					const char *unit, uint32_t position, uint32_t *out)
{
	struct pm_stack_event wanted = { .position = position, .last_position = position };
	PM_TRY(pm_stack_profile_string(profile, name, &wanted.name));
	PM_TRY(pm_stack_profile_string(profile, unit, &wanted.unit));
	PM_VECTOR_EACH(event, &profile->events) {
		if (event->name == wanted.name && event->unit == wanted.unit) {
			event->position = PM_MIN(event->position, position);
			event->last_position = PM_MAX(event->last_position, position);
			*out = (uint32_t)(event - profile->events.items);
			return NULL;
		}
	}
	*out = (uint32_t)profile->events.count;
	return PM_VECTOR_PUSH(&profile->events, wanted);
}

struct pm_error *pm_stack_profile_period(struct pm_stack_profile *profile, uint32_t event,
					 const char *name, const char *unit, uint64_t period)
{
	struct pm_stack_event *kept = &profile->events.items[event];
	int order = strcmp(name, pm_stack_profile_text(profile, kept->period_name));
	if (!order)
		order = strcmp(unit, pm_stack_profile_text(profile, kept->period_unit));
	if (!*name || order < 0 || (!order && period <= kept->period))
		return NULL;
	kept->period = period;
	PM_TRY(pm_stack_profile_string(profile, name, &kept->period_name));
	return pm_stack_profile_string(profile, unit, &kept->period_unit);
}

struct pm_error *pm_stack_profile_function(struct pm_stack_profile *profile, const char *name,
					   const char *system_name, const char *file,
					   uint32_t start_line, uint32_t *out)
{
	struct pm_function function = { .start_line = start_line };
	PM_TRY(pm_stack_profile_string(profile, name, &function.name));
	PM_TRY(pm_stack_profile_string(profile, system_name, &function.system_name));
	PM_TRY(pm_stack_profile_string(profile, file, &function.file));
	return pm_interner_add(&profile->functions, &function, sizeof(function), out);
}

struct pm_error *pm_stack_profile_line_list(struct pm_stack_profile *profile,
					    const struct pm_line *lines, size_t count,
					    uint32_t *out)
{
	return pm_interner_add(&profile->line_lists, lines, count * sizeof(*lines), out);
}

struct pm_error *pm_stack_profile_location(struct pm_stack_profile *profile,
					   const struct pm_location *location, uint32_t *out)
{
	PM_TRY(PM_VECTOR_RESERVE(&profile->lines, profile->lines.count + 1));
	PM_TRY(pm_interner_add(&profile->locations, location, sizeof(*location), out));
	if (*out == profile->lines.count)
		profile->lines.items[profile->lines.count++] = location->given_lines;
	return NULL;
}

struct pm_error *pm_stack_profile_named_location(struct pm_stack_profile *profile, uint32_t module,
						 const char *name, uint32_t *out)
{
	struct pm_line line = { 0 };
	PM_TRY(pm_stack_profile_function(profile, name, name, "", 0, &line.function));
	struct pm_location location = { .module = module };
	PM_TRY(pm_stack_profile_line_list(profile, &line, 1, &location.given_lines));
	return pm_stack_profile_location(profile, &location, out);
}

struct pm_error *pm_stack_profile_marker(struct pm_stack_profile *profile, const char *name,
					 uint32_t *out)
{
	const struct pm_module marker = { .path = name, .kind = PM_MODULE_MARKER };
	uint32_t module;
	PM_TRY(pm_stack_profile_module(profile, &marker, &module));
	return pm_stack_profile_named_location(profile, module, name, out);
}

static int compare_label_keys(const void *a, const void *b, void *profile)
{
	return strcmp(pm_stack_profile_text(profile, ((const struct pm_label *)a)->key),
		      pm_stack_profile_text(profile, ((const struct pm_label *)b)->key));
}

struct pm_error *pm_stack_profile_label_set(struct pm_stack_profile *profile,
					    struct pm_label *labels, size_t count, uint32_t *out)
{
	pm_sort_with(labels, count, sizeof(*labels), compare_label_keys, profile);
	return pm_interner_add(&profile->label_sets, labels, count * sizeof(*labels), out);
}

void pm_stack_profile_count_event(struct pm_stack_profile *profile, uint32_t event,
				  struct pm_stack_count count)
{
	struct pm_stack_event *totals = &profile->events.items[event];
	totals->samples = pm_saturating_add(totals->samples, count.samples);
	totals->period_sum = pm_saturating_add(totals->period_sum, count.period_sum);
}

struct pm_error *pm_stack_profile_add_numbered(struct pm_stack_profile *profile,
					       const struct pm_stack_key *key, size_t depth,
					       struct pm_stack_count count, uint32_t *out)
{
	struct pm_stack_store store = pm_stack_profile_store(profile);
	struct pm_stack_row row = { key->event, key->labels,
				    depth ? key->locations[0] : PM_NO_LOCATION };
	size_t leaves = PM_MIN(depth, 1);
	const struct pm_interned callers = { key->locations + leaves,
					     (depth - leaves) * sizeof(uint32_t) };
	uint32_t hash = (uint32_t)pm_hash_bytes(callers.bytes, callers.size);
	PM_TRY(pm_stack_table_add_one(
		store, &(struct pm_stack_batch){ 1, &hash, &row.callers, .lists = &callers }));
	hash = pm_stack_row_hash(&row);
	PM_TRY(pm_stack_table_add_one(
		store, &(struct pm_stack_batch){ 1, &hash, out, .rows = &row, .counts = &count }));
	pm_stack_profile_count_event(profile, key->event, count);
	return NULL;
}

struct pm_error *pm_stack_profile_add(struct pm_stack_profile *profile,
				      const struct pm_stack_key *key, size_t depth,
				      struct pm_stack_count count)
{
	uint32_t id;
	return pm_stack_profile_add_numbered(profile, key, depth, count, &id);
}

struct pm_error *pm_stack_profile_take_stacks(struct pm_stack_profile *from,
					      struct pm_stack_profile **out)
{
	PM_TRY(pm_stack_profile_new(out));
	struct pm_stack_table *empty = (*out)->stack_table;
	(*out)->stack_table = from->stack_table;
	(*out)->caller_lists = from->caller_lists;
	(*out)->stacks = from->stacks;
	(*out)->counts = from->counts;
	from->stack_table = empty;
	from->caller_lists = (pm_caller_lists){ 0 };
	from->stacks = (pm_stack_rows){ 0 };
	from->counts = (pm_stack_counts){ 0 };
	PM_VECTOR_EACH(event, &from->events)
		event->samples = event->period_sum = 0;
	return NULL;
}

const struct pm_label *pm_stack_profile_label(const struct pm_stack_profile *profile, uint32_t set,
					      const char *key)
{
	size_t count;
	const struct pm_label *labels = pm_stack_profile_labels_at(profile, set, &count);
	for (size_t i = 0; i < count; i++) {
		if (pm_text_equal(pm_stack_profile_text(profile, labels[i].key), key))
			return &labels[i];
	}
	return NULL;
}

void pm_stack_profile_put_unnamed(const struct pm_stack_profile *profile, uint32_t location,
				  struct pm_buffer *out)
{
	const struct pm_module *module = pm_stack_profile_module_of(profile, location);
	const char *name = pm_text_base_name(module->path);
	if (module->kind == PM_MODULE_UNMAPPED || !*name)
		pm_buffer_text(out, "[unknown]");
	else if (name[0] == '[' && strchr(name, ']'))
		pm_buffer_bytes(out, name, strcspn(name, "]") + 1);
	else
		pm_buffer_printf(out, "[%s]", name);
}

/** Waits give way to what was recorded, unless they are its purpose, which puts `wall` first. */
static int precedence(const struct pm_stack_profile *profile, const struct pm_stack_event *event)
{
	if (event->is_bare ||
	    !pm_event_name_is_of_waits(pm_stack_profile_text(profile, event->name)))
		return 0;
	return event->position ? -1 : 1;
}

static bool is_better_main(const struct pm_stack_profile *profile, const struct pm_stack_event *a,
			   const struct pm_stack_event *b)
{
	if (a->is_default != b->is_default && a->samples && b->samples)
		return a->is_default;
	if (precedence(profile, a) != precedence(profile, b) && a->samples && b->samples)
		return precedence(profile, a) > precedence(profile, b);
	if (a->samples != b->samples)
		return a->samples > b->samples;
	if (a->position != b->position)
		return a->position < b->position;
	return strcmp(pm_stack_profile_text(profile, a->name),
		      pm_stack_profile_text(profile, b->name)) < 0;
}

uint32_t pm_stack_profile_main_event(const struct pm_stack_profile *profile)
{
	const struct pm_stack_event *events = profile->events.items;
	uint32_t best = 0;
	for (uint32_t i = 1; i < profile->events.count; i++) {
		if (is_better_main(profile, &events[i], &events[best]))
			best = i;
	}
	return best;
}
