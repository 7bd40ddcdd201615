/* The socket on which agents greet the recorder. Anyone can connect, but only they know the token.
 */
#ifndef PM_RECORD_AGENT_LINK_GREETINGS_H
#define PM_RECORD_AGENT_LINK_GREETINGS_H

#include "base/vector.h"
#include "record/agent/protocol.h"

/** Start from { .fd = -1 }. */
struct pm_greetings {
	int fd;
	const struct pm_agent_config *config;
	PM_VECTOR(int) silent_fds; /* connections that have said nothing yet */
};

struct pm_greeting {
	pid_t pid; /* as the kernel tells it; 0 when there is no greeting */
	struct pm_agent_greeting said;
	struct pm_agent_ring *ring; /* mapped, or NULL */
	uint64_t ring_bytes;
};

/** @config is borrowed. */
struct pm_error *pm_greetings_listen(struct pm_greetings *greetings,
				     const struct pm_agent_config *config);
/** Fills in the empty @out, if a greeting is waiting. */
struct pm_error *pm_greetings_next(struct pm_greetings *greetings, struct pm_greeting *out);
void pm_greetings_fini(struct pm_greetings *greetings);
void pm_greeting_fini(struct pm_greeting *greeting);

#endif
