#include "profile/branches.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "base/ranking.h"
#include "base/text.h"

static int compare_places(const void *left, const void *right)
{
	const struct pm_code_count *a = left;
	const struct pm_code_count *b = right;
	int order = PM_COMPARE(a->from_module, b->from_module);
	if (!order)
		order = PM_COMPARE(a->from_offset, b->from_offset);
	if (!order)
		order = PM_COMPARE(a->to_module, b->to_module);
	return order ? order : PM_COMPARE(a->to_offset, b->to_offset);
}

static uint64_t word_of_places(const void *item)
{
	const struct pm_code_count *count = item;
	return (uint64_t)count->from_module << 32 | PM_MIN(count->from_offset, UINT32_MAX);
}

static uint32_t hash_places(const struct pm_code_count *count)
{
	uint64_t modules = (uint64_t)count->from_module << 32 | count->to_module;
	return (uint32_t)pm_hash_pair(pm_hash_pair(modules, count->from_offset), count->to_offset);
}

static inline bool has_places(const void *counts, uint32_t id, const void *wanted)
{
	return compare_places((const struct pm_code_count *)counts + id, wanted) == 0;
}

static inline struct pm_id_slot *find_slot(const struct pm_count_table *table, uint32_t hash,
					   const struct pm_code_count *count)
{
	return pm_id_index_find(&table->index, hash, has_places, table->counts.items, count);
}

struct pm_error *pm_count_table_reserve(struct pm_count_table *table, size_t count)
{
	bool has_index = table->index.capacity;
	PM_TRY(PM_VECTOR_RESERVE(&table->counts, count));
	PM_TRY(pm_id_index_reserve(&table->index, PM_MAX(count, table->counts.count)));
	for (uint32_t id = 0; !has_index && id < table->counts.count; id++) {
		uint32_t hash = hash_places(&table->counts.items[id]);
		*find_slot(table, hash, &table->counts.items[id]) =
			(struct pm_id_slot){ hash, id + 1 };
	}
	return NULL;
}

static void add_to_entry(struct pm_code_count *kept, const struct pm_code_count *count)
{
	kept->count = pm_saturating_add(kept->count, count->count);
	kept->mispredicted = pm_saturating_add(kept->mispredicted, count->mispredicted);
	kept->newest = pm_saturating_add(kept->newest, count->newest);
	kept->first_ns = pm_earliest_ns(kept->first_ns, count->first_ns);
}

struct pm_error *pm_count_table_add(struct pm_count_table *table, const struct pm_code_count *count)
{
	if (!count->count)
		return NULL;
	PM_TRY(pm_count_table_reserve(table, table->counts.count + 1));
	uint32_t hash = hash_places(count);
	struct pm_id_slot *slot = find_slot(table, hash, count);
	if (slot->id_plus_one) {
		add_to_entry(&table->counts.items[slot->id_plus_one - 1], count);
		return NULL;
	}
	table->counts.items[table->counts.count++] = *count;
	*slot = (struct pm_id_slot){ hash, (uint32_t)table->counts.count };
	return NULL;
}

static bool is_sorted(const struct pm_count_table *table)
{
	for (size_t i = 1; i < table->counts.count; i++) {
		if (compare_places(&table->counts.items[i - 1], &table->counts.items[i]) >= 0)
			return false;
	}
	return true;
}

void pm_count_table_sort(struct pm_count_table *table)
{
	pm_id_index_fini(&table->index);
	if (is_sorted(table))
		return;
	PM_VECTOR_SORT_BY_WORD(&table->counts, word_of_places, compare_places);
	struct pm_code_count *counts = table->counts.items;
	size_t kept = 0;
	for (size_t i = 0; i < table->counts.count; i++) {
		if (kept && compare_places(&counts[kept - 1], &counts[i]) == 0)
			add_to_entry(&counts[kept - 1], &counts[i]);
		else
			counts[kept++] = counts[i];
	}
	table->counts.count = kept;
}

void pm_count_table_fini(struct pm_count_table *table)
{
	pm_id_index_fini(&table->index);
	PM_VECTOR_FINI(&table->counts);
}

/** The "cycles" of "cycles:u" and "cpu_core/cycles/P". */
static const char *event_stem(const char *name, size_t *out_length)
{
	const char *slash = strchr(name, '/');
	if (slash && pm_text_starts_with(name, "cpu") && !memchr(name, '-', (size_t)(slash - name)))
		name = slash + 1;
	size_t length = strlen(name);
	size_t before_modifiers = length;
	while (before_modifiers && strchr("ukhIGHpPSDWeb", name[before_modifiers - 1]))
		before_modifiers--;
	if (before_modifiers && strchr(":/", name[before_modifiers - 1]))
		length = before_modifiers - 1;
	*out_length = length;
	return name;
}

bool pm_events_are_alike(const char *a, const char *b)
{
	size_t a_length;
	size_t b_length;
	a = event_stem(a, &a_length);
	b = event_stem(b, &b_length);
	return a_length == b_length && memcmp(a, b, a_length) == 0;
}

bool pm_branch_profile_has_stacks(const struct pm_branch_profile *profile)
{
	return profile->tables[PM_COUNT_BRANCH].counts.count ||
	       profile->tables[PM_COUNT_RANGE].counts.count;
}

struct pm_error *pm_branch_profile_set_event(struct pm_branch_profile *profile, const char *event,
					     bool has_branch_stacks)
{
	if (!event)
		return NULL;
	if (profile->event && !has_branch_stacks && !pm_branch_profile_has_stacks(profile) &&
	    !pm_events_are_alike(profile->event, event))
		return pm_error_new(PM_EREFUSED,
				    "samples of %s cannot be added to samples of %s; choose one "
				    "with --event, or convert the inputs apart",
				    event, profile->event);
	/* The least name, so that the order of the inputs does not show. */
	if (profile->event && strcmp(profile->event, event) <= 0)
		return NULL;
	char *copy = strdup(event);
	PM_TRY_ALLOC(copy);
	free(profile->event);
	profile->event = copy;
	return NULL;
}

static struct pm_error *add_table(struct pm_count_table *sum, const struct pm_count_table *part,
				  const uint32_t *modules, uint64_t weight)
{
	PM_TRY(pm_count_table_reserve(sum, part->counts.count));
	PM_VECTOR_EACH(count, &part->counts) {
		struct pm_code_count added = *count;
		added.from_module = modules[count->from_module];
		added.to_module = modules[count->to_module];
		added.count = pm_saturating_multiply(count->count, weight);
		added.mispredicted = pm_saturating_multiply(count->mispredicted, weight);
		added.newest = pm_saturating_multiply(count->newest, weight);
		PM_TRY(pm_count_table_add(sum, &added));
	}
	return NULL;
}

struct pm_error *pm_branch_profile_add_counts(struct pm_branch_profile *sum,
					      const struct pm_branch_profile *part,
					      const uint32_t *modules, uint64_t weight)
{
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		PM_TRY(add_table(&sum->tables[kind], &part->tables[kind], modules, weight));
	PM_TRY(add_table(&sum->burst_facts, &part->burst_facts, modules, weight));
	sum->plain_samples = pm_saturating_add(sum->plain_samples,
					       pm_saturating_multiply(part->plain_samples, weight));
	return NULL;
}

struct pm_error *pm_branch_profile_merge(struct pm_branch_profile *sum,
					 const struct pm_branch_profile *part, uint64_t weight)
{
	PM_TRY(pm_branch_profile_set_event(sum, part->event, pm_branch_profile_has_stacks(part)));
	PM_AUTO_FREE uint32_t *ids = calloc(part->modules.modules.count + 1, sizeof(*ids));
	PM_TRY_ALLOC(ids);
	PM_VECTOR_EACH(module, &part->modules.modules)
		PM_TRY(pm_module_table_add(&sum->modules, module, &ids[module->index]));
	return pm_branch_profile_add_counts(sum, part, ids, weight);
}

static int compare_modules(const void *a, const void *b)
{
	return pm_module_compare(a, b);
}

static struct pm_error *sort_table(void *tables, size_t kind, unsigned worker PM_UNUSED)
{
	pm_count_table_sort((struct pm_count_table *)tables + kind);
	return NULL;
}

static void renumber(struct pm_count_table *table, const uint32_t *modules)
{
	PM_VECTOR_EACH(count, &table->counts) {
		count->from_module = modules[count->from_module];
		count->to_module = modules[count->to_module];
	}
}

struct pm_error *pm_branch_profile_sort(struct pm_branch_profile *profile, unsigned jobs)
{
	PM_AUTO_FREE PM_VECTOR(struct pm_module) order = { 0 };
	PM_VECTOR_EACH(module, &profile->modules.modules)
		PM_TRY(PM_VECTOR_PUSH(&order, *module));
	PM_VECTOR_SORT(&order, compare_modules);
	PM_AUTO_FREE uint32_t *ids = calloc(order.count + 1, sizeof(*ids));
	PM_TRY_ALLOC(ids);
	PM_SCOPED(pm_module_table) other = { 0 };
	PM_VECTOR_EACH(module, &order)
		PM_TRY(pm_module_table_add(&other, module, &ids[module->index]));
	struct pm_module_table sorted = other;
	other = profile->modules;
	profile->modules = sorted;
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		renumber(&profile->tables[kind], ids);
	renumber(&profile->burst_facts, ids);
	pm_count_table_sort(&profile->burst_facts);
	return pm_parallel_for(jobs, PM_COUNT_KINDS, sort_table, profile->tables);
}

struct pm_error *pm_branch_profile_totals(const struct pm_branch_profile *profile,
					  enum pm_count_kind kind, uint64_t **out)
{
	uint64_t *totals = calloc(profile->modules.modules.count + 1, sizeof(*totals));
	PM_TRY_ALLOC(totals);
	PM_VECTOR_EACH(count, &profile->tables[kind].counts)
		totals[count->from_module] =
			pm_saturating_add(totals[count->from_module], count->count);
	*out = totals;
	return NULL;
}

bool pm_branch_profile_is_empty(const struct pm_branch_profile *profile)
{
	return !pm_branch_profile_has_stacks(profile) &&
	       !profile->tables[PM_COUNT_ADDRESS].counts.count;
}

void pm_branch_profile_fini(struct pm_branch_profile *profile)
{
	pm_module_table_fini(&profile->modules);
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		pm_count_table_fini(&profile->tables[kind]);
	pm_count_table_fini(&profile->burst_facts);
	free(profile->event);
	*profile = (struct pm_branch_profile){ 0 };
}

void pm_binary_counts_fini(struct pm_binary_counts *counts)
{
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
		pm_count_table_fini(&counts->tables[kind]);
}
