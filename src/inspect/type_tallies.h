/* How many records of each type a recording has, under the names that are shown for them. */
#ifndef PM_INSPECT_TYPE_TALLIES_H
#define PM_INSPECT_TYPE_TALLIES_H

#include "perfdata/statistics.h"

struct pm_type_tally {
	uint32_t type;
	uint64_t records;
	char name[24];
};

typedef PM_VECTOR(struct pm_type_tally) pm_type_tallies;

/** Fills an empty list, by type. With @lists_empty, known types without records are in it too. */
struct pm_error *pm_type_tallies_init(pm_type_tallies *tallies,
				      const struct pm_statistics *statistics, bool lists_empty);

#endif
