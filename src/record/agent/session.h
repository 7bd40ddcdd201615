/* A *session* is the time for which the agent works for one recorder. */
#ifndef PM_RECORD_AGENT_SESSION_H
#define PM_RECORD_AGENT_SESSION_H

#include "record/agent/protocol.h"

struct pm_session {
	struct pm_agent_config config; /* changes only while no thread has a timer */
	_Atomic uint32_t number;       /* 0 between sessions */
	uint32_t latest_number;
	atomic_bool is_halted; /* for good: the agent may make no more system calls */
	int32_t pid;
	uint64_t started_ns;
	uint64_t vdso_vaddr;
	bool can_read_gs_base;
};

extern struct pm_session pm_session;

static inline bool pm_session_has(enum pm_agent_feature feature)
{
	return pm_session.config.features & feature;
}

/** At the agent's start, and in the child of a fork. */
void pm_session_adopt_process(void);
/** True in the child of a fork until it is adopted. It makes no system call. */
bool pm_session_was_forked(void);
/** False there, and in the child of a vfork. */
bool pm_session_is_own_process(void);

/** Begins a session with the configuration that is in place. */
void pm_session_begin(void);
/** Each thread stops its own timers at its next tick. */
void pm_session_end(void);
/** Greets the recorder with a ring, or with -1 and a problem. Ends the session if it is gone. */
bool pm_session_greet(enum pm_agent_problem problem, int ring_fd);
/** Tells the recorder why this process gives no more samples, and ends the session. */
void pm_session_fail(enum pm_agent_problem problem);
/** Tells another recorder, which sent @config, why it gets no session. */
void pm_session_refuse(const struct pm_agent_config *config, enum pm_agent_problem problem);

#endif
