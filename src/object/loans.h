/*
 * Counts who uses each binary, and closes those that nobody has used for the longest. So memory
 * does not grow with the number of binaries in a recording. The caller has a lock for all of it.
 */
#ifndef PM_OBJECT_LOANS_H
#define PM_OBJECT_LOANS_H

#include "base/build_id.h"
#include "base/error.h"

#include <sys/queue.h>

struct pm_binary;

/** Each binary has one. */
struct pm_loan {
	uint64_t borrowers;
	bool is_idle;
	TAILQ_ENTRY(pm_binary) neighbours; /* among the idle ones */

	/* What it must be when it is opened again. */
	char *path;
	uint64_t size;
	struct pm_build_id id;
};

struct pm_loans {
	TAILQ_HEAD(, pm_binary) idle; /* open, but without a borrower; the oldest first */
	size_t idle_count;
};

void pm_loans_init(struct pm_loans *loans);
/** Opens @binary again if it was closed, which fails if its file has changed since. */
struct pm_error *pm_loans_lend(struct pm_loans *loans, struct pm_binary *binary);
void pm_loans_take_back(struct pm_loans *loans, struct pm_binary *binary);

#endif
