#include "format/script_text.h"

#include "job/stored_stacks.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	enum pm_script_evidence evidence = pm_script_text_evidence(input);
	if (evidence == PM_SCRIPT_NO_SIGN)
		return PM_NOT_THIS_KIND;
	return evidence == PM_SCRIPT_SAMPLE ? PM_IS_THIS_KIND : PM_LIKELY_THIS_KIND;
}

static bool takes_event(const void *filter, const char *name)
{
	return pm_filter_takes_event_name(filter, name);
}

static struct pm_error *load_text(const struct pm_job *job, struct pm_input *input,
				  struct pm_load *load)
{
	const char *labels = job->settings->labels;
	const struct pm_filter *filter = &job->pipeline.filter;
	if (filter->time_base != PM_TIME_ON_THE_CLOCK)
		return pm_error_new(PM_EUNSUPPORTED,
				    "for text, --time takes the times that it shows, "
				    "as in 1067.25,1068; or give the recording");
	const struct pm_script_text_options options = {
		.notes = job->notes,
		.labels_cpus = job->settings->needs_cpu_labels || (labels && strstr(labels, "cpu")),
		.has_time_range = filter->has_time,
		.start_ns = filter->given_range.start_ns,
		.end_ns = filter->given_range.end_ns,
		.takes_event = takes_event,
		.context = filter,
	};
	PM_AUTO(pm_stack_profile) part = NULL;
	PM_TRY(pm_stack_profile_new(&part));
	PM_TRY(pm_script_text_read(input, &options, part));
	if (!part->counts.count)
		return NULL;
	/* Unlike other stored stacks these had their times, and the range has been applied. */
	struct pm_job timeless = *job;
	timeless.pipeline.filter.has_time = false;
	return pm_job_add_stored_stacks(&timeless, load, part);
}

const struct pm_input_kind pm_input_script_text = {
	.description = "the text of `perf script`",
	.contents = PM_CONTENT_STACKS,
	.recognize = recognize,
	.load = load_text,
};
