/*
 * A recording has samples from many binaries, but a compiler or an optimizer wants the profile of
 * one. A *target* is a binary to make a profile for. This finds the targets, and their counts.
 */
#ifndef PM_PGO_TARGETS_H
#define PM_PGO_TARGETS_H

#include "pgo/toolchain.h"

/**
 * What a profile may leave out without a warning. Some loss is normal: hardware leaves a few branch
 * stacks empty, and start-up code and assembly have no lines, probes or block maps.
 */
#define PM_NOTABLE_SHARE 0.05

struct pm_target_options {
	const char *mapping; /* a regular expression that picks modules by path, not base name */
	bool ignores_build_id;
	const char *const *folders; /* build trees, in which every sampled binary is a target */
	size_t folder_count;
};

struct pm_target {
	const char *path;
	const char *name;	  /* its base name */
	struct pm_binary *binary; /* NULL only where the search allows missing binaries */
	bool *modules;		  /* for each module of the branches, whether it is this binary */
	bool is_unverified;	  /* some module matched without a build id */
	bool is_chosen;		  /* by perfmill, and not named by the user */
	bool has_namesake;	  /* another chosen one, so that only its whole path tells it */
	struct pm_binary_counts counts;
	struct pm_toolchain toolchain; /* set where a compiler profile is made */
	bool is_skewed;
	double dependent_share; /* of its samples: those that only continue another's burst */
};

struct pm_module_total {
	const struct pm_module *module;
	uint64_t count;
};

/** What every profile is made from. The caller fills in the first part. One thread uses it. */
struct pm_pgo {
	struct pm_target_options options;
	const struct pm_search_options *search; /* borrowed, as are the next two */
	struct pm_binaries *binaries;
	struct pm_notes *notes;
	unsigned jobs;
	struct pm_branch_profile branches; /* sorted */
	bool takes_several;		   /* else only one target is chosen */

	/* Set by pm_pgo_find_targets(). */
	PM_VECTOR(struct pm_target) targets;
	PM_VECTOR(struct pm_module_total) ranking; /* the busiest first */
	uint64_t total;				   /* of their counts */
	uint64_t samples; /* in all binaries; 0 when only branches are known */
};

/** Sets `ranking` and the totals. */
struct pm_error *pm_pgo_rank_modules(struct pm_pgo *pgo);
/**
 * Opens each binary that the search names, and the sampled ones in the folders. With neither, it
 * takes the search's vmlinux, or else the user's own sampled binaries. The busiest comes first.
 */
struct pm_error *pm_pgo_find_targets(struct pm_pgo *pgo);
void pm_pgo_fini(struct pm_pgo *pgo);

/** Sets target->modules. Fails, saying why and where the samples are, if none is the target. */
struct pm_error *pm_target_match(const struct pm_pgo *pgo, struct pm_target *target);
/** As pm_target_match(), then sets the rest of @target. Fails if its counts are empty. */
struct pm_error *pm_target_count(const struct pm_pgo *pgo, struct pm_target *target);
/** The PM_EEMPTY error for a target without counts: "no sample lies in..., they lie in...". */
struct pm_error *pm_target_idle_error(const struct pm_pgo *pgo, const struct pm_target *target);
/** Appends "libfoo.so (92%), libc.so.6 (7%)" for the busiest modules that are not @target. */
void pm_target_put_others(const struct pm_pgo *pgo, const struct pm_target *target,
			  struct pm_buffer *out);
/** Appends "98.2% of 5000 samples; ", if the number of samples is known. */
void pm_target_put_share(const struct pm_pgo *pgo, const struct pm_target *target,
			 struct pm_buffer *out);

#endif
