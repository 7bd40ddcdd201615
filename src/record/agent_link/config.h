/* What the agents of one recording are to do, and the two ways of telling them. */
#ifndef PM_RECORD_AGENT_LINK_CONFIG_H
#define PM_RECORD_AGENT_LINK_CONFIG_H

#include "record/agent/protocol.h"
#include "record/events/plan.h"

struct pm_error *pm_agent_config_init(struct pm_agent_config *config, const struct pm_plan *plan);
/** Appends the value of PM_AGENT_VARIABLE. */
void pm_agent_config_put(const struct pm_agent_config *config, struct pm_buffer *out);
/** The thread of the agent that sleeps in process @pid, or 0. */
pid_t pm_agent_find_sleeper(pid_t pid);
/** False if this user may not. */
bool pm_agent_config_send(const struct pm_agent_config *config, pid_t pid, pid_t sleeper);

#endif
