#include "job/format.h"
#include "job/pgo_flags.h"

const struct pm_output_format pm_output_afdo = {
	.name = "afdo",
	.read_by = "the compiler that built --binary: llvm or gcov",
	.endings = { ".afdo", "/" },
	.is_binary = true,
	.flags = pm_afdo_flags,
	.compiler_profile = { PM_COMPILER_UNKNOWN, PM_LLVM_EXTENSIBLE },
};

/** What profile_merger writes unless it is told otherwise. */
const struct pm_output_format pm_output_afdo_binary = {
	.name = "afdo",
	.flags = pm_afdo_flags,
	.compiler_profile = { PM_COMPILER_UNKNOWN, PM_LLVM_BINARY },
};
