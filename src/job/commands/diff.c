#include "base/text.h"
#include "job/command.h"
#include "job/compiler_files.h"
#include "job/format.h"
#include "job/output.h"
#include "job/save_flame.h"
#include "pipeline/symbolize.h"
#include "profile/halves.h"

static struct pm_error *load_side(const struct pm_job *job, struct pm_input *input,
				  struct pm_stack_profile **out)
{
	PM_TRY(pm_stack_profile_new(out));
	struct pm_load load = { .stacks = *out, .weight = 1 };
	PM_TRY(pm_job_load_input(job, input, &load));
	if (!(*out)->counts.count && !pm_job_is_filtered(job))
		return pm_error_new(PM_EEMPTY, "%s holds no samples to compare", input->name);
	PM_TRY(pm_error_wrap(pm_job_finish_stacks(job, *out), "%s", input->name));
	return pm_stack_profile_join_halves(*out, job->notes);
}

static const char *event_name(const struct pm_flame_side *side, uint32_t event)
{
	return pm_stack_profile_text(side->profile, side->profile->events.items[event].name);
}

/** Makes @side show its event that is named as that of @other, if it has one with samples. */
static bool follow_event(struct pm_flame_side *side, const struct pm_flame_side *other)
{
	for (uint32_t event = 0; event < side->profile->events.count; event++) {
		if (side->profile->events.items[event].samples &&
		    pm_text_equal(event_name(side, event), event_name(other, other->event))) {
			side->event = event;
			return true;
		}
	}
	return false;
}

/** At two rates the shares hold either way, but only periods give counts that compare. */
static bool weighs_periods(const struct pm_job *job, const struct pm_flame_side *before,
			   const struct pm_flame_side *after)
{
	struct pm_weighing weighing = *PM_OPTIONS(job->settings, pm_weighing);
	pm_job_weigh_event(job, before->profile, before->event, &weighing);
	uint64_t old_period = weighing.period;
	pm_job_weigh_event(job, after->profile, after->event, &weighing);
	bool has_two_rates = old_period && weighing.period && old_period != weighing.period;
	return weighing.sums_periods ||
	       (has_two_rates && !PM_WAS_GIVEN(job->settings, pm_weighing, sums_periods));
}

static struct pm_error *save(const struct pm_job *job, const struct pm_flame *flame)
{
	PM_VECTOR_EACH(series, &flame->series) {
		if (!pm_flame_weight(flame, series->total))
			return pm_error_new(PM_EEMPTY,
					    "%s: the samples weigh nothing; try another --weight",
					    series->source);
	}
	if (pm_path_ends_with(job->output, ".html") || pm_path_ends_with(job->output, ".svg")) {
		PM_AUTO(pm_output) output = NULL;
		PM_TRY(pm_job_open_output(job, &output));
		PM_TRY(pm_job_write_flame(job, flame, output));
		return pm_job_commit(job, output);
	}
	const struct pm_output_format *format = pm_format_of_path(job->output);
	if (format)
		return pm_error_new(PM_EUSAGE,
				    "a comparison is a table or a graph, and cannot be written as "
				    "%s; name a .txt, .html or .svg file",
				    format->name);
	PM_SCOPED(pm_buffer) table = { 0 };
	PM_TRY(pm_flame_put_changes(flame, &table));
	return pm_job_save(job, &table);
}

/** Writes a table of what changed, or a flame graph if the output ends in .html or .svg. */
static struct pm_error *diff_stacks(const struct pm_job *job, struct pm_input *before,
				    struct pm_input *after)
{
	PM_AUTO(pm_stack_profile) old_profile = NULL;
	PM_AUTO(pm_stack_profile) new_profile = NULL;
	PM_SCOPED(pm_flame) flame = { .title = PM_OPTIONS(job->settings, pm_flame_options)->title };
	PM_TRY(load_side(job, before, &old_profile));
	PM_TRY(load_side(job, after, &new_profile));
	PM_TRY(pm_stack_profiles_name_alike(old_profile, new_profile, job->pipeline.binaries,
					    job->pipeline.jobs));
	struct pm_flame_side old_side = { before->name, old_profile,
					  pm_stack_profile_main_event(old_profile) };
	struct pm_flame_side new_side = { after->name, new_profile,
					  pm_stack_profile_main_event(new_profile) };
	if (!follow_event(&old_side, &new_side) && !follow_event(&new_side, &old_side))
		pm_notes_add(
			job->notes, PM_NOTE_WARNING,
			"comparing samples of %s with samples of %s; --event chooses one event",
			event_name(&old_side, old_side.event),
			event_name(&new_side, new_side.event));
	flame.weighs_periods = weighs_periods(job, &old_side, &new_side);
	PM_TRY(pm_flame_init_comparison(&flame, &old_side, &new_side));
	if (!flame.title)
		PM_TRY_ALLOC(flame.title = pm_arena_printf(job->arena, "%s \xe2\x86\x92 %s",
							   before->name, after->name));
	return save(job, &flame);
}

static const struct pm_flag flags[] = { PM_TEXT_OUTPUT_FLAG, PM_FLAME_FLAGS, { 0 } };

static struct pm_error *run(const struct pm_job *job)
{
	const pm_weighted_inputs *inputs = &job->settings->inputs;
	if (inputs->count != 2)
		return pm_error_new(PM_EUSAGE, "takes two inputs: the old profile and the new one");
	PM_AUTO(pm_input) before = NULL;
	PM_AUTO(pm_input) after = NULL;
	const struct pm_input_kind *before_kind;
	const struct pm_input_kind *after_kind;
	PM_TRY(pm_job_open_input(job, inputs->items[0].path, &before, &before_kind));
	PM_TRY(pm_job_open_input(job, inputs->items[1].path, &after, &after_kind));
	unsigned shared = before_kind->contents & after_kind->contents;
	if (shared & PM_CONTENT_STACKS)
		return diff_stacks(job, before, after);
	if (shared & PM_CONTENT_COMPILER)
		return pm_job_diff_compiler_files(job, before, after);
	return pm_error_new(PM_EUNSUPPORTED,
			    "cannot compare %s (%s) with %s (%s); convert both to one kind of "
			    "profile first",
			    before_kind->description, before->name, after_kind->description,
			    after->name);
}

const struct pm_command pm_command_diff = {
	.name = "diff",
	.summary = "Show what changed between two profiles of one kind",
	.usage = "A B [-o OUT]",
	.examples = "  perfmill diff old.prof new.prof\n"
		    "  perfmill diff old.data new.data -o change.html\n",
	.flags = { flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.run = run,
};
