/* What runs inside a sandbox. A sandbox is the perfmill command, started anew: see spawn.h. */
#ifndef PM_RECORD_LOOK_AHEAD_INMATE_H
#define PM_RECORD_LOOK_AHEAD_INMATE_H

#include "base/macros.h"

/* Set for a sandbox, whose standard input is then the memory of its channel. */
#define PM_INMATE_VARIABLE "PERFMILL_IS_SANDBOX"

/** A program whose main() starts by calling the function below defines this. */
extern const bool pm_main_serves_as_sandbox __attribute__((weak));

/** Returns only if this process was not started as a sandbox. */
void pm_inmate_serve_if_asked(void);

#endif
