#include "pgo/line_profile.h"

#include "base/parallel.h"
#include "base/ranking.h"
#include "pgo/clang_names.h"
#include "pgo/line_mapper.h"

#define BRANCHES_PER_TASK 1024

struct worker {
	struct pm_line_mapper *mapper;
	struct pm_compiler_profile part; /* the first worker fills the result instead */
};

struct work {
	struct pm_line_plan plan;
	PM_VECTOR(struct pm_family_member) members;
	PM_VECTOR(size_t) family_ends; /* in `members` */
	PM_VECTOR(struct worker) workers;
};

static void work_fini(struct work *work)
{
	PM_VECTOR_EACH(worker, &work->workers) {
		pm_line_mapper_free(worker->mapper);
		pm_compiler_profile_fini(&worker->part);
	}
	PM_VECTOR_FINI(&work->workers);
	PM_VECTOR_FINI(&work->family_ends);
	PM_VECTOR_FINI(&work->members);
	pm_hot_functions_fini(&work->plan.hot);
}

struct pm_error *pm_line_profile_raise_to_calls(struct pm_compiler_profile *profile)
{
	PM_AUTO_FREE uint64_t *calls = calloc(profile->lines.count + 1, sizeof(*calls));
	PM_TRY_ALLOC(calls);
	PM_VECTOR_EACH(target, &profile->targets) {
		struct pm_line_count *line = &profile->lines.items[target->line];
		calls[target->line] = pm_saturating_add(calls[target->line], target->count);
		if (!profile->instances.items[line->instance].depth)
			line->count = PM_MAX(line->count, calls[target->line]);
	}
	return NULL;
}

/**
 * A function that is called seldom and runs for long has counts, while no sample saw it entered.
 * GCC would take it for never called, and its loops for cold. But it was entered, and a line of it
 * that has no count may have run as often.
 */
static struct pm_error *repair_entries(struct pm_compiler_profile *profile)
{
	enum { RAN = 1, WAS_NOT_SEEN_ENTERED = 2 };
	struct pm_instance *instances = profile->instances.items;
	PM_AUTO_FREE uint8_t *marks = calloc(profile->instances.count + 1, sizeof(*marks));
	PM_TRY_ALLOC(marks);
	PM_VECTOR_EACH(line, &profile->lines) {
		for (uint32_t id = line->instance;
		     line->count && id != PM_NO_INSTANCE && !marks[id]; id = instances[id].parent)
			marks[id] = RAN;
	}
	for (uint32_t id = 0; id < profile->instances.count; id++) {
		struct pm_instance *instance = &instances[id];
		if (instance->depth) {
			marks[id] |= marks[id] ? marks[instance->parent] : 0;
		} else if (marks[id] && !instance->head) {
			marks[id] |= WAS_NOT_SEEN_ENTERED;
			instance->head = 1;
		}
	}
	PM_VECTOR_EACH(line, &profile->lines) {
		if (marks[line->instance] & WAS_NOT_SEEN_ENTERED)
			line->count = PM_MAX(line->count, 1);
	}
	return NULL;
}

static struct pm_error *add_workers(struct work *work, struct pm_compiler_profile *result)
{
	size_t count = PM_MIN(PM_MAX(work->plan.options->jobs, 1), PM_MAX_JOBS);
	PM_TRY(PM_VECTOR_RESIZE(&work->workers, count));
	PM_VECTOR_EACH(worker, &work->workers)
		PM_TRY(pm_line_mapper_new(&work->plan,
					  worker == work->workers.items ? result : &worker->part,
					  &worker->mapper));
	return NULL;
}

static uint64_t family_of(const void *member)
{
	return ((const struct pm_family_member *)member)->family;
}

static struct pm_error *find_family(void *context, size_t index, unsigned worker)
{
	const struct work *work = context;
	struct pm_family_member *member = &work->members.items[index];
	member->function = &work->plan.hot.list.items[index];
	return pm_line_mapper_family(work->workers.items[worker].mapper, member->function,
				     &member->family);
}

static struct pm_error *find_families(struct work *work)
{
	PM_TRY(PM_VECTOR_RESIZE(&work->members, work->plan.hot.list.count));
	PM_TRY(pm_parallel_for(work->plan.options->jobs, work->members.count, find_family, work));
	PM_VECTOR_SORT_BY_WORD(&work->members, family_of, NULL);
	const struct pm_family_member *members = work->members.items;
	for (size_t end = 1; end <= work->members.count; end++) {
		if (end == work->members.count || members[end].family != members[end - 1].family)
			PM_TRY(PM_VECTOR_PUSH(&work->family_ends, end));
	}
	return NULL;
}

/** Families differ much in size, so they go first; the small tasks of calls then even the load. */
static struct pm_error *run_task(void *context, size_t task, unsigned worker)
{
	const struct work *work = context;
	struct pm_line_mapper *mapper = work->workers.items[worker].mapper;
	if (task < work->family_ends.count) {
		size_t start = task ? work->family_ends.items[task - 1] : 0;
		return pm_line_mapper_add_family(mapper, work->members.items + start,
						 work->family_ends.items[task] - start);
	}
	const struct pm_count_table *branches = &work->plan.counts->tables[PM_COUNT_BRANCH];
	size_t first = (task - work->family_ends.count) * BRANCHES_PER_TASK;
	for (size_t i = first; i < PM_MIN(first + BRANCHES_PER_TASK, branches->counts.count); i++)
		PM_TRY(pm_line_mapper_add_call(mapper, &branches->counts.items[i]));
	return NULL;
}

static struct pm_error *add_up_parts(const struct work *work, struct pm_compiler_profile *result)
{
	size_t lines = result->lines.count;
	PM_VECTOR_EACH(worker, &work->workers)
		lines += worker->part.lines.count;
	PM_TRY(PM_VECTOR_RESERVE(&result->lines, lines));
	PM_TRY(pm_id_index_reserve(&result->line_index, lines));
	PM_VECTOR_EACH(worker, &work->workers) {
		worker->part.traits = result->traits;
		PM_TRY(pm_compiler_profile_merge(result, &worker->part, 1, NULL));
	}
	return NULL;
}

struct pm_error *pm_line_profile_build(const struct pm_binary_counts *counts,
				       const struct pm_line_options *options,
				       struct pm_compiler_profile *profile,
				       struct pm_line_report *out)
{
	PM_SCOPED(work) work = { .plan = { counts, options } };
	PM_TRY(pm_hot_functions_init(&work.plan.hot, counts, options));
	PM_TRY(add_workers(&work, profile));
	PM_TRY(find_families(&work));
	size_t call_tasks = 1 + counts->tables[PM_COUNT_BRANCH].counts.count / BRANCHES_PER_TASK;
	PM_TRY(pm_parallel_for(options->jobs, work.family_ends.count + call_tasks, run_task,
			       &work));
	*out = (struct pm_line_report){ work.plan.hot.hot_count, work.plan.hot.total_count };
	PM_VECTOR_EACH(worker, &work.workers)
		pm_line_mapper_report(worker->mapper, out);
	PM_TRY(add_up_parts(&work, profile));
	if (options->suffixes == PM_SUFFIXES_LLVM)
		PM_TRY(pm_clang_names_apply(profile));
	/* Calls come from branch stacks, and have no common scale with plain samples. */
	if (options->kind != PM_COUNT_RANGE)
		return NULL;
	return options->compiler == PM_COMPILER_LLVM ? pm_line_profile_raise_to_calls(profile) :
						       repair_entries(profile);
}
