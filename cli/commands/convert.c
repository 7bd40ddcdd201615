#include "job/convert.h"

#include "cli/formats.h"
#include "job/input_list.h"

static struct pm_error *run(struct invocation *invocation)
{
	PM_TRY(pm_job_expand_inputs(invocation->job));
	return pm_job_convert(invocation->job);
}

const struct command command_convert = {
	.name = "convert",
	.summary = "Convert recordings to a profile; several inputs are added up",
	.usage = "[INPUT...] -o OUT [--to FORMAT]",
	.examples = "  perfmill convert perf.data -o profile.pb.gz\n"
		    "  perfmill convert perf.data --comm server -o - --to folded\n"
		    "  perf record -g -o - ./app | perfmill convert - -o profile.pb.gz\n",
	.flags = { output_flags, pm_stack_flags, pm_search_flags, pm_filter_flags,
		   pm_pipeline_flags },
	.more_flags = formats_flags,
	.more_help = formats_put_help,
	.run = run,
};
