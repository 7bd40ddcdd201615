/* Flags of the commands that print tables of shares: report, annotate and diff. */
#ifndef PM_JOB_TABLE_FLAGS_H
#define PM_JOB_TABLE_FLAGS_H

#include "job/settings.h"

#define PM_JSON_FLAG \
	{ "json", 0, NULL, "print JSON; so does an output that ends in .json", PM_AS_JSON }

/** Sets `wants_json` for an output that ends in .json. */
void pm_settings_settle_json(struct pm_settings *settings);

/** Parses a number such as 2.5. */
bool pm_parse_percent(const char *text, double *out);
/** Reads a double from 0 up to the flag's `highest`. */
pm_flag_reader pm_read_percent;

#define PM_AS_PERCENT(options, member, most)                        \
	PM_AS_CHECKED(options, member, pm_read_percent,             \
		      PM_IS_A(double, PM_MEMBER(options, member))), \
		.highest = (most)

#endif
