#include "pipeline/symbolize.h"

#include "base/parallel.h"
#include "base/ranking.h"
#include "base/text.h"
#include "pipeline/stripped_files.h"
#include "profile/named.h"
#include "resolve/namer.h"

/* Neighbours share a unit of debug info, so a task is a run of them in one module. */
#define LOCATIONS_PER_TASK 128
/* Without debug info a lookup is so cheap that a thread pays only for this many. */
#define SYMBOL_LOOKUPS_PER_THREAD 2000
#define REMEMBERED_DEPTH 16

struct request {
	uint64_t offset;
	uint32_t module;
	uint32_t location;
	uint32_t depth; /* of the answer */
};

struct named_frame {
	const char *name;
	const char *system_name;
	const char *file;
	uint32_t start_line;
	uint32_t line;
	uint32_t column;
};

struct task {
	struct request *requests;
	size_t count;
	size_t rank;			      /* among the tasks of its module */
	PM_VECTOR(struct named_frame) frames; /* the answers, one after another */
};

struct work {
	struct pm_stack_profile *profile;
	const struct pm_symbolize_options *options;
	PM_VECTOR(struct request) requests;
	PM_VECTOR(struct task) tasks;
	struct pm_symbolizer *symbolizers[PM_MAX_JOBS];
};

static void work_fini(struct work *work)
{
	PM_VECTOR_EACH(task, &work->tasks)
		PM_VECTOR_FINI(&task->frames);
	PM_VECTOR_FINI(&work->tasks);
	PM_VECTOR_FINI(&work->requests);
	for (size_t i = 0; i < PM_MAX_JOBS; i++)
		pm_symbolizer_free(work->symbolizers[i]);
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
	return a->rank != b->rank ? PM_COMPARE(a->rank, b->rank) :
				    compare_requests(a->requests, b->requests);
}

static bool is_wanted(const struct work *work, uint32_t location)
{
	size_t depth;
	const struct pm_line *lines = pm_stack_profile_lines_of(work->profile, location, &depth);
	if (!pm_stack_profile_is_named(work->profile, location))
		return true;
	uint32_t module = pm_stack_profile_location_at(work->profile, location)->module;
	enum pm_module_kind kind = pm_stack_profile_module_at(work->profile, module)->kind;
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
	PM_VECTOR_EACH(request, &work->requests) {
		struct task *last =
			work->tasks.count ? &work->tasks.items[work->tasks.count - 1] : NULL;
		bool is_same_module = last && last->requests->module == request->module;
		if (is_same_module && last->count < LOCATIONS_PER_TASK) {
			last->count++;
			continue;
		}
		struct task task = { request, 1, is_same_module ? last->rank + 1 : 0 };
		PM_TRY(PM_VECTOR_PUSH(&work->tasks, task));
	}
	PM_VECTOR_SORT(&work->tasks, compare_tasks);
	return NULL;
}

/**
 * The function that is not inlined goes by its symbol, as in perf and without debug info: DWARF
 * may know it by a bare or an internal name. Go is the exception, since its compiler looks up the
 * name that DWARF has, and its linker rewrites some for the symbol table.
 */
static bool prefers_symbol(const struct pm_source_stack *stack)
{
	return !*stack->frames[stack->depth - 1].name ||
	       !pm_text_starts_with(stack->producer, "Go ");
}

static struct pm_error *answer(const struct work *work, struct pm_symbolizer *symbolizer,
			       struct task *task, struct request *request)
{
	const struct pm_module *module = pm_stack_profile_module_at(work->profile, request->module);
	const struct pm_source_stack *stack = NULL;
	if (!work->options->symbols_only)
		PM_TRY(pm_symbolizer_source(symbolizer, module, request->offset, &stack));
	if (pm_stack_profile_is_named(work->profile, request->location) && !(stack && stack->depth))
		return NULL;
	struct pm_name symbol;
	PM_TRY(pm_symbolizer_name(symbolizer, module, request->offset, &symbol));
	size_t first = task->frames.count;
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct pm_source_frame *source = &stack->frames[i];
		bool is_symbol = i + 1 == stack->depth && symbol.name && !symbol.is_stand_in &&
				 prefers_symbol(stack);
		struct named_frame frame = {
			.name = symbol.name,
			.system_name = is_symbol ? symbol.system_name : source->name,
			.file = source->file,
			.start_line = source->declaration_line,
			.line = source->line,
			.column = source->column,
		};
		if (!is_symbol && source->qualified_name)
			frame.name = source->qualified_name;
		else if (!is_symbol)
			PM_TRY(pm_symbolizer_demangle(symbolizer, source->name, &frame.name));
		if (*frame.system_name)
			PM_TRY(PM_VECTOR_PUSH(&task->frames, frame));
	}
	if (task->frames.count == first && symbol.name)
		PM_TRY(PM_VECTOR_PUSH(&task->frames,
				      (struct named_frame){ symbol.name, symbol.system_name, "" }));
	request->depth = (uint32_t)(task->frames.count - first);
	return NULL;
}

static struct pm_error *run_task(void *context, size_t index, unsigned worker)
{
	struct work *work = context;
	struct task *task = &work->tasks.items[index];
	if (!work->symbolizers[worker])
		PM_TRY(pm_symbolizer_new(work->options->binaries, &work->symbolizers[worker]));
	for (size_t i = 0; i < task->count; i++)
		PM_TRY(answer(work, work->symbolizers[worker], task, &task->requests[i]));
	return NULL;
}

/** By address, which finds most repeats, since neighbours get the very same strings. */
static bool is_same_function(const struct named_frame *a, const struct named_frame *b)
{
	return a->name == b->name && a->system_name == b->system_name && a->file == b->file &&
	       a->start_line == b->start_line;
}

static struct pm_error *store_answers(struct pm_stack_profile *profile, const struct task *task)
{
	const struct named_frame *frame = task->frames.items;
	/* Those of the last answer, from the outermost on. */
	struct {
		const struct named_frame *frame;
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

struct pm_error *pm_stack_profile_symbolize(struct pm_stack_profile *profile,
					    const struct pm_symbolize_options *options)
{
	PM_SCOPED(work) work = { .profile = profile, .options = options };
	PM_TRY(plan(&work));
	size_t jobs = PM_MIN(PM_MAX(options->jobs, 1), PM_MAX_JOBS);
	if (options->symbols_only)
		jobs = PM_MIN(jobs, 1 + work.requests.count / SYMBOL_LOOKUPS_PER_THREAD);
	PM_TRY(pm_parallel_for((unsigned)jobs, work.tasks.count, run_task, &work));
	PM_VECTOR_EACH(task, &work.tasks)
		PM_TRY(store_answers(profile, task));
	PM_TRY(pm_binaries_check(options->binaries));
	return pm_note_stripped_files(profile, options);
}
