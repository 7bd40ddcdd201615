/* The value of --time. */
#ifndef PM_JOB_TIME_FLAG_H
#define PM_JOB_TIME_FLAG_H

#include "job/flag.h"

pm_flag_reader pm_read_time_range;

#endif
