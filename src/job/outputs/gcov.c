#include "job/compiler_profile.h"

static const struct pm_flag flags[] = { PM_LINE_FLAGS, PM_GCOV_FLAGS, { 0 } };

static struct pm_error *write_profile(struct pm_job *job)
{
	return pm_job_write_compiler_profile(job, PM_COMPILER_GCC, PM_LLVM_NONE);
}

const struct pm_output_format pm_output_gcov = {
	.name = "gcov",
	.read_by = "gcc -fauto-profile",
	.endings = { ".gcov" },
	.is_binary = true,
	.flags = flags,
	.write = write_profile,
};
