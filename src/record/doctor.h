/* What this machine lets this user record. It tries each thing on the calling process only. */
#ifndef PM_RECORD_DOCTOR_H
#define PM_RECORD_DOCTOR_H

#include "base/buffer.h"

/** Appends the findings as a table, or as JSON. *@out_can_record is whether anything works. */
struct pm_error *pm_doctor_examine(bool as_json, struct pm_buffer *out, bool *out_can_record);

#endif
