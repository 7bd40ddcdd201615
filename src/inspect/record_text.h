/* A kernel record other than a sample, in the words that `perf script` and `perf report -D` use. */
#ifndef PM_INSPECT_RECORD_TEXT_H
#define PM_INSPECT_RECORD_TEXT_H

#include "perfdata/record.h"

/**
 * Appends "PERF_RECORD_COMM exec: sleep:17/17" and a line end; a few kinds take several lines.
 * Kinds of which perf prints no details, tool records among them, give just their name.
 */
void pm_record_put_text(const struct pm_record *record, struct pm_buffer *out);

#endif
