/*
 * Counts who uses each binary, and closes those that nobody has used for the longest. So memory
 * does not grow with the number of binaries in a recording. The caller has a lock for all of it.
 */
#ifndef PM_OBJECT_LOANS_H
#define PM_OBJECT_LOANS_H

#include "base/error.h"

#include <sys/queue.h>

struct pm_binary;

struct pm_loans {
	TAILQ_HEAD(, pm_binary) idle; /* open, but without a borrower; the oldest first */
	size_t idle_count;
};

void pm_loans_init(struct pm_loans *loans);
/** Opens @binary again if it was closed, which fails if its file has changed since. */
struct pm_error *pm_loans_lend(struct pm_loans *loans, struct pm_binary *binary);
void pm_loans_take_back(struct pm_loans *loans, struct pm_binary *binary);

#endif
