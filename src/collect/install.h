/* Installs the optional companions of `collect` from the distribution's own repositories. */
#ifndef PM_COLLECT_INSTALL_H
#define PM_COLLECT_INSTALL_H

#include "base/notes.h"

struct pm_install_options {
	bool is_dry_run; /* announces the commands, and runs none that changes anything */
	void (*announce)(void *context, const char *command);
	void *context;
	struct pm_notes *notes; /* gets the summary */
};

/** A package that cannot be had is no error: the summary says what its absence means. */
struct pm_error *pm_install(const struct pm_install_options *options);

#endif
