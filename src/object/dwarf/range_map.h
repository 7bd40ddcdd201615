/* Address ranges that may overlap, of which the greatest value wins. All zeros is an empty map. */
#ifndef PM_OBJECT_DWARF_RANGE_MAP_H
#define PM_OBJECT_DWARF_RANGE_MAP_H

#include "base/vector.h"

struct pm_range {
	uint64_t start;
	uint64_t end;
	uint32_t value;
};

struct pm_range_map {
	PM_VECTOR(struct pm_range) ranges; /* once finished, sorted and disjoint */
};

struct pm_error *pm_range_map_add(struct pm_range_map *map, uint64_t start, uint64_t end,
				  uint32_t value);
/** Comes after the last addition and before the first lookup. A failure empties the map. */
struct pm_error *pm_range_map_finish(struct pm_range_map *map);
/** The range that holds @address, or NULL. Lowers *@limit to where that answer stops holding. */
const struct pm_range *pm_range_map_find(const struct pm_range_map *map, uint64_t address,
					 uint64_t *limit, size_t *hint);
void pm_range_map_fini(struct pm_range_map *map);

static inline bool pm_range_map_holds(const struct pm_range_map *map, uint64_t address)
{
	uint64_t limit = 0;
	size_t hint = 0;
	return pm_range_map_find(map, address, &limit, &hint) != NULL;
}

#endif
