/* A recording's header as the comment block of perf's --header. */
#ifndef PM_INSPECT_HEADER_TEXT_H
#define PM_INSPECT_HEADER_TEXT_H

#include "perfdata/header.h"

/** @written_at_s is 0 when unknown. @is_full adds topology and caches, as perf's -I does. */
struct pm_error *pm_header_put_text(const struct pm_header *header, int64_t written_at_s,
				    bool is_full, struct pm_buffer *out);

#endif
