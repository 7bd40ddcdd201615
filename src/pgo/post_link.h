/* What BOLT and Propeller need: they lay out the code of one binary by its taken branches. */
#ifndef PM_PGO_POST_LINK_H
#define PM_PGO_POST_LINK_H

#include "pgo/code_layout.h"
#include "pgo/targets.h"

/** Finds and counts the first target. Fails without branch stacks, which @tool is said to need. */
struct pm_error *pm_post_link_count(struct pm_pgo *pgo, const char *tool);

/* These take a @pgo that has been counted so. */

/** Fills in the empty @layout. Fails, with the remedy, when the binary has no block address map. */
struct pm_error *pm_post_link_lay_out(const struct pm_pgo *pgo,
				      const struct pm_code_layout_options *options,
				      struct pm_code_layout *layout);
/** Adds notes on what was made and how to build with it. @symbols_path may be NULL. */
void pm_post_link_note_propeller(const struct pm_pgo *pgo, const struct pm_code_layout *layout,
				 const char *clusters_path, const char *symbols_path);
void pm_post_link_note_bolt(const struct pm_pgo *pgo, const char *path);

#endif
