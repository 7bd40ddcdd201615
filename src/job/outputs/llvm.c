#include "job/compiler_profile.h"

static const struct pm_flag flags[] = { PM_LINE_FLAGS, PM_EXTENSIBLE_FLAGS, { 0 } };

static struct pm_error *write_profile(struct pm_job *job)
{
	return pm_job_write_compiler_profile(job, PM_COMPILER_LLVM, PM_LLVM_EXTENSIBLE);
}

const struct pm_output_format pm_output_llvm = {
	.name = "llvm",
	.read_by = "clang -fprofile-sample-use, rustc",
	.endings = { ".prof" },
	.is_binary = true,
	.flags = flags,
	.write = write_profile,
};
