/* The kernel's tracepoints: their ids, and the formats that a recording carries along. */
#ifndef PM_RECORD_EVENTS_TRACEFS_H
#define PM_RECORD_EVENTS_TRACEFS_H

#include "perfdata/sections.h"

/** The root folder of tracefs. Where it is not mounted, a mount that no other process sees. */
struct pm_error *pm_tracefs_open(int *out_fd);
/** Fills @out with a line for each tracepoint, and a NUL. */
struct pm_error *pm_tracefs_list(struct pm_buffer *out);
/** Advice, for the end of a message. */
const char *pm_tracefs_how_to_list(void);
/** @name is "group:event". */
struct pm_error *pm_tracefs_event_id(const char *name, uint64_t *out_id);
/** Appends the tracing-data section for the tracepoints @names. */
struct pm_error *pm_tracefs_pack(const char *const *names, size_t count, struct pm_packer *out);

#endif
