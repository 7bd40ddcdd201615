/*
 * What `start` leaves for `stop`: a folder that only the user can enter, with the raw data and a
 * lock. Whoever holds the lock is working on the folder, so a killed process leaves no false state.
 */
#ifndef PM_COLLECT_BACKGROUND_H
#define PM_COLLECT_BACKGROUND_H

#include "base/error.h"

/** Start from { .lock_fd = -1 }. */
struct pm_background {
	char *path;	 /* the folder stays for another `stop` until the caller removes it */
	char *data_path; /* the session's folder, inside */
	int lock_fd;
};

/** For the process that is to collect. Fails while another collection waits to be stopped. */
struct pm_error *pm_background_create(struct pm_background *background);
/** Has the collecting process stop, if it still runs, and waits for it. Touches nothing without. */
struct pm_error *pm_background_stop(struct pm_background *background);
void pm_background_fini(struct pm_background *background);

#endif
