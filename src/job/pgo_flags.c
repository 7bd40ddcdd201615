#include "job/pgo_flags.h"

#include "base/text.h"
#include "format/gcov/gcov.h"
#include "job/refit.h"

PM_DEFINE_OPTIONS(pm_afdo_options, .threshold = 0);
PM_DEFINE_OPTIONS(pm_branch_options, .repeat_stride = 0);
PM_DEFINE_OPTIONS(pm_propeller_options, .layout.rules = PM_BLOCK_LAYOUT_RULES,
		  .cluster_version = 1);

struct pm_error *pm_read_gcov_version(const struct pm_flag_value *value)
{
	uint64_t *version = value->field;
	if (!pm_text_parse_u64(value->text, version) || !*version ||
	    (*version > PM_GCOV_NEWEST_VERSION && *version != PM_GCOV_LEGACY_VERSION))
		return pm_error_new(
			PM_EUSAGE, "the gcov version is 1 (%s), 2 (%s) or 3 (%s), not '%s'",
			pm_gcov_readers(1), pm_gcov_readers(2), pm_gcov_readers(3), value->text);
	return NULL;
}

struct pm_error *pm_read_threshold(const struct pm_flag_value *value)
{
	double *share = value->field;
	char *end;
	*share = strtod(value->text, &end);
	if (end == value->text || *end || !(*share >= 0 && *share < 1))
		return pm_error_new(PM_EUSAGE,
				    "the threshold is a share below 1, such as 0.000005, not '%s'",
				    value->text);
	return NULL;
}

/* clang-format off */
#define LINE_FLAGS \
	{ "context", 0, NULL, "llvm: count each calling context apart (needs probes)", \
	  PM_AS_AFDO_SWITCH(counts_contexts) }, \
	{ "context-depth", 0, "N", "llvm: keep at most N callers of a context", \
	  PM_AS_NUMBER(pm_afdo_options, context_depth, 1, PM_MAX_CONTEXT_DEPTH) }, \
	{ "cold-contexts", 0, NULL, "llvm: keep cold contexts too, for merging later", \
	  PM_AS_AFDO_SWITCH(keeps_cold_contexts) }, \
	{ "no-probes", 0, NULL, "llvm: count lines, even if the binary has pseudo-probes", \
	  PM_AS_AFDO_SWITCH(ignores_probes) }, \
	{ "no-branches", 0, NULL, "compiler profiles: use plain samples, not branch stacks", \
	  PM_AS_AFDO_SWITCH(ignores_branches) }, \
	{ "threshold", 0, "SHARE", "compiler profiles: leave out functions below this share", \
	  PM_AS_THRESHOLD }, \
	PM_OLD_BINARY_FLAG
#define EXTENSIBLE_FLAGS \
	{ "symbol-list", 0, NULL, "llvm: list functions that never ran, as cold", \
	  PM_AS_AFDO_SWITCH(lists_cold_symbols) }, \
	{ "compress", 0, NULL, "llvm: compress the sections", PM_AS_AFDO_SWITCH(llvm.compresses) }, \
	{ "md5", 0, NULL, "llvm: store names as MD5 hashes", PM_AS_AFDO_SWITCH(llvm.hashes_names) }, \
	{ "partial", 0, NULL, "llvm: mark that code without samples may still be hot", \
	  PM_AS_AFDO_SWITCH(is_partial) }
#define GCOV_FLAGS \
	{ "gcov-version", 0, "1|2|3", "gcov: (default: what the binary's GCC reads)", \
	  PM_AS_GCOV_VERSION }
/* clang-format on */

const struct pm_flag pm_line_flags[] = { LINE_FLAGS, { 0 } };
const struct pm_flag pm_extensible_flags[] = { LINE_FLAGS, EXTENSIBLE_FLAGS, { 0 } };
const struct pm_flag pm_gcov_flags[] = { LINE_FLAGS, GCOV_FLAGS, { 0 } };
const struct pm_flag pm_afdo_flags[] = { LINE_FLAGS, EXTENSIBLE_FLAGS, GCOV_FLAGS, { 0 } };
