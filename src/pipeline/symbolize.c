#include "pipeline/symbolize.h"

#include "base/parallel.h"
#include "base/ranking.h"
#include "base/text.h"
#include "pipeline/stripped_files.h"
#include "resolve/namer.h"

/* Nearby addresses share a unit of debug info, so a task names neighbours in one module. */
#define LOCATIONS_PER_TASK 128
/* Without debug info a lookup is cheap: fewer than these are not worth starting a thread. */
#define SYMBOL_LOOKUPS_PER_THREAD 2000
#define REMEMBERED_DEPTH 16

struct request {
	uint64_t offset;
	uint32_t module;
	uint32_t location;
	uint32_t depth; /* of the answer */
};

struct task {
	struct request *requests;
	size_t count;
	size_t wave;
	size_t rank;				  /* among the tasks of its module */
	PM_VECTOR(struct pm_inline_frame) frames; /* the answers, one after another */
};

struct work {
	struct pm_stack_profile *profile;
	const struct pm_symbolize_options *options;
	PM_VECTOR(struct request) requests;
	PM_VECTOR(struct task) tasks;
};

/** Tasks for a limited number of modules, as their symbols and debug info are in use at once. */
struct wave {
	const struct work *work;
	struct task *tasks;
	size_t task_count;
	PM_VECTOR(struct pm_namer) namers; /* by worker */
};

static void work_fini(struct work *work)
{
	PM_VECTOR_FINI(&work->tasks);
	PM_VECTOR_FINI(&work->requests);
}

static void wave_fini(struct wave *wave)
{
	PM_VECTOR_EACH(namer, &wave->namers) {
		pm_namer_give_back(namer);
		pm_namer_fini(namer);
	}
	PM_VECTOR_FINI(&wave->namers);
	for (size_t i = 0; i < wave->task_count; i++)
		PM_VECTOR_FINI(&wave->tasks[i].frames);
}

static uint64_t word_of_request(const void *item)
{
	const struct request *request = item;
	return (uint64_t)request->module << 32 | PM_MIN(request->offset, UINT32_MAX);
}

static int compare_requests(const void *left, const void *right)
{
	const struct request *a = left;
	const struct request *b = right;
	return a->module != b->module ? PM_COMPARE(a->module, b->module) :
					PM_COMPARE(a->offset, b->offset);
}

/** Every module's first task comes first, so that threads load different files at the start. */
static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left;
	const struct task *b = right;
	if (a->wave != b->wave)
		return PM_COMPARE(a->wave, b->wave);
	return a->rank != b->rank ? PM_COMPARE(a->rank, b->rank) :
				    compare_requests(a->requests, b->requests);
}

static bool is_wanted(const struct work *work, uint32_t location)
{
	size_t depth;
	const struct pm_line *lines = pm_stack_profile_lines_of(work->profile, location, &depth);
	if (!pm_stack_profile_is_named(work->profile, location))
		return true;
	enum pm_module_kind kind = pm_stack_profile_module_of(work->profile, location)->kind;
	return !work->options->symbols_only && depth == 1 && !lines->line &&
	       (kind == PM_MODULE_KERNEL || kind == PM_MODULE_KERNEL_MODULE);
}

static struct pm_error *plan(struct work *work)
{
	const struct pm_stack_profile *profile = work->profile;
	for (uint32_t id = 0; id < pm_interner_count(&profile->locations); id++) {
		const struct pm_location *location = pm_stack_profile_location_at(profile, id);
		if (is_wanted(work, id))
			PM_TRY(PM_VECTOR_PUSH(
				&work->requests,
				(struct request){ location->offset, location->module, id }));
	}
	PM_VECTOR_SORT_BY_WORD(&work->requests, word_of_request, compare_requests);
	size_t module_count = 0;
	PM_VECTOR_EACH(request, &work->requests) {
		struct task *last =
			work->tasks.count ? &work->tasks.items[work->tasks.count - 1] : NULL;
		bool is_same_module = last && last->requests->module == request->module;
		if (is_same_module && last->count < LOCATIONS_PER_TASK) {
			last->count++;
			continue;
		}
		module_count += !is_same_module;
		struct task task = { request, 1, (module_count - 1) / PM_MANY_BORROWED,
				     is_same_module ? last->rank + 1 : 0 };
		PM_TRY(PM_VECTOR_PUSH(&work->tasks, task));
	}
	PM_VECTOR_SORT(&work->tasks, compare_tasks);
	return NULL;
}

static struct pm_error *answer(const struct work *work, struct pm_namer *namer, struct task *task,
			       struct request *request)
{
	const struct pm_frame frame = {
		.module = pm_stack_profile_module_at(work->profile, request->module),
		.offset = request->offset,
	};
	/* A name that came with the profile gives way only to debug info. */
	bool gains = true;
	if (pm_stack_profile_is_named(work->profile, request->location))
		PM_TRY(pm_namer_has_debug_info(namer, &frame, &gains));
	if (!gains)
		return NULL;
	struct pm_inline_stack stack;
	PM_TRY(pm_namer_name(namer, &frame,
			     work->options->symbols_only ? PM_DETAIL_NONE : PM_DETAIL_INLINES,
			     &stack));
	request->depth = (uint32_t)stack.depth - !pm_outermost(&stack)->name;
	for (size_t i = 0; i < request->depth; i++)
		PM_TRY(PM_VECTOR_PUSH(&task->frames, stack.frames[i]));
	return NULL;
}

static struct pm_error *run_task(void *context, size_t index, unsigned worker)
{
	struct wave *wave = context;
	struct task *task = &wave->tasks[index];
	for (size_t i = 0; i < task->count; i++)
		PM_TRY(answer(wave->work, &wave->namers.items[worker], task, &task->requests[i]));
	return NULL;
}

/** Comparing pointers finds most repeats, since neighbouring addresses get the same strings. */
static bool is_same_function(const struct pm_inline_frame *a, const struct pm_inline_frame *b)
{
	return a->name == b->name && a->system_name == b->system_name && a->file == b->file &&
	       a->start_line == b->start_line;
}

static struct pm_error *store_answers(struct pm_stack_profile *profile, const struct task *task)
{
	const struct pm_inline_frame *frame = task->frames.items;
	/* The functions of the previous answer, outermost first. The next often has them too. */
	struct {
		const struct pm_inline_frame *frame;
		uint32_t function;
	} last[REMEMBERED_DEPTH] = { 0 };
	for (size_t i = 0; i < task->count; i++) {
		const struct request *request = &task->requests[i];
		struct pm_line lines[PM_MAX_INLINE_DEPTH];
		for (size_t level = 0; level < request->depth; level++, frame++) {
			size_t place = (request->depth - 1 - level) % REMEMBERED_DEPTH;
			if (!last[place].frame || !is_same_function(last[place].frame, frame))
				PM_TRY(pm_stack_profile_function(
					profile, frame->name, frame->system_name, frame->file,
					frame->start_line, &last[place].function));
			last[place].frame = frame;
			lines[level] = (struct pm_line){ .function = last[place].function,
							 .line = frame->line,
							 .column = frame->column };
		}
		if (request->depth)
			PM_TRY(pm_stack_profile_line_list(
				profile, lines, request->depth,
				&profile->lines.items[request->location]));
	}
	return NULL;
}

static struct pm_error *run_wave(struct wave *wave, enum pm_naming_style style)
{
	const struct pm_symbolize_options *options = wave->work->options;
	size_t jobs = PM_MIN(PM_MAX(options->jobs, 1), PM_MAX_JOBS);
	if (options->symbols_only)
		jobs = PM_MIN(jobs, 1 + wave->work->requests.count / SYMBOL_LOOKUPS_PER_THREAD);
	while (wave->namers.count < jobs)
		PM_TRY(PM_VECTOR_PUSH(&wave->namers,
				      (struct pm_namer){ options->binaries, style }));
	PM_TRY(pm_parallel_for((unsigned)jobs, wave->task_count, run_task, wave));
	for (size_t i = 0; i < wave->task_count; i++)
		PM_TRY(store_answers(wave->work->profile, &wave->tasks[i]));
	return NULL;
}

static struct pm_error *name_locations(struct pm_stack_profile *profile,
				       const struct pm_symbolize_options *options,
				       enum pm_naming_style style)
{
	PM_SCOPED(work) work = { .profile = profile, .options = options };
	PM_TRY(plan(&work));
	struct task *tasks = work.tasks.items;
	for (size_t first = 0, end = 0; first < work.tasks.count; first = end) {
		while (end < work.tasks.count && tasks[end].wave == tasks[first].wave)
			end++;
		PM_SCOPED(wave) wave = { &work, tasks + first, end - first };
		PM_TRY(run_wave(&wave, style));
	}
	return pm_binaries_check(options->binaries);
}

struct pm_error *pm_stack_profile_symbolize(struct pm_stack_profile *profile,
					    const struct pm_symbolize_options *options)
{
	PM_TRY(name_locations(profile, options, PM_NAMING_PROFILE));
	return pm_note_stripped_files(profile, options->binaries, options->notes, options->jobs);
}

/** Whether @text spells names with their parameters, as a trace.zip does and perf does not. */
static struct pm_error *has_full_names(const struct pm_stack_profile *text,
				       const struct pm_stack_profile *profile,
				       struct pm_namer *perf_namer, bool *out)
{
	*out = false;
	for (uint32_t id = 0; id < pm_interner_count(&profile->functions) && !*out; id++) {
		const struct pm_function *function = pm_stack_profile_function_at(profile, id);
		const char *name = pm_stack_profile_text(profile, function->name);
		const char *brief;
		uint32_t found;
		if (function->name == function->system_name || !function->system_name ||
		    !pm_interner_find(&text->strings, name, strlen(name), &found))
			continue;
		PM_TRY(pm_namer_spell(
			perf_namer, pm_stack_profile_text(profile, function->system_name), &brief));
		*out = strchr(name, '(') && !pm_text_equal(name, brief);
	}
	return NULL;
}

/** Leaves @location the names that it came with, in the style of @namer. */
static struct pm_error *respell(struct pm_stack_profile *profile, uint32_t location,
				struct pm_namer *namer, bool drops_inlines)
{
	size_t depth;
	profile->lines.items[location] =
		pm_stack_profile_location_at(profile, location)->given_lines;
	const struct pm_line *given = pm_stack_profile_lines_of(profile, location, &depth);
	PM_AUTO_FREE PM_VECTOR(struct pm_line) lines = { 0 };
	for (size_t i = drops_inlines && depth ? depth - 1 : 0; i < depth; i++) {
		struct pm_line line = given[i];
		const struct pm_function *old =
			pm_stack_profile_function_at(profile, line.function);
		const char *system_name = pm_stack_profile_text(profile, old->system_name);
		const char *name = pm_stack_profile_text(profile, old->name);
		if (old->system_name && old->name != old->system_name)
			PM_TRY(pm_namer_spell(namer, system_name, &name));
		PM_TRY(pm_stack_profile_function(profile, name, system_name,
						 pm_stack_profile_text(profile, old->file),
						 old->start_line, &line.function));
		PM_TRY(PM_VECTOR_PUSH(&lines, line));
	}
	return pm_stack_profile_line_list(profile, lines.items, lines.count,
					  &profile->lines.items[location]);
}

bool pm_stack_profile_has_inline_frames(const struct pm_stack_profile *profile)
{
	size_t depth = 0;
	for (uint32_t location = 0; depth < 2 && location < profile->lines.count; location++)
		pm_stack_profile_lines_of(profile, location, &depth);
	return depth > 1;
}

struct pm_error *pm_stack_profiles_name_alike(struct pm_stack_profile *a,
					      struct pm_stack_profile *b,
					      struct pm_binaries *binaries, unsigned jobs)
{
	if (a->is_script_text == b->is_script_text)
		return NULL;
	const struct pm_stack_profile *text = a->is_script_text ? a : b;
	struct pm_stack_profile *profile = a->is_script_text ? b : a;
	const struct pm_symbolize_options options = {
		.binaries = binaries,
		.jobs = jobs,
		.symbols_only = !pm_stack_profile_has_inline_frames(text),
	};
	PM_SCOPED(pm_namer) perf_namer = { .style = PM_NAMING_PERF };
	PM_SCOPED(pm_namer) profile_namer = { .style = PM_NAMING_PROFILE };
	bool is_full;
	PM_TRY(has_full_names(text, profile, &perf_namer, &is_full));
	struct pm_namer *namer = is_full ? &profile_namer : &perf_namer;
	for (uint32_t location = 0; location < profile->lines.count; location++)
		PM_TRY(respell(profile, location, namer, options.symbols_only));
	return name_locations(profile, &options, namer->style);
}
