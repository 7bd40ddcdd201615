/* Testing a compiler profile against a build, and carrying it over to that build. */
#ifndef PM_PGO_PROFILE_FIT_H
#define PM_PGO_PROFILE_FIT_H

#include "pgo/counterparts.h"
#include "pgo/fit.h"

/** The caller fills in the first part, which is borrowed. It may not move afterwards. */
struct pm_profile_fit {
	struct pm_compiler_profile *profile;
	struct pm_shapes *build;     /* or the shapes of another profile */
	struct pm_shapes *old_build; /* that the profile was made from; may be NULL */
	double least_share;	     /* the lines of cooler functions are taken to fit */

	struct pm_shapes shapes;
	struct pm_counterparts counterparts;
	struct pm_fit_report report;
	/* What would still be lost after pm_profile_fit_carry() with every step. */
	struct pm_fit_report after_carrying;
};

enum pm_carry_step {
	PM_CARRY_NAMES = 1 << 0,
	PM_CARRY_LINES = 1 << 1,
	PM_CARRY_DROPS_CHANGED = 1
				 << 2, /* leaves out functions whose probes have another checksum */
};

struct pm_error *pm_profile_fit_test(struct pm_profile_fit *fit);
/** Changes the profile by @steps, a set of enum pm_carry_step. */
struct pm_error *pm_profile_fit_carry(struct pm_profile_fit *fit, unsigned steps);
void pm_profile_fit_fini(struct pm_profile_fit *fit);

#endif
