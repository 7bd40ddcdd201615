#include "job/format.h"
#include "job/pgo_flags.h"

const struct pm_output_format pm_output_gcov = {
	.name = "gcov",
	.read_by = "gcc -fauto-profile",
	.endings = { ".gcov" },
	.is_binary = true,
	.flags = pm_gcov_flags,
	.compiler_profile = { PM_COMPILER_GCC, PM_LLVM_NONE },
};
