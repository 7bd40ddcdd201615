#include "job/command.h"
#include "job/load.h"

static const struct pm_flag flags[] = { PM_INPUT_FLAG, PM_TEXT_OUTPUT_FLAG, { 0 } };

static void add_flags_of_kinds(struct pm_flag_tables *tables)
{
	for (const struct pm_input_kind *const *kind = pm_input_table; *kind; kind++)
		pm_flag_tables_add(tables, (*kind)->dump_flags);
}

/** A script that asks for JSON, or for one record, must not get something else. */
static struct pm_error *check_flag(const struct pm_flag *flag, const struct pm_input_kind *kind)
{
	for (const struct pm_input_kind *const *other = pm_input_table; *other; other++) {
		if (pm_flag_is_in(flag, (*other)->dump_flags) &&
		    !pm_flag_is_in(flag, kind->dump_flags))
			return pm_error_new(PM_EUSAGE,
					    "--%s is for %s, but this is %s; leave it out",
					    flag->name, (*other)->description, kind->description);
	}
	return NULL;
}

static struct pm_error *run(const struct pm_job *job)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, pm_job_input_path(job), &input, &kind));
	if (!kind->dump)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"%s is %s, which has no dump; `perfmill convert -o - --to folded` "
			"shows its stacks",
			input->name, kind->description);
	PM_VECTOR_EACH(flag, &job->settings->given)
		PM_TRY(check_flag(*flag, kind));
	if (pm_job_is_filtered(job))
		return pm_error_new(PM_EUSAGE,
				    "a dump has every record; `perfmill script` takes filters");
	pm_job_note_one_thread(job);
	return pm_error_wrap(kind->dump(job, input), "%s", input->name);
}

const struct pm_command pm_command_dump = {
	.name = "dump",
	.summary = "Print every record of a recording, or the contents of a profile",
	.usage = "[INPUT]",
	.examples = "  perfmill dump perf.data\n"
		    "  perfmill dump app.gcov\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_pipeline_flags },
	.more_flags = add_flags_of_kinds,
	.run = run,
};
