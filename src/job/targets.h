/* The binaries that a profile for a compiler or an optimizer is about, and their share of it. */
#ifndef PM_JOB_TARGETS_H
#define PM_JOB_TARGETS_H

#include "job/job.h"
#include "profile/binary_counts.h"

struct pm_target {
	const char *path;
	const char *name;	  /* its base name */
	struct pm_binary *binary; /* NULL only where the job allows missing binaries */
	bool *modules;		  /* for each module of the profile, whether it is this binary */
	bool is_unverified;	  /* some module matched without a build id */
	struct pm_binary_counts counts;
	uint64_t samples; /* of the whole profile */
};

/** All zeros is empty. */
struct pm_targets {
	PM_VECTOR(struct pm_target) list;
};

/**
 * Opens each --binary; without one, --vmlinux or else the program with the most samples. The hidden
 * setting "mapping" is a regular expression that picks modules by path instead of by base name,
 * and "ignore-build-id" matches by name alone.
 */
struct pm_error *pm_job_find_targets(struct pm_job *job, const struct pm_branch_profile *profile,
				     struct pm_targets *targets);
void pm_targets_fini(struct pm_targets *targets);

/** Sets target->modules. Fails, saying why and where the samples are, if none is the target. */
struct pm_error *pm_job_match_target(struct pm_job *job, const struct pm_branch_profile *profile,
				     struct pm_target *target);
/** As pm_job_match_target(), then sets target->counts. Fails if they are empty. */
struct pm_error *pm_job_count_target(struct pm_job *job, const struct pm_branch_profile *profile,
				     struct pm_target *target);
/** PM_EEMPTY: "no sample lies in @target; they lie in libfoo.so (92%)...". */
struct pm_error *pm_target_is_idle(const struct pm_branch_profile *profile,
				   const struct pm_target *target);
/** Appends "libfoo.so (92%), libc.so.6 (7%)" for the busiest modules that are not @target. */
void pm_target_put_others(const struct pm_branch_profile *profile, const struct pm_target *target,
			  struct pm_buffer *out);

#endif
