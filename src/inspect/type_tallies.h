/* How many records of each type a recording has, under the names that are shown for them. */
#ifndef PM_INSPECT_TYPE_TALLIES_H
#define PM_INSPECT_TYPE_TALLIES_H

#include "perfdata/statistics.h"

struct pm_type_tally {
	uint32_t type;
	uint64_t records;
	char name[24];
};

/** All zeros is empty. */
struct pm_type_tallies {
	PM_VECTOR(struct pm_type_tally) list; /* by type */
};

/** With @lists_empty, the known types that have no records are listed too. */
struct pm_error *pm_type_tallies_init(struct pm_type_tallies *tallies,
				      const struct pm_statistics *statistics, bool lists_empty);
void pm_type_tallies_fini(struct pm_type_tallies *tallies);

#endif
