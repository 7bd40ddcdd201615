/*
 * A *stray* is a thread of the target that no agent samples, although the recording relies on
 * agents. The *census* finds strays by what they all share, whatever the cause: /proc shows user
 * time that no sample accounts for. One thread.
 */
#ifndef PM_RECORD_STRAYS_CENSUS_H
#define PM_RECORD_STRAYS_CENSUS_H

#include "base/map.h"
#include "base/notes.h"
#include "os/kernel.h"

struct pm_stray {
	pid_t pid;
	pid_t tid;
	unsigned findings; /* how often it has been found, with this time */
};

/** All zeros, but for the first field, is an empty one. */
struct pm_census {
	uint64_t interval_ns; /* between ticks */

	/* What the latest count found. */
	PM_VECTOR(struct pm_stray) strays;
	struct pm_id_list newcomers; /* processes that have started or called exec */
	struct pm_id_list threads;

	/* Since the latest report. */
	uint64_t user_ns;	    /* of the target, with children that have ended */
	uint64_t seen_ns;	    /* the part that was used by threads while they were known */
	uint64_t unseen_sampled_ns; /* what the samples of other threads stand for */

	struct pm_id_list processes;
	struct pm_map known;   /* threads, by id */
	struct pm_map missing; /* programs, by a hash of their description */
	uint64_t total_ticks;
	uint64_t count_number;
	uint64_t first_count_ns;
	uint64_t due_ns;
};

/** The census follows all that @pid starts. */
struct pm_error *pm_census_add(struct pm_census *census, pid_t pid);
void pm_census_note_sample(struct pm_census *census, pid_t tid, uint64_t period_ns);
/** Counts are spaced so that they cost next to nothing. */
bool pm_census_is_due(const struct pm_census *census);
/** Without @expects_samples, the time since the last count is passed over. */
struct pm_error *pm_census_count(struct pm_census *census, bool expects_samples);
/**
 * Adds each program that had strays to the line @served, if they have had samples since, or else to
 * the warning @missing. @served may be NULL. Returns the number of the latter.
 */
size_t pm_census_report(struct pm_census *census, const char *served, const char *missing,
			struct pm_notes *notes);
void pm_census_fini(struct pm_census *census);

#endif
