#include "inspect/info/survey.h"

#include "object/jit/details.h"
#include "object/source.h"
#include "pipeline/branch_counter.h"
#include "pipeline/count_branches.h"

/* Load, store, prefetch or execute. --call-graph dwarf turns the field on too, saying "none". */
#define DATA_SOURCE_ACCESS_BITS 0x1e

struct surveying {
	struct pm_survey survey;
	pm_survey_printer *print;
	bool is_verbose;
	struct pm_buffer *out;
	struct pm_branch_tally *burst_facts;
	struct pm_branch_profile branches; /* only those facts */
};

static void tallies_fini(void *state)
{
	struct pm_tallies *tallies = state;
	PM_VECTOR_FINI(&tallies->events);
	PM_VECTOR_FINI(&tallies->binaries);
	pm_interner_fini(&tallies->thread_keys);
	PM_VECTOR_FINI(&tallies->threads);
}

static void surveying_fini(struct surveying *surveying)
{
	tallies_fini(&surveying->survey.tallies);
	pm_machine_facts_fini(&surveying->survey.facts);
	PM_VECTOR_FINI(&surveying->survey.types);
	pm_arena_fini(&surveying->survey.remarks);
	pm_burst_review_fini(&surveying->survey.bursts);
	pm_branch_tally_free(surveying->burst_facts);
	pm_branch_profile_fini(&surveying->branches);
}

static struct pm_error *count_event(struct pm_tallies *tallies, size_t index,
				    struct pm_stack_count count)
{
	if (index >= tallies->events.count)
		PM_TRY(PM_VECTOR_RESIZE(&tallies->events, index + 1));
	pm_count_add(&tallies->events.items[index], count);
	return NULL;
}

static struct pm_error *count_binary(struct pm_tallies *tallies, const struct pm_module *module,
				     uint64_t samples)
{
	if (module->index >= tallies->binaries.count)
		PM_TRY(PM_VECTOR_RESIZE(&tallies->binaries, module->index + 1));
	tallies->binaries.items[module->index].module = module;
	tallies->binaries.items[module->index].samples += samples;
	return NULL;
}

static struct pm_error *count_thread(struct pm_tallies *tallies, struct pm_thread_tally thread)
{
	uint32_t id;
	PM_TRY(pm_interner_add(&tallies->thread_keys, &thread,
			       offsetof(struct pm_thread_tally, samples), &id));
	if (id == tallies->threads.count)
		return PM_VECTOR_PUSH(&tallies->threads, thread);
	tallies->threads.items[id].samples += thread.samples;
	return NULL;
}

static void count_jit(struct pm_tallies *tallies, const struct pm_view *view,
		      const struct pm_stack *stack)
{
	const struct pm_frame *leaf = stack->frames;
	if (pm_stack_is_cut_in_jit(stack))
		pm_jit_cuts_count(&tallies->jit_cuts, view);
	if (!pm_frame_is_jit(leaf))
		return;
	tallies->jit_samples++;
	tallies->named_jit_samples += leaf->code != NULL;
	tallies->jit_samples_with_lines +=
		leaf->code && leaf->code->details && leaf->code->details->line_count;
}

static struct pm_error *count_sample(void *state, const struct pm_item *item)
{
	struct pm_tallies *tallies = state;
	const struct pm_view *view = item->view;
	const struct pm_stack *stack;
	PM_TRY(pm_item_stack(item, &stack));
	bool is_flawed = stack->end != PM_STACK_COMPLETE || stack->has_gap;
	for (size_t i = 0; i < stack->depth; i++) {
		is_flawed |= i && !stack->frames[i].module && !stack->frames[i].code &&
			     !pm_mode_is_kernel(stack->frames[i].mode);
		if (stack->frames[i].module)
			PM_TRY(count_binary(tallies, stack->frames[i].module, i == 0));
	}
	bool has_history = !(item->record->event->attr.branch_sample_type & PM_BRANCH_CALL_STACK);
	count_jit(tallies, view, stack);
	tallies->samples++;
	tallies->unmapped_samples += !stack->frames[0].module;
	tallies->kernel_samples += pm_mode_is_kernel(item->sample->mode);
	tallies->samples_with_callers += stack->depth > 1;
	tallies->samples_with_branches += has_history && pm_sample_branch_count(item->sample);
	/* A trace of the flow has every branch, and a sample of SPE may be one. */
	tallies->traced_branches +=
		item->event->traced &&
		(item->record->branch_kind || !pm_event_samples(item->event, PM_SAMPLE_WEIGHT));
	tallies->memory_samples += (item->sample->data_source & DATA_SOURCE_ACCESS_BITS) != 0;
	tallies->cut_stacks += stack->end != PM_STACK_COMPLETE;
	tallies->stacks_with_gaps += stack->has_gap;
	tallies->flawed_stacks += is_flawed;
	PM_TRY(count_event(tallies, item->event->index,
			   (struct pm_stack_count){ 1, item->sample->period }));
	return count_thread(tallies,
			    (struct pm_thread_tally){ view->pid, view->tid, view->comm, 1 });
}

static struct pm_error *count_burst_fact(void *tally, const struct pm_item *item)
{
	struct pm_burst_fact fact;
	return pm_item_burst_fact(item, &fact) ? pm_branch_tally_add_fact(tally, item->view, fact) :
						 NULL;
}

static struct pm_error *merge(void *context, void *state)
{
	struct pm_tallies *all = &((struct surveying *)context)->survey.tallies;
	const struct pm_tallies *part = state;
	all->samples += part->samples;
	all->unmapped_samples += part->unmapped_samples;
	all->kernel_samples += part->kernel_samples;
	all->samples_with_callers += part->samples_with_callers;
	all->samples_with_branches += part->samples_with_branches;
	all->traced_branches += part->traced_branches;
	all->memory_samples += part->memory_samples;
	all->jit_samples += part->jit_samples;
	all->named_jit_samples += part->named_jit_samples;
	all->jit_samples_with_lines += part->jit_samples_with_lines;
	pm_jit_cuts_add(&all->jit_cuts, &part->jit_cuts);
	all->cut_stacks += part->cut_stacks;
	all->stacks_with_gaps += part->stacks_with_gaps;
	all->flawed_stacks += part->flawed_stacks;
	for (size_t i = 0; i < part->events.count; i++)
		PM_TRY(count_event(all, i, part->events.items[i]));
	PM_VECTOR_EACH(binary, &part->binaries) {
		if (binary->module)
			PM_TRY(count_binary(all, binary->module, binary->samples));
	}
	PM_VECTOR_EACH(thread, &part->threads)
		PM_TRY(count_thread(all, *thread));
	return NULL;
}

static int compare_binaries(const void *first, const void *second)
{
	const struct pm_binary_tally *a = first;
	const struct pm_binary_tally *b = second;
	int order = PM_COMPARE(b->samples, a->samples);
	return order ? order : PM_COMPARE(a->module->index, b->module->index);
}

static int compare_threads(const void *first, const void *second)
{
	const struct pm_thread_tally *a = first;
	const struct pm_thread_tally *b = second;
	int order = PM_COMPARE(b->samples, a->samples);
	if (!order)
		order = PM_COMPARE(a->pid, b->pid);
	if (!order)
		order = PM_COMPARE(a->tid, b->tid);
	return order ? order : strcmp(a->comm, b->comm);
}

static struct pm_error *find_binaries(struct pm_survey *survey)
{
	struct pm_tallies *tallies = &survey->tallies;
	size_t kept = 0;
	PM_VECTOR_EACH(binary, &tallies->binaries) {
		if (!binary->module)
			continue;
		PM_TRY(pm_binaries_find(survey->recording->binaries, binary->module,
					&binary->found));
		binary->has_debug_info =
			binary->found.binary && pm_source_is_available(binary->found.binary);
		tallies->binaries.items[kept++] = *binary;
	}
	tallies->binaries.count = kept;
	PM_VECTOR_SORT(&tallies->binaries, compare_binaries);
	return NULL;
}

static struct pm_error *review_bursts(struct surveying *surveying)
{
	struct pm_survey *survey = &surveying->survey;
	const struct pm_recording *recording = survey->recording;
	enum pm_branch_origin origin = pm_branch_origin_of(recording->header);
	survey->has_computed_branches = origin != PM_BRANCHES_FROM_HARDWARE;
	if (origin == PM_BRANCHES_FROM_OLD_LOOK_AHEAD)
		PM_TRY(pm_branch_tally_add_fact(
			surveying->burst_facts, NULL,
			(struct pm_burst_fact){ PM_FACT_OLD_BURSTS, 0,
						survey->tallies.samples_with_branches }));
	PM_TRY(pm_branch_tally_finish(surveying->burst_facts, recording->binaries, false,
				      recording->notes, 1, &surveying->branches));
	PM_TRY(pm_branch_profile_sort(&surveying->branches, 1));
	return pm_burst_review_init(&survey->bursts, &surveying->branches, NULL,
				    recording->binaries);
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct surveying *surveying = context;
	struct pm_survey *survey = &surveying->survey;
	survey->recording = recording;
	survey->statistics = pm_reader_statistics(recording->reader);
	if (!survey->statistics->records)
		return pm_error_new(PM_EEMPTY,
				    "it has a header but no records; did the recording fail?");
	PM_VECTOR_EACH(event, &survey->statistics->events)
		survey->period_sum = pm_saturating_add(survey->period_sum, event->period_sum);
	PM_TRY(PM_VECTOR_RESIZE(&survey->tallies.events, recording->header->events.count));
	PM_VECTOR_SORT(&survey->tallies.threads, compare_threads);
	PM_TRY(pm_machine_facts_init(&survey->facts, recording->header));
	PM_TRY(review_bursts(surveying));
	PM_TRY(find_binaries(survey));
	PM_TRY(pm_type_tallies_init(&survey->types, survey->statistics, false));
	PM_TRY(pm_survey_judge_uses(survey));
	surveying->print(survey, surveying->is_verbose, surveying->out);
	return pm_buffer_check(surveying->out);
}

struct pm_error *pm_survey_run(struct pm_input *input, const struct pm_pipeline_options *options,
			       pm_survey_printer *print, bool is_verbose, struct pm_buffer *out)
{
	PM_SCOPED(surveying) surveying = { .print = print, .is_verbose = is_verbose, .out = out };
	PM_TRY(pm_branch_tally_new(&surveying.burst_facts));
	const struct pm_consumer consumers[] = {
		{
			.context = &surveying,
			.trace_uses = PM_TRACE_FOR_STACKS | PM_TRACE_FOR_SURVEY,
			.state_size = sizeof(struct pm_tallies),
			.sample = count_sample,
			.state_merge = merge,
			.state_fini = tallies_fini,
			.finish = finish,
		},
		{ .context = surveying.burst_facts, .record = count_burst_fact },
	};
	return pm_pipeline_run(input, options, consumers, PM_COUNTOF(consumers));
}

const char *pm_survey_layout(const struct pm_header *header)
{
	static const char *const names[] = { [PM_LAYOUT_FILE] = "file",
					     [PM_LAYOUT_PIPE] = "pipe",
					     [PM_LAYOUT_DIRECTORY] = "directory" };
	return names[header->layout];
}

bool pm_survey_is_compressed(const struct pm_survey *survey)
{
	return survey->statistics->by_type[PM_RECORD_COMPRESSED] ||
	       survey->statistics->by_type[PM_RECORD_COMPRESSED2];
}

const char *pm_survey_binary_status(const struct pm_binary_tally *binary)
{
	static const char *const names[] = {
		[PM_MATCH_MISSING] = "missing",
		[PM_MATCH_WRONG_BUILD] = "wrong build",
		[PM_MATCH_BY_NAME] = "found by name",
		[PM_MATCH_BY_BUILD_ID] = "found",
	};
	enum pm_module_kind kind = binary->module->kind;
	bool needs_file = kind == PM_MODULE_FILE || kind == PM_MODULE_VDSO;
	return !needs_file && binary->found.match == PM_MATCH_MISSING ? "no file" :
									names[binary->found.match];
}
