/*
 * Keeps all of the target sampled while it starts other programs: wakes the agents that sleep in
 * them, and turns look-ahead from outside on those without one. See census.h. One thread.
 */
#ifndef PM_RECORD_STRAYS_WATCH_H
#define PM_RECORD_STRAYS_WATCH_H

#include "record/agent_link/agents.h"
#include "record/look_ahead/look_ahead.h"
#include "record/strays/census.h"
#include "record/strays/exits.h"

struct pm_stray_watch {
	/* Set by the caller, and borrowed. */
	struct pm_look_ahead_options outside_options;
	struct pm_agents *agents; /* NULL if none is in use */
	bool has_sleeping_agents;

	struct pm_look_ahead *outside;
	bool is_outbox_in_use; /* by a worker that is stuck */
	struct pm_error *outside_failure;
	struct pm_census census; /* the caller adds the target's processes, or none */
	struct pm_exits exits;
	uint64_t exits_since_ns;
	bool has_paused; /* since the last count */
};

/** Samples @threads from outside, in place of those that were. It starts switched off. */
struct pm_error *pm_stray_watch_open_outside(struct pm_stray_watch *watch,
					     const struct pm_id_list *threads);
void pm_stray_watch_close_outside(struct pm_stray_watch *watch);
/** For each batch of the records that perfmill itself has made. */
void pm_stray_watch_read_samples(struct pm_stray_watch *watch, struct pm_cursor records);
/** After those, with the kernel's @records of the same round. */
struct pm_error *pm_stray_watch_follow(struct pm_stray_watch *watch,
				       const struct pm_buffer *records, bool is_enabled);
/** Names the programs that had no agent, and says what was done about them. */
struct pm_error *pm_stray_watch_report(struct pm_stray_watch *watch, bool is_enabled,
				       struct pm_notes *notes);
void pm_stray_watch_fini(struct pm_stray_watch *watch);

#endif
