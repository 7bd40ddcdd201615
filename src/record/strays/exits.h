/*
 * Processes that end too soon for the census. The kernel's records show them, and whether their
 * last exec was followed by a mapping of the agent. One thread.
 */
#ifndef PM_RECORD_STRAYS_EXITS_H
#define PM_RECORD_STRAYS_EXITS_H

#include "base/cursor.h"
#include "base/map.h"
#include "base/notes.h"
#include "record/events/kernel.h"

/** Of programs that had no agent. */
struct pm_exit_names {
	struct pm_notes *names; /* each as a detail */
	size_t count;
};

/** All zeros is an empty one. */
struct pm_exits {
	uint64_t count;	       /* of processes */
	uint64_t agentless_ns; /* for how long those without an agent lived */
	struct pm_exit_names unsampled;
	struct pm_exit_names sampled;
	struct pm_map execs; /* by process */
	struct pm_id_list ended;
};

/** @records are those of one round from all CPUs, with the layout of @attr. */
struct pm_error *pm_exits_read(struct pm_exits *exits, const struct perf_event_attr *attr,
			       const struct pm_buffer *records);
void pm_exits_note_sample(struct pm_exits *exits, pid_t pid);
/** For a process that the census has found, and will name. */
void pm_exits_pass_over(struct pm_exits *exits, pid_t pid);
/** Adds the names to the line @heading. False if there are none. */
bool pm_exits_list(struct pm_exit_names *list, enum pm_note_level level, const char *heading,
		   struct pm_notes *notes);
void pm_exits_fini(struct pm_exits *exits);

#endif
