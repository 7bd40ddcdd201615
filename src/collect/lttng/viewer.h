/* Prints CTF events through babeltrace: those in a trace.zip, or LTTng's as they happen. */
#ifndef PM_COLLECT_LTTNG_VIEWER_H
#define PM_COLLECT_LTTNG_VIEWER_H

#include "base/notes.h"
#include "collect/common/options.h"

struct pm_error *pm_viewer_print_archive(const char *path);
/** Prints the selected LTTng events each second, until @stop_fd is readable or the time is up. */
struct pm_error *pm_viewer_print_live(const struct pm_collect_options *options, int stop_fd,
				      struct pm_notes *notes);

#endif
