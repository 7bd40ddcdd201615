/* A hash table from any 64-bit key to a number or a pointer. All zeros is an empty one. */
#ifndef PM_BASE_MAP_H
#define PM_BASE_MAP_H

#include "base/error.h"
#include "base/hash.h"

struct pm_map_entry {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
	bool used;
};

struct pm_map {
	struct pm_map_entry *slots;
	size_t capacity; /* a power of two */
	size_t count;
};

/** The entry of @key, or NULL. Entries move when the map changes. */
static inline struct pm_map_entry *pm_map_find(const struct pm_map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	size_t mask = map->capacity - 1;
	for (size_t i = pm_hash_u64(key) & mask; map->slots[i].used; i = (i + 1) & mask) {
		if (map->slots[i].key == key)
			return &map->slots[i];
	}
	return NULL;
}

static inline void *pm_map_pointer(const struct pm_map *map, uint64_t key)
{
	const struct pm_map_entry *entry = pm_map_find(map, key);
	return entry ? entry->pointer : NULL;
}

/** The entry of @key, added with a zero value if it is new. NULL when out of memory. */
struct pm_map_entry *pm_map_entry(struct pm_map *map, uint64_t key);
void pm_map_remove(struct pm_map *map, uint64_t key);
void pm_map_fini(struct pm_map *map);

/** Loops over the entries in hash order, which no output may depend on. */
#define PM_MAP_EACH(entry, map)                                        \
	for (struct pm_map_entry *entry = (map)->slots;                \
	     entry && entry < (map)->slots + (map)->capacity; entry++) \
		if (entry->used)

#endif
