/* The job of writing sample profiles for compilers, from recordings and from other profiles. */
#ifndef PM_JOB_COMPILER_PROFILE_H
#define PM_JOB_COMPILER_PROFILE_H

#include "format/llvm/llvm.h"
#include "job/convert.h"

/* Rows for the flag tables of the formats. */
#define PM_LINE_FLAGS                                                                            \
	{ "context", 0, NULL, "llvm: count each calling context apart (needs probes)" },         \
		{ "context-depth", 0, "N", "llvm: keep at most N callers of a context" },        \
		{ "cold-contexts", 0, NULL, "llvm: keep cold contexts too, for merging later" }, \
		{ "no-probes", 0, NULL,                                                          \
		  "llvm: count lines, even if the binary has pseudo-probes" },                   \
		{ "no-branches", 0, NULL,                                                        \
		  "compiler profiles: use plain samples, not branch stacks" },                   \
		{ "threshold", 0, "SHARE",                                                       \
		  "compiler profiles: leave out functions below this share" }
#define PM_EXTENSIBLE_FLAGS                                                         \
	{ "symbol-list", 0, NULL, "llvm: list functions that never ran, as cold" }, \
		{ "compress", 0, NULL, "llvm: compress the sections" },             \
		{ "md5", 0, NULL, "llvm: store names as MD5 hashes" },              \
		{ "partial", 0, NULL, "llvm: mark that code without samples may still be hot" }
#define PM_GCOV_FLAGS { "gcov-version", 0, "1|2|3", "gcov: (default: what the binary's GCC reads)" }

/**
 * Loads the inputs and writes the output, or with a folder as the output a file for each binary.
 * With PM_COMPILER_UNKNOWN, each is for the compiler that built the binary. @form is for LLVM.
 */
struct pm_error *pm_job_write_compiler_profile(struct pm_job *job, enum pm_compiler compiler,
					       enum pm_llvm_form form);

#endif
