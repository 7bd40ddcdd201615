#include "job/convert.h"
#include "job/rewrite.h"

const struct pm_output_format pm_output_perf = {
	.name = "perf",
	.read_by = "perf and older tools: a clean, plain copy",
	.endings = { ".data" },
	.is_binary = true,
	.write = pm_job_copy_recording,
};
