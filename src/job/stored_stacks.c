#include "job/stored_stacks.h"

#include "base/text.h"
#include "profile/select.h"

bool pm_job_narrows_stacks(const struct pm_job *job)
{
	return pm_job_is_filtered(job) || job->settings->labels ||
	       job->settings->drops_kernel_frames;
}

static const char *chosen_labels(const struct pm_job *job)
{
	return job->settings->labels ? job->settings->labels : "none";
}

static bool has_label(const struct pm_stack_profile *profile, const char *key)
{
	for (uint32_t set = 0; set < pm_interner_count(&profile->label_sets); set++) {
		if (pm_stack_profile_label(profile, set, key))
			return true;
	}
	return false;
}

struct pm_error *pm_job_note_absent_labels(const struct pm_job *job,
					   const struct pm_stack_profile *profile)
{
	const char *setting = chosen_labels(job);
	if (!profile->counts.count || pm_text_equal(setting, "none"))
		return NULL;
	PM_AUTO_FREE char *names = strdup(setting);
	PM_TRY_ALLOC(names);
	for (char *rest = names, *key; (key = strsep(&rest, ","));) {
		if (!has_label(profile, key))
			pm_notes_item(job->notes, PM_NOTE_WARNING,
				      "--labels names what no sample of the input carries", "%s",
				      key);
	}
	return NULL;
}

static struct pm_error *check_label(const struct pm_stack_profile *part, size_t filter_size,
				    const char *key)
{
	if (!filter_size || !part->counts.count || has_label(part, key))
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED,
			    "its samples carry no %s, so --%s cannot choose among them; "
			    "filter the recording that it was made from",
			    key, key);
}

static int32_t label_id(const struct pm_stack_profile *part, uint32_t set, const char *key)
{
	const struct pm_label *label = pm_stack_profile_label(part, set, key);
	bool is_id = label && label->is_number && label->number == (int32_t)label->number;
	return is_id ? (int32_t)label->number : -1;
}

static bool takes_label_set(const struct pm_filter *filter, const struct pm_stack_profile *part,
			    uint32_t set)
{
	const struct pm_label *comm = pm_stack_profile_label(part, set, "comm");
	return pm_filter_takes_thread(filter, label_id(part, set, "pid"),
				      label_id(part, set, "tid"),
				      comm ? pm_stack_profile_text(part, comm->text) : "");
}

/** Sets the flag of each string that --labels names. A file may have any label. */
static struct pm_error *choose_label_keys(const struct pm_job *job,
					  const struct pm_stack_profile *part, bool *keys)
{
	PM_AUTO_FREE char *names = strdup(chosen_labels(job));
	PM_TRY_ALLOC(names);
	for (char *rest = names, *key; (key = strsep(&rest, ","));) {
		uint32_t string;
		if (pm_interner_find(&part->strings, key, strlen(key), &string))
			keys[string] = true;
	}
	return NULL;
}

struct pm_error *pm_job_add_stored_stacks(const struct pm_job *job, struct pm_load *load,
					  const struct pm_stack_profile *part)
{
	if (!pm_job_narrows_stacks(job))
		return pm_stack_profile_merge(load->stacks, part, load->weight);
	const struct pm_filter *filter = &job->pipeline.filter;
	if (filter->has_time)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"its samples carry no time, so --time cannot choose among them; "
			"filter the recording that it was made from");
	PM_TRY(check_label(part, filter->comms.count, "comm"));
	PM_TRY(check_label(part, filter->pids.count, "pid"));
	PM_TRY(check_label(part, filter->tids.count, "tid"));

	PM_AUTO_FREE bool *events = calloc(part->events.count + 1, sizeof(bool));
	PM_AUTO_FREE bool *sets = calloc(pm_interner_count(&part->label_sets), sizeof(bool));
	PM_AUTO_FREE bool *keys = calloc(pm_interner_count(&part->strings), sizeof(bool));
	PM_TRY_ALLOC(events && sets && keys);
	for (size_t event = 0; event < part->events.count; event++)
		events[event] = pm_filter_takes_event_name(
			filter, pm_stack_profile_text(part, part->events.items[event].name));
	for (uint32_t set = 0; set < pm_interner_count(&part->label_sets); set++)
		sets[set] = takes_label_set(filter, part, set);
	PM_TRY(choose_label_keys(job, part, keys));
	const struct pm_stack_selection selection = {
		.events = filter->events.count ? events : NULL,
		.label_sets = pm_filter_is_empty(filter) ? NULL : sets,
		.label_keys = job->settings->labels ? keys : NULL,
		.drops_kernel_frames = job->settings->drops_kernel_frames,
	};
	return pm_stack_profile_add_selected(load->stacks, part, &selection, load->weight);
}
