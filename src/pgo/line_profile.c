#include "pgo/line_profile.h"

#include "base/parallel.h"
#include "base/ranking.h"
#include "pgo/clang_names.h"
#include "pgo/line_mapper.h"

#define FLOW_SENSITIVE_MARK "__llvm_fs_discriminator__"
#define LOWEST_THRESHOLD 10
#define BRANCHES_PER_TASK 1024

struct worker {
	struct pm_line_mapper *mapper;
	struct pm_compiler_profile part; /* the first worker fills the result instead */
};

struct work {
	struct pm_line_plan plan;
	struct pm_hot_functions hot;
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
	pm_hot_functions_fini(&work->hot);
	pm_map_fini(&work->plan.hot_by_address);
	pm_coverage_fini(&work->plan.coverage);
}

struct pm_error *pm_compiler_raise_lines_to_calls(struct pm_compiler_profile *profile)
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

uint64_t pm_line_options_threshold(const struct pm_line_options *options,
				   const struct pm_coverage *coverage)
{
	if (!options->smallest_share)
		return 0;
	double total = (double)pm_coverage_heat(coverage, 0, UINT64_MAX).sum;
	double threshold = PM_MIN(total * options->smallest_share, (double)INT64_MAX);
	return PM_MAX((uint64_t)threshold, LOWEST_THRESHOLD);
}

bool pm_line_options_are_flow_sensitive(const struct pm_line_options *options,
					struct pm_binary *binary)
{
	uint64_t mark;
	return options->is_flow_sensitive ||
	       pm_binary_symbol_value(binary, FLOW_SENSITIVE_MARK, &mark);
}

static struct pm_error *find_hot_functions(struct work *work)
{
	struct pm_line_plan *plan = &work->plan;
	PM_TRY(pm_coverage_init(&plan->coverage, plan->counts, plan->options->kind,
				plan->options->jobs));
	PM_TRY(pm_hot_functions_init(&work->hot, plan->counts->binary, &plan->coverage,
				     pm_line_options_threshold(plan->options, &plan->coverage)));
	PM_VECTOR_EACH(function, &work->hot.list) {
		struct pm_map_entry *entry =
			pm_map_entry(&plan->hot_by_address, function->symbol->elf_addr);
		PM_TRY_ALLOC(entry);
		entry->pointer = function;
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
	member->function = &work->hot.list.items[index];
	return pm_line_mapper_family(work->workers.items[worker].mapper, member->function,
				     &member->family);
}

static struct pm_error *find_families(struct work *work)
{
	PM_TRY(PM_VECTOR_RESIZE(&work->members, work->hot.list.count));
	PM_TRY(pm_parallel_for(work->plan.options->jobs, work->members.count, find_family, work));
	PM_VECTOR_SORT_BY_WORD(&work->members, family_of, NULL);
	const struct pm_family_member *members = work->members.items;
	for (size_t end = 1; end <= work->members.count; end++) {
		if (end == work->members.count || members[end].family != members[end - 1].family)
			PM_TRY(PM_VECTOR_PUSH(&work->family_ends, end));
	}
	return NULL;
}

/** Families come first. They differ much in size, which the even shares of calls make up for. */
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

struct pm_error *pm_compiler_count_lines(const struct pm_binary_counts *counts,
					 const struct pm_line_options *options,
					 struct pm_compiler_profile *profile,
					 struct pm_line_report *out)
{
	PM_SCOPED(work) work = {
		.plan = { counts, options,
			  pm_line_options_are_flow_sensitive(options, counts->binary) },
	};
	bool is_for_llvm = options->compiler == PM_COMPILER_LLVM;
	profile->compiler = options->compiler;
	if (is_for_llvm && work.plan.is_flow_sensitive)
		profile->traits |= PM_TRAIT_FLOW_SENSITIVE;
	PM_TRY(find_hot_functions(&work));
	PM_TRY(add_workers(&work, profile));
	PM_TRY(find_families(&work));
	size_t call_tasks = 1 + counts->tables[PM_COUNT_BRANCH].counts.count / BRANCHES_PER_TASK;
	PM_TRY(pm_parallel_for(options->jobs, work.family_ends.count + call_tasks, run_task,
			       &work));
	*out = (struct pm_line_report){ work.hot.hot_count, work.hot.total_count };
	PM_VECTOR_EACH(worker, &work.workers)
		pm_line_mapper_report(worker->mapper, out);
	PM_TRY(add_up_parts(&work, profile));
	if (options->suffixes == PM_SUFFIXES_LLVM)
		PM_TRY(pm_compiler_name_for_clang(profile));
	/* Calls come from branch stacks, and have no common scale with plain samples. */
	bool has_calls = is_for_llvm && options->kind == PM_COUNT_RANGE;
	return has_calls ? pm_compiler_raise_lines_to_calls(profile) : NULL;
}

struct pm_error *pm_compiler_list_cold_symbols(struct pm_compiler_profile *profile,
					       struct pm_binary *binary)
{
	const struct pm_symbol *symbols;
	size_t count;
	PM_TRY(pm_binary_symbols(binary, &symbols, &count));
	for (const struct pm_symbol *symbol = symbols; count--; symbol++) {
		size_t length = pm_name_length(symbol->name, PM_SUFFIXES_LLVM);
		uint32_t id;
		if (!symbol->is_plt && !symbol->is_unsized &&
		    !pm_interner_find(&profile->names, symbol->name, length, &id))
			PM_TRY(pm_interner_add(&profile->cold_symbols, symbol->name, length, &id));
	}
	return NULL;
}
