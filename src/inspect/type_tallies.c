#include "inspect/type_tallies.h"

#include <stdio.h>

static struct pm_error *add(pm_type_tallies *tallies, uint32_t type, uint64_t records)
{
	struct pm_type_tally tally = { .type = type, .records = records };
	if (pm_record_type_name(type))
		snprintf(tally.name, sizeof(tally.name), "%s", pm_record_type_name(type));
	else
		snprintf(tally.name, sizeof(tally.name), "TYPE_%u", type);
	return PM_VECTOR_PUSH(tallies, tally);
}

static int compare_types(const void *a, const void *b)
{
	return PM_COMPARE(((const struct pm_type_tally *)a)->type,
			  ((const struct pm_type_tally *)b)->type);
}

struct pm_error *pm_type_tallies_init(pm_type_tallies *tallies,
				      const struct pm_statistics *statistics, bool lists_empty)
{
	for (uint32_t type = 0; type < PM_RECORD_TYPE_COUNT; type++) {
		if (statistics->by_type[type] || (lists_empty && pm_record_type_name(type)))
			PM_TRY(add(tallies, type, statistics->by_type[type]));
	}
	PM_MAP_EACH(entry, &statistics->by_other_type)
		PM_TRY(add(tallies, (uint32_t)entry->key, entry->number));
	PM_VECTOR_SORT(tallies, compare_types);
	return NULL;
}
