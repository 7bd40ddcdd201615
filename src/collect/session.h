/* A collection while it runs: every source that is there writes its raw data into one folder. */
#ifndef PM_COLLECT_SESSION_H
#define PM_COLLECT_SESSION_H

#include "base/notes.h"
#include "collect/common/options.h"

struct pm_session;

/** Appends a line for each event that a session would ask for, and touches nothing. */
struct pm_error *pm_session_describe(const struct pm_collect_options *options,
				     struct pm_notes *notes, struct pm_buffer *out);

/**
 * Returns once all sources are recording. One that fails costs only itself; it is an error when
 * none is left. @directory is absolute and empty, and like @options must outlive the session. The
 * calling thread must stay until the session is stopped.
 */
struct pm_error *pm_session_start(const struct pm_collect_options *options, const char *directory,
				  struct pm_session **out);
/** Collects until @stop_fd is readable, the time is up, the targets end, or the disk is full. */
void pm_session_run(struct pm_session *session, int stop_fd);
/** Completes the data, undoes every change to the system, and frees @session. */
void pm_session_stop(struct pm_session *session);
PM_DEFINE_AUTO(pm_session, pm_session_stop)

#endif
