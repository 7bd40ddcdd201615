#include "job/dump.h"

#include "job/load.h"

/** A script that asks for JSON, or for one record, must not get something else. */
static struct pm_error *check_flags(const struct pm_job *job, const struct pm_input_kind *kind)
{
	for (const struct pm_input_kind *const *other = pm_input_table; *other; other++) {
		for (const struct pm_flag *flag = (*other)->dump_flags; flag && flag->name;
		     flag++) {
			if (pm_job_has(job, flag->name) &&
			    !pm_flag_find(kind->dump_flags, flag->name))
				return pm_error_new(
					PM_EUSAGE, "--%s is for %s, but this is %s; leave it out",
					flag->name, (*other)->description, kind->description);
		}
	}
	return NULL;
}

struct pm_error *pm_job_dump(struct pm_job *job)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, job->inputs.items[0].path, &input, &kind));
	if (!kind->dump)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"%s is %s, which has no dump; `perfmill convert -o - --to folded` "
			"shows its stacks",
			input->name, kind->description);
	PM_TRY(check_flags(job, kind));
	if (!pm_filter_is_empty(&job->pipeline.filter))
		return pm_error_new(PM_EUSAGE,
				    "a dump has every record; `perfmill script` takes filters");
	pm_job_note_one_thread(job);
	return pm_error_wrap(kind->dump(job, input), "%s", input->name);
}
