#include "cli/command.h"
#include "job/load.h"

static const struct pm_flag flags[] = {
	{ "input", 'i', "INPUT", "another way to name the input" },
	{ "output", 'o', "OUT", "the file to write (default: standard output)" },
	{ 0 },
};

static size_t flags_of_kinds(const struct pm_flag **tables, size_t capacity)
{
	size_t count = 0;
	for (const struct pm_input_kind *const *kind = pm_input_table; *kind; kind++) {
		if ((*kind)->dump_flags && count < capacity)
			tables[count++] = (*kind)->dump_flags;
	}
	return count;
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, job->inputs.items[0].path, &input, &kind));
	if (!kind->dump)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"%s is %s, which has no dump; `perfmill convert -o - --to folded` "
			"shows its stacks",
			input->name, kind->description);
	return pm_error_wrap(kind->dump(job, input), "%s", input->name);
}

const struct command command_dump = {
	.name = "dump",
	.summary = "Print every record of a recording, or the contents of a profile",
	.usage = "[INPUT]",
	.examples = "  perfmill dump perf.data\n"
		    "  perfmill dump app.gcov\n",
	.operands = OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_pipeline_flags },
	.more_flags = flags_of_kinds,
	.run = run,
};
