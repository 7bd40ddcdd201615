/* The order in which a compiler profile is written, which is LLVM's. */
#include "profile/compiler_profile.h"

#include "base/parallel.h"
#include "base/ranking.h"

#define INSTANCES_PER_TASK 1024

/** They are sorted side by side. No two of the sorts set the same field. */
struct lists {
	struct pm_compiler_profile *profile;
	const struct pm_instance **instances;
	const struct pm_line_count **lines;
	const struct pm_call_target **targets;
};

int pm_line_key_compare(struct pm_line_key a, struct pm_line_key b)
{
	return PM_COMPARE(pm_line_key_word(a), pm_line_key_word(b));
}

static int compare_names(const struct pm_compiler_profile *profile, uint32_t a, uint32_t b)
{
	size_t a_size = pm_interner_size(&profile->names, a);
	size_t b_size = pm_interner_size(&profile->names, b);
	if ((profile->traits & PM_TRAIT_HASHED_NAMES) && a_size != b_size)
		return PM_COMPARE(a_size, b_size);
	return a == b ?
		       0 :
		       strcmp(pm_compiler_name_text(profile, a), pm_compiler_name_text(profile, b));
}

int pm_compiler_compare_contexts(const struct pm_compiler_profile *profile,
				 const struct pm_instance *a, const struct pm_instance *b)
{
	const struct pm_caller *a_callers;
	const struct pm_caller *b_callers;
	size_t a_count = pm_compiler_callers_of(profile, a, &a_callers);
	size_t b_count = pm_compiler_callers_of(profile, b, &b_callers);
	for (size_t i = 0; i <= PM_MIN(a_count, b_count); i++) {
		struct pm_caller left = i < a_count ? a_callers[i] : (struct pm_caller){ a->name };
		struct pm_caller right = i < b_count ? b_callers[i] : (struct pm_caller){ b->name };
		int order = compare_names(profile, left.name, right.name);
		if (!order)
			order = pm_line_key_compare(left.site, right.site);
		if (order)
			return order;
	}
	return PM_COMPARE(a_count, b_count);
}

/** Functions come last, as their parent is the highest number. */
static int compare_instances(const void *left, const void *right, void *profile)
{
	const struct pm_instance *a = *(const struct pm_instance *const *)left;
	const struct pm_instance *b = *(const struct pm_instance *const *)right;
	int order = PM_COMPARE(a->parent, b->parent);
	if (!order)
		order = a->parent == PM_NO_INSTANCE ? PM_COMPARE(b->total, a->total) :
						      pm_line_key_compare(a->site, b->site);
	return order ? order : pm_compiler_compare_contexts(profile, a, b);
}

static uint64_t word_of_line(const void *item)
{
	const struct pm_line_count *line = *(const struct pm_line_count *const *)item;
	return pm_line_key_word(line->key);
}

static int compare_targets(const void *left, const void *right, void *profile)
{
	const struct pm_call_target *a = *(const struct pm_call_target *const *)left;
	const struct pm_call_target *b = *(const struct pm_call_target *const *)right;
	int order = PM_COMPARE(a->line, b->line);
	if (!order)
		order = PM_COMPARE(b->count, a->count);
	return order ? order : compare_names(profile, a->name, b->name);
}

static void *pointer_list(struct pm_compiler_profile *profile, size_t count)
{
	return pm_arena_allocate(&profile->order, (count + 1) * sizeof(void *));
}

static void order_instances(struct pm_compiler_profile *profile, const struct pm_instance **list)
{
	size_t count = profile->instances.count;
	for (size_t i = 0; i < count; i++) {
		list[i] = &profile->instances.items[i];
		profile->instances.items[i].inlined_count = 0;
	}
	pm_sort_with((void *)list, count, sizeof(*list), compare_instances, profile);
	size_t done = 0;
	for (; done < count && list[done]->parent != PM_NO_INSTANCE; done++) {
		struct pm_instance *parent = &profile->instances.items[list[done]->parent];
		if (!parent->inlined_count++)
			parent->inlined = &list[done];
	}
	profile->functions = &list[done];
	profile->function_count = count - done;
}

/** Gives each instance its stretch of @list, unsorted. */
static void group_lines(struct pm_compiler_profile *profile, const struct pm_line_count **list)
{
	struct pm_instance *instances = profile->instances.items;
	PM_VECTOR_EACH(instance, &profile->instances)
		instance->line_count = 0;
	PM_VECTOR_EACH(line, &profile->lines)
		instances[line->instance].line_count++;
	PM_VECTOR_EACH(instance, &profile->instances) {
		instance->lines = list;
		list += instance->line_count;
		instance->line_count = 0;
	}
	PM_VECTOR_EACH(line, &profile->lines)
		instances[line->instance].lines[instances[line->instance].line_count++] = line;
}

static struct pm_error *order_lines(void *context, size_t start, size_t end)
{
	const struct pm_compiler_profile *profile = context;
	for (size_t i = start; i < end; i++) {
		const struct pm_instance *instance = &profile->instances.items[i];
		pm_sort_by_word((void *)instance->lines, instance->line_count,
				sizeof(*instance->lines), word_of_line, NULL);
	}
	return NULL;
}

static void order_targets(struct pm_compiler_profile *profile, const struct pm_call_target **list)
{
	size_t count = profile->targets.count;
	PM_VECTOR_EACH(line, &profile->lines)
		line->target_count = 0;
	for (size_t i = 0; i < count; i++)
		list[i] = &profile->targets.items[i];
	pm_sort_with((void *)list, count, sizeof(*list), compare_targets, profile);
	for (size_t i = 0; i < count; i++) {
		struct pm_line_count *line = &profile->lines.items[list[i]->line];
		if (!line->target_count++)
			line->targets = &list[i];
	}
}

static struct pm_error *order_list(void *context, size_t task, unsigned worker PM_UNUSED)
{
	const struct lists *lists = context;
	if (task == 0)
		order_instances(lists->profile, lists->instances);
	else
		order_targets(lists->profile, lists->targets);
	return NULL;
}

struct pm_error *pm_compiler_profile_order(struct pm_compiler_profile *profile, unsigned jobs)
{
	pm_arena_fini(&profile->order);
	struct lists lists = {
		.profile = profile,
		.instances = (const struct pm_instance **)pointer_list(profile,
								       profile->instances.count),
		.lines = (const struct pm_line_count **)pointer_list(profile, profile->lines.count),
		.targets = (const struct pm_call_target **)pointer_list(profile,
									profile->targets.count),
	};
	PM_TRY_ALLOC(lists.instances && lists.lines && lists.targets);
	group_lines(profile, lists.lines);
	PM_TRY(pm_parallel_for(jobs, 2, order_list, &lists));
	return pm_parallel_for_ranges(jobs, profile->instances.count, INSTANCES_PER_TASK,
				      order_lines, profile);
}

static int compare_name_ids(const void *a, const void *b, void *profile)
{
	return compare_names(profile, *(const uint32_t *)a, *(const uint32_t *)b);
}

struct pm_error *pm_name_table_init(struct pm_name_table *table,
				    const struct pm_compiler_profile *profile)
{
	PM_TRY(PM_VECTOR_RESIZE(&table->places, pm_interner_count(&profile->names)));
	uint32_t *is_used = table->places.items;
	PM_VECTOR_EACH(instance, &profile->instances) {
		const struct pm_caller *callers;
		for (size_t i = pm_compiler_callers_of(profile, instance, &callers); i-- > 0;)
			is_used[callers[i].name] = true;
		is_used[instance->name] = true;
	}
	PM_VECTOR_EACH(target, &profile->targets)
		is_used[target->name] = true;
	for (uint32_t name = 0; name < table->places.count; name++) {
		if (is_used[name])
			PM_TRY(PM_VECTOR_PUSH(&table->sorted, name));
	}
	pm_sort_with(table->sorted.items, table->sorted.count, sizeof(uint32_t), compare_name_ids,
		     (void *)profile);
	for (uint32_t place = 0; place < table->sorted.count; place++)
		table->places.items[table->sorted.items[place]] = place;
	return NULL;
}

void pm_name_table_fini(struct pm_name_table *table)
{
	PM_VECTOR_FINI(&table->sorted);
	PM_VECTOR_FINI(&table->places);
}
