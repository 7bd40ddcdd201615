/* What about a process decides whether the agent can work in it without doing harm. */
#ifndef PM_RECORD_AGENT_SURROUNDINGS_H
#define PM_RECORD_AGENT_SURROUNDINGS_H

#include "base/macros.h"

struct pm_supervision {
	uint64_t seccomp_filters; /* UINT64_MAX if there may be some, and it cannot tell */
	bool is_traced;
};

/** Of this thread, by calls that the dynamic loader has made too, as any other might be fatal. */
struct pm_supervision pm_supervision_read(void);
/** Whether a thread of this process is running or soon will be. False if it cannot tell. */
bool pm_thread_wants_cpu(int32_t tid);
/** The soft limit on @resource. */
uint64_t pm_soft_limit(int resource);
/** Whether the program would miss the memory and the queued signals that the agent takes. */
bool pm_limits_are_tight(void);
/** The same if it locks all its memory, ours included. */
bool pm_locked_memory_is_tight(void);
/** Go without cgo, for one, loads the C library but makes its threads and handlers without it. */
bool pm_program_has_own_runtime(void);
/** Not getenv(), which a shell replaces with its own. @prefix ends with the equals sign. */
const char *pm_variable_find(const char *prefix);
/** Valgrind would take the agent's work for the program's, and report it. */
bool pm_is_under_valgrind(void);

#endif
