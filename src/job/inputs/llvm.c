#include "job/compiler_files.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	enum pm_llvm_form form = pm_llvm_form_of(input);
	if (form == PM_LLVM_NONE)
		return PM_NOT_THIS_KIND;
	return form == PM_LLVM_TEXT ? PM_LIKELY_THIS_KIND : PM_IS_THIS_KIND;
}

const struct pm_input_kind pm_input_llvm = {
	.description = "an LLVM sample profile",
	.contents = PM_CONTENT_COMPILER,
	.recognize = recognize,
	.merged_format = "llvm",
	.load = pm_job_load_compiler_file,
	.dump = pm_job_dump_compiler_file,
};
