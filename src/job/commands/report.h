/* The options of `report`, some of which `view` sets too. */
#ifndef PM_JOB_COMMANDS_REPORT_H
#define PM_JOB_COMMANDS_REPORT_H

#include "inspect/report/report.h"
#include "job/flag.h"

struct pm_report_flags {
	struct pm_report_options report;
	bool has_graph_percent; /* so that --percent-limit leaves it alone */
	bool is_inverted;
	bool counts_records;
	bool shows_empty_counts;
	bool dumps;
};

PM_DECLARE_OPTIONS(pm_report_flags);

#endif
