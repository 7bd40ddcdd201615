#include "job/format.h"
#include "job/pgo_flags.h"

const struct pm_output_format pm_output_llvm = {
	.name = "llvm",
	.read_by = "clang -fprofile-sample-use, rustc",
	.endings = { ".prof" },
	.is_binary = true,
	.flags = pm_extensible_flags,
	.compiler_profile = { PM_COMPILER_LLVM, PM_LLVM_EXTENSIBLE },
};
