/* The recorder's end of the agents in all recorded processes: see agent/protocol.h. One thread. */
#ifndef PM_RECORD_AGENT_LINK_AGENTS_H
#define PM_RECORD_AGENT_LINK_AGENTS_H

#include "base/string_list.h"
#include "record/bursts/outbox.h"
#include "record/events/kernel.h"
#include "record/events/plan.h"

struct pm_agents;

/** Starts to listen. Bursts go to @outbox, which like @plan is borrowed. */
struct pm_error *pm_agents_open(const struct pm_plan *plan, struct pm_outbox *outbox,
				struct pm_agents **out);
/** The agents stop at their next tick. */
void pm_agents_close(struct pm_agents *agents);
PM_DEFINE_AUTO(pm_agents, pm_agents_close)

/** Lends the environment in which @program loads an agent. The error says why it would not. */
struct pm_error *pm_agents_environment(struct pm_agents *agents, const char *program,
				       char *const **out);
/** Wakes the agents that sleep in @processes, and waits a moment for their answers. */
struct pm_error *pm_agents_wake(struct pm_agents *agents, const struct pm_id_list *processes);
/** From now on, keeps the samples of these threads only. */
struct pm_error *pm_agents_keep_threads(struct pm_agents *agents, const struct pm_id_list *threads);
/** Drops the samples of @tid, which is sampled from outside, until it calls exec. */
struct pm_error *pm_agents_drop_thread(struct pm_agents *agents, pid_t tid);
/** Whether an agent in @pid has greeted us, and has not given up since. */
bool pm_agents_serve(const struct pm_agents *agents, pid_t pid);
/** Whether one that we tried to wake works for another recorder. */
bool pm_agents_were_taken(const struct pm_agents *agents);

/** Readable when a new agent greets. */
int pm_agents_descriptor(const struct pm_agents *agents);
/** Empties the rings: bursts into the outbox, the rest to @out. Without @keeps_samples, only
 * mappings. */
struct pm_error *pm_agents_take(struct pm_agents *agents, bool keeps_samples,
				struct pm_buffer *out);
/** Says where an agent could not work, and what was lost. */
void pm_agents_report(const struct pm_agents *agents, struct pm_notes *notes);

#endif
