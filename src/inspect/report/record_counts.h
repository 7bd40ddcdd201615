/* `report --stats`: how many records of each type a recording has, and samples of each event. */
#ifndef PM_INSPECT_REPORT_RECORD_COUNTS_H
#define PM_INSPECT_REPORT_RECORD_COUNTS_H

#include "pipeline/pipeline.h"

/** By event, with the values of a group counted apart. */
typedef PM_VECTOR(uint64_t) pm_sample_counts;

/** Set `shows_empty` and zero the rest. */
struct pm_record_counts {
	bool shows_empty;
	pm_sample_counts samples;
	struct pm_buffer text; /* the result */
};

struct pm_consumer pm_count_records(struct pm_record_counts *counts);
void pm_record_counts_fini(struct pm_record_counts *counts);

#endif
