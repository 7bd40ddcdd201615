/*
 * Without a build id, only the recording's own file times tell that a binary has changed, and a
 * copy has other times. So a copy says in pins (machine/pins.h) what each such file is now.
 */
#ifndef PM_REWRITE_PINNER_H
#define PM_REWRITE_PINNER_H

#include "machine/machines.h"
#include "rewrite/rewrite.h"
#include "rewrite/rewriter.h"

/** All zeros is one that pins nothing. */
struct pm_pinner {
	const struct pm_rewrite *rewrite;
	struct pm_rewriter *rewriter;
	struct pm_origin origin;
	struct pm_machines *machines;
	PM_VECTOR(bool) is_done; /* by module */
};

/** Borrows all of its arguments. */
struct pm_error *pm_pinner_init(struct pm_pinner *pinner, const struct pm_rewrite *rewrite,
				const struct pm_reader *reader, struct pm_rewriter *rewriter);
/** Call it before @record is copied, so that in a pipe the pin comes first. */
struct pm_error *pm_pinner_take(struct pm_pinner *pinner, const struct pm_record *record);
void pm_pinner_fini(struct pm_pinner *pinner);

/** The id to pin @module to. It is empty where nothing is known, or the recording has one. */
struct pm_error *pm_pinner_choose_id(struct pm_binaries *binaries, const struct pm_module *module,
				     bool trusts_guesses, struct pm_build_id *out);
/** Adds the pin to the table, or sends it down the pipe. */
struct pm_error *pm_pinner_put(struct pm_rewriter *rewriter, const struct pm_module *module,
			       const struct pm_build_id *id);

#endif
