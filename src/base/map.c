#include "base/map.h"

#include "base/memory.h"

static struct pm_map_entry *free_slot(const struct pm_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t i = pm_hash_u64(key) & mask;
	while (map->slots[i].used)
		i = (i + 1) & mask;
	return &map->slots[i];
}

static bool grow(struct pm_map *map)
{
	struct pm_map grown = { .capacity = map->capacity ? 2 * map->capacity : 8,
				.count = map->count };
	grown.slots = pm_memory_table(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	PM_MAP_EACH(entry, map)
		*free_slot(&grown, entry->key) = *entry;
	free(map->slots);
	*map = grown;
	return true;
}

struct pm_map_entry *pm_map_entry(struct pm_map *map, uint64_t key)
{
	struct pm_map_entry *entry = pm_map_find(map, key);
	if (entry)
		return entry;
	if (map->count >= map->capacity / 8 * 5 && !grow(map))
		return NULL;
	entry = free_slot(map, key);
	*entry = (struct pm_map_entry){ .key = key, .used = true };
	map->count++;
	return entry;
}

void pm_map_remove(struct pm_map *map, uint64_t key)
{
	struct pm_map_entry *entry = pm_map_find(map, key);
	if (!entry)
		return;
	/* Entries that probed past the hole move back into it, so no tombstones are needed. */
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(entry - map->slots);
	for (size_t i = (hole + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
		size_t home = pm_hash_u64(map->slots[i].key) & mask;
		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].used = false;
	map->count--;
}

void pm_map_fini(struct pm_map *map)
{
	free(map->slots);
	*map = (struct pm_map){ 0 };
}
