/* Carries a recording's header and records over to a rewriter, except what perf would refuse. */
#ifndef PM_REWRITE_COPIER_H
#define PM_REWRITE_COPIER_H

#include "rewrite/rewriter.h"

/** Set the first group of fields and zero the rest. */
struct pm_copier {
	struct pm_rewriter *rewriter;
	const struct pm_header *header;
	struct pm_notes *notes;
	bool changes_samples; /* so the times of the first and the last are no longer known */
	bool changes_events;  /* so their groups are no longer known */

	size_t build_ids_taken;
	uint64_t foreign_records;
	uint64_t short_records;
};

/** The event as it can be written, given what the header knows by now. */
struct pm_new_event pm_copier_event(const struct pm_copier *copier, const struct pm_event *event);
/** Whether to copy @record. Those that are cut short, or that perf does not know, are counted. */
bool pm_copier_accepts(struct pm_copier *copier, const struct pm_record *record);
/** @id if that is one of @event's, and else 0. */
uint64_t pm_copier_own_id(const struct pm_header *header, const struct pm_event *event,
			  uint64_t id);
/** Writes a whole kernel @record as one of the output's event number @event, which has an
 * IDENTIFIER. */
struct pm_error *pm_copier_identify(struct pm_copier *copier, const struct pm_record *record,
				    uint32_t event);
/** Call it once the events are added and before the first record. */
struct pm_error *pm_copier_start(struct pm_copier *copier);
/** Finishes the rewriter, and notes what was left out. */
struct pm_error *pm_copier_finish(struct pm_copier *copier);

#endif
