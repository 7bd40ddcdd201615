/* Why a running thread has no agent, as far as /proc shows. */
#ifndef PM_RECORD_STRAYS_CAUSE_H
#define PM_RECORD_STRAYS_CAUSE_H

#include "base/buffer.h"

#include <sys/types.h>

/** Appends its program's name and the reason, such as "cc1 (is linked statically)". */
void pm_stray_describe(pid_t pid, pid_t tid, struct pm_buffer *out);

#endif
