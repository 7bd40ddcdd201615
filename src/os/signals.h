/* Signals as a descriptor. Only for a process that perfmill owns: the library's caller's are its
 * own. */
#ifndef PM_OS_SIGNALS_H
#define PM_OS_SIGNALS_H

#include "base/error.h"

bool pm_signal_is_ignored(int signal_number);
/** From now on the signals that ask a program to end only make *@out_fd, a signalfd, readable. */
struct pm_error *pm_signals_catch_stop(int *out_fd);

#endif
