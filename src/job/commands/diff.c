#include "base/text.h"
#include "job/command.h"
#include "job/compiler_files.h"
#include "job/diff_gate.h"
#include "job/format.h"
#include "job/output.h"
#include "job/save_flame.h"
#include "job/table_flags.h"
#include "pipeline/symbolize.h"
#include "profile/halves.h"

#define MOST_GROWTH_PERCENT 1000000

struct diff_options {
	bool compares_shares;
	double most_percent;
	pm_string_list symbols;
};

static PM_DEFINE_OPTIONS(diff_options, .compares_shares = false);

static bool has_gate(const struct pm_settings *settings)
{
	return PM_WAS_GIVEN(settings, diff_options, most_percent);
}

static bool is_graph(const char *path)
{
	return pm_path_ends_with(path, ".html") || pm_path_ends_with(path, ".svg");
}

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

static const struct pm_stack_event *event_of(const struct pm_flame_side *side)
{
	return &side->profile->events.items[side->event];
}

/** Why a weight does not mean the same on both sides, or NULL. */
static const char *find_mismatch(const struct pm_flame_side *before,
				 const struct pm_flame_side *after, bool counts_one_rate,
				 const struct pm_flame *flame)
{
	const struct pm_stack_event *old = event_of(before);
	const struct pm_stack_event *new = event_of(after);
	if (!pm_text_equal(event_name(before, before->event), event_name(after, after->event)) ||
	    !pm_text_equal(pm_stack_profile_text(before->profile, old->unit),
			   pm_stack_profile_text(after->profile, new->unit)))
		return "they count different events";
	if (old->lacks_periods != new->lacks_periods || old->is_bare != new->is_bare)
		return "only one of them has periods";
	if (!flame->weighs_periods && !counts_one_rate && !old->lacks_periods && !old->is_bare)
		return "their samples have different periods, and --weight counts samples";
	return NULL;
}

/** At two rates the shares hold either way, but only periods give counts that compare. */
static struct pm_error *choose_weights(const struct pm_job *job, const struct pm_flame_side *before,
				       const struct pm_flame_side *after, struct pm_flame *flame)
{
	struct pm_weighing weighing = *PM_OPTIONS(job->settings, pm_weighing);
	pm_job_weigh_event(job, before->profile, before->event, &weighing);
	uint64_t old_period = weighing.period;
	pm_job_weigh_event(job, after->profile, after->event, &weighing);
	bool has_two_rates = old_period && weighing.period && old_period != weighing.period;
	flame->weighs_periods =
		weighing.sums_periods ||
		(has_two_rates && !PM_WAS_GIVEN(job->settings, pm_weighing, sums_periods));
	if (PM_OPTIONS(job->settings, diff_options)->compares_shares)
		return NULL;
	const char *mismatch =
		find_mismatch(before, after, old_period && old_period == weighing.period, flame);
	if (mismatch && has_gate(job->settings)) {
		pm_job_show_notes(job); /* a file that was cut short has lost its events' names */
		return pm_error_new(PM_EUNSUPPORTED,
				    "cannot tell what grew from %s to %s, as %s; give two whole "
				    "recordings that were made in the same way",
				    event_name(before, before->event),
				    event_name(after, after->event), mismatch);
	}
	if (mismatch)
		pm_notes_add(job->notes, PM_NOTE_SUMMARY, "comparing shares, as %s", mismatch);
	flame->compares_amounts = !mismatch;
	return NULL;
}

static struct pm_error *save(const struct pm_job *job, const struct pm_changes *changes,
			     const struct pm_diff_gate *gate)
{
	if (is_graph(job->output)) {
		PM_AUTO(pm_output) output = NULL;
		PM_TRY(pm_job_open_output(job, &output));
		PM_TRY(pm_job_write_flame(job, changes->flame, output));
		return pm_job_commit(job, output);
	}
	const struct pm_output_format *format = pm_format_of_path(job->output);
	if (format)
		return pm_error_new(PM_EUSAGE,
				    "a comparison is a table or a graph, and cannot be written as "
				    "%s; name a .txt, .json, .html or .svg file",
				    format->name);
	PM_SCOPED(pm_buffer) text = { 0 };
	if (job->settings->wants_json) {
		struct pm_json json = { &text };
		pm_json_open(&json, NULL, '{');
		if (has_gate(job->settings))
			pm_diff_gate_put_json(gate, &json);
		pm_changes_put_json(changes, &json);
		pm_json_close(&json, '}');
	} else {
		pm_changes_put_text(changes, &text);
	}
	return pm_job_save(job, &text);
}

/** The comparison is written even when the gate fails, since it shows why. */
static struct pm_error *conclude(const struct pm_job *job, const struct pm_flame *flame)
{
	PM_VECTOR_EACH(series, &flame->series) {
		if (!pm_flame_weight(flame, series->total))
			return pm_error_new(PM_EEMPTY,
					    "%s: the samples weigh nothing; try another --weight",
					    series->source);
	}
	const struct diff_options *options = PM_OPTIONS(job->settings, diff_options);
	PM_SCOPED(pm_changes) changes = { flame };
	PM_SCOPED(pm_diff_gate) gate = { options->most_percent, options->symbols };
	PM_TRY(pm_changes_find(&changes));
	if (has_gate(job->settings))
		PM_TRY(pm_diff_gate_test(&gate, &changes, job->notes));
	PM_TRY(save(job, &changes, &gate));
	return pm_diff_gate_verdict(&gate, &changes);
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
	PM_TRY(choose_weights(job, &old_side, &new_side, &flame));
	PM_TRY(pm_flame_init_comparison(&flame, &old_side, &new_side));
	if (!flame.title)
		PM_TRY_ALLOC(flame.title = pm_arena_printf(job->arena, "%s \xe2\x86\x92 %s",
							   before->name, after->name));
	return conclude(job, &flame);
}

static const struct pm_flag flags[] = {
	PM_TEXT_OUTPUT_FLAG,
	{ "fail-above", 0, "PERCENT", "exit with 1 if the total or a function grew by more",
	  PM_AS_PERCENT(diff_options, most_percent, MOST_GROWTH_PERCENT) },
	{ "symbol", 0, "NAME", "with --fail-above: watch only this function; may repeat",
	  PM_AS_WORDS(diff_options, symbols, 0) },
	{ "shares", 0, NULL, "compare shares, for runs that did unlike amounts of work",
	  PM_AS_SWITCH(diff_options, compares_shares) },
	PM_JSON_FLAG,
	PM_FLAME_FLAGS,
	{ 0 },
};

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes PM_UNUSED)
{
	const struct diff_options *options = PM_OPTIONS(settings, diff_options);
	pm_settings_settle_json(settings);
	if (settings->wants_json && is_graph(settings->output))
		return pm_error_new(PM_EUSAGE, "give --json or the name of a graph, not both");
	if (options->symbols.count && !has_gate(settings))
		return pm_error_new(PM_EUSAGE, "--symbol needs --fail-above");
	if (options->compares_shares && has_gate(settings))
		return pm_error_new(PM_EUSAGE, "--fail-above compares amounts; leave out --shares");
	return NULL;
}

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
	if ((shared & PM_CONTENT_COMPILER) &&
	    (job->settings->wants_json || has_gate(job->settings)))
		return pm_error_new(PM_EUSAGE, "--json and --fail-above are for call stacks; "
					       "`perfmill check` tests a compiler profile");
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
	.usage = "A B [-o OUT] [--fail-above PERCENT]",
	.examples = "  perfmill diff old.prof new.prof\n"
		    "  perfmill diff old.data new.data -o change.html\n"
		    "  perfmill diff main.data branch.data --fail-above 10 -o change.json\n",
	.flags = { flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.settle = settle,
	.run = run,
};
