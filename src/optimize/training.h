/* The recordings that profiles are made from: of the training command, or the user's own. */
#ifndef PM_OPTIMIZE_TRAINING_H
#define PM_OPTIMIZE_TRAINING_H

#include "optimize/loop.h"

/** All zeros is empty. */
struct pm_training {
	pm_string_list recordings;
	struct pm_survey survey;
	const char *cache; /* NULL if the recordings are the user's */
};

/** Records runs of the latest build until they have enough samples. */
struct pm_error *pm_training_record(struct pm_loop *loop, struct pm_training *training);
/** Takes the user's recordings. */
struct pm_error *pm_training_load(struct pm_loop *loop, struct pm_training *training);
void pm_training_fini(struct pm_training *training);

/** Records one run of @command with `record`'s @flags, and adds it unless it has no samples. */
struct pm_error *pm_training_add_run(struct pm_loop *loop, struct pm_training *training,
				     const char *what, const char *command,
				     const char *const *flags);

/** Runs `convert` with @flags, for @only, or if that is NULL for all that @compiler built. */
struct pm_error *pm_training_convert(struct pm_loop *loop, const struct pm_training *training,
				     enum pm_built_by compiler,
				     const struct pm_project_binary *only,
				     const char *const *flags);

#endif
