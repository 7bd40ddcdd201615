/* The recipes: each leaves its candidate as the latest build. */
#ifndef PM_OPTIMIZE_RECIPES_H
#define PM_OPTIMIZE_RECIPES_H

#include "optimize/candidate.h"

/** Why @recipe cannot be used, or NULL. @compilers is a candidate's, or 0 if not known yet. */
const char *pm_recipe_obstacle(struct pm_loop *loop, enum pm_recipe recipe, unsigned compilers);
/** Propeller and BOLT start from @best, and the others from the plain build. */
struct pm_error *pm_recipe_make(struct pm_loop *loop, enum pm_recipe recipe,
				const struct pm_candidate *best, struct pm_candidate *out);
const char *pm_recipe_name(enum pm_recipe recipe);

/** Makes profiles of the user's recordings, and flags for them. It does not build with those. */
struct pm_error *pm_recipe_from_recordings(struct pm_loop *loop, struct pm_candidate *out);
/** Puts those profiles where the flags expect them. */
struct pm_error *pm_recipe_keep_profiles(struct pm_loop *loop,
					 const struct pm_candidate *candidate);

#endif
