#include "job/format.h"
#include "job/pgo_flags.h"

const struct pm_output_format pm_output_llvm_binary = {
	.name = "llvm-binary",
	.read_by = "the same, in LLVM's older binary form",
	.is_binary = true,
	.flags = pm_line_flags,
	.compiler_profile = { PM_COMPILER_LLVM, PM_LLVM_BINARY },
};
