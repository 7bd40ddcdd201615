#include "job/format.h"
#include "job/pgo_flags.h"

const struct pm_output_format pm_output_llvm_text = {
	.name = "llvm-text",
	.read_by = "the same, as text",
	.flags = pm_line_flags,
	.compiler_profile = { PM_COMPILER_LLVM, PM_LLVM_TEXT },
};
