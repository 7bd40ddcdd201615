#include "profile/stack_order.h"

struct sorting {
	const struct pm_stack_profile *profile;
	const struct pm_stack_order *order;
	/* Agrees with `compare` and settles most comparisons without touching the tables. */
	uint64_t (*prefix)(const struct sorting *sorting, uint32_t id);
	int (*compare)(const struct sorting *sorting, uint32_t a, uint32_t b);
};

struct entry {
	uint64_t prefix;
	uint32_t id;
};

static int compare_entries(const void *first, const void *second, void *context)
{
	const struct entry *a = first;
	const struct entry *b = second;
	const struct sorting *sorting = context;
	if (a->prefix != b->prefix)
		return PM_COMPARE(a->prefix, b->prefix);
	return sorting->compare(sorting, a->id, b->id);
}

static struct pm_error *rank(struct sorting *sorting, size_t count, struct pm_ranking *out)
{
	PM_AUTO_FREE struct entry *entries = calloc(count + 1, sizeof(*entries));
	out->ids = calloc(count + 1, sizeof(*out->ids));
	out->ranks = calloc(count + 1, sizeof(*out->ranks));
	PM_TRY_ALLOC(entries && out->ids && out->ranks);
	out->count = count;
	for (uint32_t id = 0; id < count; id++)
		entries[id] =
			(struct entry){ sorting->prefix ? sorting->prefix(sorting, id) : 0, id };
	pm_sort_with(entries, count, sizeof(*entries), compare_entries, sorting);
	for (uint32_t i = 0; i < count; i++) {
		out->ids[i] = entries[i].id;
		out->ranks[entries[i].id] = i;
	}
	return NULL;
}

static int compare_strings(const struct pm_stack_profile *profile, uint32_t a, uint32_t b)
{
	return a == b ?
		       0 :
		       strcmp(pm_stack_profile_text(profile, a), pm_stack_profile_text(profile, b));
}

static int compare_events(const struct sorting *sorting, uint32_t first, uint32_t second)
{
	const struct pm_stack_event *a = &sorting->profile->events.items[first];
	const struct pm_stack_event *b = &sorting->profile->events.items[second];
	int order = PM_COMPARE(a->position, b->position);
	if (!order)
		order = compare_strings(sorting->profile, a->name, b->name);
	return order ? order : compare_strings(sorting->profile, a->unit, b->unit);
}

static int compare_modules(const struct sorting *sorting, uint32_t a, uint32_t b)
{
	const struct pm_stack_profile *profile = sorting->profile;
	int order =
		PM_COMPARE(profile->program_samples.items[b], profile->program_samples.items[a]);
	return order ? order :
		       pm_module_compare(pm_stack_profile_module_at(profile, a),
					 pm_stack_profile_module_at(profile, b));
}

static int compare_lines(const struct pm_stack_profile *profile, const struct pm_line *a,
			 const struct pm_line *b)
{
	const struct pm_function *first = pm_stack_profile_function_at(profile, a->function);
	const struct pm_function *second = pm_stack_profile_function_at(profile, b->function);
	int order = compare_strings(profile, first->name, second->name);
	if (!order)
		order = compare_strings(profile, first->system_name, second->system_name);
	if (!order)
		order = compare_strings(profile, first->file, second->file);
	if (!order)
		order = PM_COMPARE(first->start_line, second->start_line);
	if (!order)
		order = PM_COMPARE(a->line, b->line);
	return order ? order : PM_COMPARE(a->column, b->column);
}

static uint64_t location_prefix(const struct sorting *sorting, uint32_t id)
{
	const struct pm_location *location = pm_stack_profile_location_at(sorting->profile, id);
	return (uint64_t)sorting->order->modules.ranks[location->module] << 32 |
	       PM_MIN(location->offset, UINT32_MAX);
}

static int compare_locations(const struct sorting *sorting, uint32_t first, uint32_t second)
{
	const struct pm_stack_profile *profile = sorting->profile;
	const struct pm_location *a = pm_stack_profile_location_at(profile, first);
	const struct pm_location *b = pm_stack_profile_location_at(profile, second);
	size_t a_count;
	size_t b_count;
	const struct pm_line *a_lines = pm_stack_profile_lines_of(profile, first, &a_count);
	const struct pm_line *b_lines = pm_stack_profile_lines_of(profile, second, &b_count);
	int order = PM_COMPARE(a->offset, b->offset);
	if (!order)
		order = PM_COMPARE(a_count, b_count);
	for (size_t i = 0; !order && i < a_count; i++)
		order = compare_lines(profile, &a_lines[i], &b_lines[i]);
	return order ? order : PM_COMPARE(a->given_lines != 0, b->given_lines != 0);
}

static int compare_label_sets(const struct sorting *sorting, uint32_t first, uint32_t second)
{
	const struct pm_stack_profile *profile = sorting->profile;
	size_t a_count;
	size_t b_count;
	const struct pm_label *a = pm_stack_profile_labels_at(profile, first, &a_count);
	const struct pm_label *b = pm_stack_profile_labels_at(profile, second, &b_count);
	int order = PM_COMPARE(a_count, b_count);
	for (size_t i = 0; !order && i < a_count; i++) {
		order = compare_strings(profile, a[i].key, b[i].key);
		if (!order)
			order = compare_strings(profile, a[i].text, b[i].text);
		if (!order)
			order = compare_strings(profile, a[i].unit, b[i].unit);
		if (!order)
			order = PM_COMPARE(a[i].is_number, b[i].is_number);
		if (!order)
			order = PM_COMPARE(a[i].number, b[i].number);
	}
	return order;
}

/** The ranks of as many innermost frames as fit in a word. */
static uint64_t stack_prefix(const struct sorting *sorting, uint32_t id)
{
	const struct pm_ranking *locations = &sorting->order->locations;
	unsigned bits = 64 - (unsigned)__builtin_clzll(locations->count + 1);
	size_t depth;
	const struct pm_stack_key *key = pm_stack_profile_stack_at(sorting->profile, id, &depth);
	uint64_t prefix = 0;
	for (size_t i = 0; i < 64 / bits; i++)
		prefix = prefix << bits | (i < depth ? locations->ranks[key->locations[i]] + 1 : 0);
	return prefix;
}

static int compare_stacks(const struct sorting *sorting, uint32_t first, uint32_t second)
{
	const struct pm_stack_order *ranked = sorting->order;
	size_t a_depth;
	size_t b_depth;
	const struct pm_stack_key *a = pm_stack_profile_stack_at(sorting->profile, first, &a_depth);
	const struct pm_stack_key *b =
		pm_stack_profile_stack_at(sorting->profile, second, &b_depth);
	for (size_t i = 0; i < a_depth && i < b_depth; i++) {
		if (a->locations[i] != b->locations[i])
			return PM_COMPARE(ranked->locations.ranks[a->locations[i]],
					  ranked->locations.ranks[b->locations[i]]);
	}
	int order = PM_COMPARE(a_depth, b_depth);
	if (!order)
		order = PM_COMPARE(ranked->label_sets.ranks[a->labels],
				   ranked->label_sets.ranks[b->labels]);
	return order ? order :
		       PM_COMPARE(ranked->events.ranks[a->event], ranked->events.ranks[b->event]);
}

struct pm_error *pm_stack_order_init(struct pm_stack_order *order,
				     const struct pm_stack_profile *profile)
{
	struct sorting sorting = { profile, order, NULL, compare_events };
	PM_TRY(rank(&sorting, profile->events.count, &order->events));
	sorting.compare = compare_modules;
	PM_TRY(rank(&sorting, profile->modules.modules.count, &order->modules));
	sorting.compare = compare_label_sets;
	PM_TRY(rank(&sorting, pm_interner_count(&profile->label_sets), &order->label_sets));
	sorting = (struct sorting){ profile, order, location_prefix, compare_locations };
	PM_TRY(rank(&sorting, profile->lines.count, &order->locations));
	sorting = (struct sorting){ profile, order, stack_prefix, compare_stacks };
	return rank(&sorting, profile->counts.count, &order->stacks);
}

void pm_stack_order_fini(struct pm_stack_order *order)
{
	struct pm_ranking *rankings[] = { &order->events, &order->modules, &order->locations,
					  &order->label_sets, &order->stacks };
	for (size_t i = 0; i < PM_COUNTOF(rankings); i++) {
		free(rankings[i]->ids);
		free(rankings[i]->ranks);
	}
}
