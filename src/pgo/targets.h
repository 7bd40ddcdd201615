/* The binaries that a profile for a compiler or an optimizer is about, and their share of it. */
#ifndef PM_PGO_TARGETS_H
#define PM_PGO_TARGETS_H

#include "job/job.h"
#include "profile/binary_counts.h"

struct pm_subject {
	const char *path;
	const char *name;	  /* its base name */
	struct pm_binary *binary; /* NULL only where the job allows missing binaries */
	bool *modules;		  /* for each module of the profile, whether it is this binary */
	bool is_unverified;	  /* some module matched without a build id */
	struct pm_binary_counts counts;
	uint64_t samples; /* of the whole profile */
};

/** All zeros is empty. */
struct pm_subjects {
	PM_VECTOR(struct pm_subject) list;
};

/**
 * Opens each --binary; without one, --vmlinux or else the program with the most samples. The hidden
 * setting "mapping" is a regular expression that picks modules by path instead of by base name,
 * and "ignore-build-id" matches by name alone.
 */
struct pm_error *pm_job_find_subjects(struct pm_job *job, const struct pm_branch_profile *profile,
				      struct pm_subjects *subjects);
void pm_subjects_fini(struct pm_subjects *subjects);

/** Sets subject->modules. Fails, saying why and where the samples are, if none is the subject. */
struct pm_error *pm_job_match_subject(struct pm_job *job, const struct pm_branch_profile *profile,
				      struct pm_subject *subject);
/** As pm_job_match_subject(), then sets subject->counts. Fails if they are empty. */
struct pm_error *pm_job_count_subject(struct pm_job *job, const struct pm_branch_profile *profile,
				      struct pm_subject *subject);
/** PM_EEMPTY: "no sample lies in @subject; they lie in libfoo.so (92%)...". */
struct pm_error *pm_subject_is_idle(const struct pm_branch_profile *profile,
				    const struct pm_subject *subject);
/** Appends "libfoo.so (92%), libc.so.6 (7%)" for the busiest modules that are not @subject. */
void pm_subject_put_others(const struct pm_branch_profile *profile,
			   const struct pm_subject *subject, struct pm_buffer *out);

#endif
