/*
 * What happened to each source during a collection. It is a file, perfcollect.log, so that it
 * outlives the process that `start` leaves behind; the closing summary is read back from it.
 */
#ifndef PM_COLLECT_COMMON_LOG_H
#define PM_COLLECT_COMMON_LOG_H

#include "base/notes.h"
#include "perfview/members.h"

enum pm_log_source {
	PM_LOG_SESSION,
	PM_LOG_SAMPLES,
	PM_LOG_PROBES,
	PM_LOG_JIT,
	PM_LOG_EVENTPIPE,
	PM_LOG_LTTNG,
};

enum pm_log_kind {
	PM_LOG_STEP,   /* for the log alone */
	PM_LOG_REASON, /* why a source gives nothing, or why the session ended */
	PM_LOG_FAILURE,
};

/** Any thread may add. */
struct pm_log {
	int fd;
};

struct pm_error *pm_log_create(int directory_fd, struct pm_log *out);
/** For work that keeps no log, but has to tell of its failures. */
struct pm_error *pm_log_create_in_memory(struct pm_log *out);
/** Closes such a log. Its failures become warnings, and its reasons summaries. */
void pm_log_close_into(struct pm_log *log, struct pm_notes *notes);

void pm_log_add(const struct pm_log *log, enum pm_log_source source, enum pm_log_kind kind,
		const char *format, ...) PM_PRINTF(4, 5);
/** Logs and frees @error, if there is one. Returns whether there was. */
bool pm_log_failure(const struct pm_log *log, enum pm_log_source source, struct pm_error *error);
/** Moves the warnings of @notes to the log, as failures. */
void pm_log_notes(const struct pm_log *log, enum pm_log_source source, struct pm_notes *notes);

/** Appends the reasons of @source in the log @text, with "; " between them. */
void pm_log_put_reasons(const char *text, enum pm_log_source source, struct pm_buffer *out);
/** Makes a warning of each failure in the log @text. */
void pm_log_note_failures(const char *text, struct pm_notes *notes);

#endif
