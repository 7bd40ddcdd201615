/*
 * Counts who uses each binary, and unloads those that nobody has used for the longest. So memory
 * hardly grows with the number of binaries in a recording. The caller has a lock for all of it.
 */
#ifndef PM_OBJECT_LOANS_H
#define PM_OBJECT_LOANS_H

#include "base/macros.h"

#include <sys/queue.h>

/* What was wanted again so often stays loaded, which bounds the time spent on loading. */
#define PM_MAX_UNLOADINGS 3

struct pm_binary;

struct pm_loans {
	TAILQ_HEAD(, pm_binary) idle; /* loaded, but without a borrower; the oldest first */
	size_t idle_count;
	size_t held_count; /* of those that keep their file when they are unloaded */
};

void pm_loans_init(struct pm_loans *loans);
/** @binary has a file. */
void pm_loans_lend(struct pm_loans *loans, struct pm_binary *binary);
void pm_loans_take_back(struct pm_loans *loans, struct pm_binary *binary);

#endif
