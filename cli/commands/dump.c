#include "job/dump.h"
#include "cli/command.h"
#include "job/load.h"

static const struct pm_flag flags[] = {
	PM_INPUT_FLAG,
	PM_TEXT_OUTPUT_FLAG,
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
	return pm_job_dump(invocation->job);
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
