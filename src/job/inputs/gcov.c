#include "format/gcov/gcov.h"

#include "job/compiler_files.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_gcov_recognize(input) ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

const struct pm_input_kind pm_input_gcov = {
	.description = "a GCC sample profile",
	.contents = PM_CONTENT_COMPILER,
	.recognize = recognize,
	.merged_format = "gcov",
	.load = pm_job_load_compiler_file,
	.dump = pm_job_dump_compiler_file,
};
