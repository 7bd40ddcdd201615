/* The options of the formats for compilers and optimizers, which autofdo's drop-ins set too. */
#ifndef PM_JOB_PGO_FLAGS_H
#define PM_JOB_PGO_FLAGS_H

#include "job/settings.h"
#include "pgo/afdo.h"
#include "pgo/code_layout.h"

/** For counting branches, whatever the format. */
struct pm_branch_options {
	struct pm_target_options target;
	uint64_t repeat_stride;
	const char *old_total; /* text samples that the counts are added to, or NULL */
};

struct pm_propeller_options {
	struct pm_code_layout_options layout;
	unsigned cluster_version;
	/* Once they are settled, `symbols_path` is NULL if no such file is to be written. */
	const char *symbols_path;
	const char *clusters_path;
};

PM_DECLARE_OPTIONS(pm_afdo_options);
PM_DECLARE_OPTIONS(pm_branch_options);
PM_DECLARE_OPTIONS(pm_propeller_options);

pm_flag_reader pm_read_gcov_version, pm_read_threshold;

#define PM_AS_AFDO_SWITCH(member) PM_AS_SWITCH(pm_afdo_options, member)
#define PM_AS_GCOV_VERSION PM_AS_CUSTOM(pm_afdo_options, gcov_version, pm_read_gcov_version)
#define PM_AS_THRESHOLD PM_AS_CUSTOM(pm_afdo_options, threshold, pm_read_threshold)
#define PM_AS_JUMP_DISTANCE(member) \
	PM_AS_NUMBER(pm_propeller_options, layout.rules.member, 0, UINT32_MAX)

/* The flags of any profile, and with those of LLVM's extensible form, of GCC's, or of both. */
extern const struct pm_flag pm_line_flags[], pm_extensible_flags[], pm_gcov_flags[],
	pm_afdo_flags[];

#endif
