/* What to write of a profile. */
#ifndef PM_FORMAT_FIREFOX_OPTIONS_H
#define PM_FORMAT_FIREFOX_OPTIONS_H

#include "base/macros.h"

struct pm_firefox_options {
	const char *title;
	uint32_t event;	     /* whose samples make the call tree */
	uint32_t wait_event; /* whose waits become markers; UINT32_MAX for none */
	bool sums_periods;
	unsigned jobs;
};

#endif
