#include "object/dwarf/range_map.h"

#include "base/bisect.h"
#include "base/ranking.h"

/** The ranges that have started, with the greatest value on top. */
struct heap {
	const struct pm_range **items;
	size_t count;
};

static void heap_push(struct heap *heap, const struct pm_range *range)
{
	size_t at = heap->count++;
	for (; at && heap->items[(at - 1) / 2]->value < range->value; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = range;
}

static void heap_pop(struct heap *heap)
{
	const struct pm_range *moved = heap->items[--heap->count];
	size_t at = 0;
	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		if (child + 1 < heap->count &&
		    heap->items[child + 1]->value > heap->items[child]->value)
			child++;
		if (heap->items[child]->value <= moved->value)
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = moved;
}

struct pm_error *pm_range_map_add(struct pm_range_map *map, uint64_t start, uint64_t end,
				  uint32_t value)
{
	return start < end ? PM_VECTOR_PUSH(&map->ranges, (struct pm_range){ start, end, value }) :
			     NULL;
}

static uint64_t start_of(const void *range)
{
	return ((const struct pm_range *)range)->start;
}

static struct pm_error *append(struct pm_range_map *map, struct pm_range piece)
{
	struct pm_range *last =
		map->ranges.count ? &map->ranges.items[map->ranges.count - 1] : NULL;
	if (!last || last->end != piece.start || last->value != piece.value)
		return PM_VECTOR_PUSH(&map->ranges, piece);
	last->end = piece.end;
	return NULL;
}

struct pm_error *pm_range_map_finish(struct pm_range_map *map)
{
	PM_SCOPED(pm_range_map) added = *map;
	*map = (struct pm_range_map){ 0 };
	PM_VECTOR_SORT_BY_WORD(&added.ranges, start_of, NULL);
	const struct pm_range *ranges = added.ranges.items;
	size_t count = added.ranges.count;
	PM_AUTO_FREE struct heap heap = { (const struct pm_range **)calloc(count + 1,
									   sizeof(void *)) };
	PM_TRY_ALLOC(heap.items);
	uint64_t position = 0;
	for (size_t next = 0; next < count || heap.count;) {
		if (!heap.count)
			position = ranges[next].start;
		while (next < count && ranges[next].start <= position)
			heap_push(&heap, &ranges[next++]);
		struct pm_range piece = { position, heap.items[0]->end, heap.items[0]->value };
		if (next < count)
			piece.end = PM_MIN(piece.end, ranges[next].start);
		struct pm_error *error = append(map, piece);
		if (error) {
			pm_range_map_fini(map);
			return error;
		}
		position = piece.end;
		while (heap.count && heap.items[0]->end <= position)
			heap_pop(&heap);
	}
	return NULL;
}

const struct pm_range *pm_range_map_find(const struct pm_range_map *map, uint64_t address,
					 uint64_t *limit, size_t *hint)
{
	const struct pm_range *ranges = map->ranges.items;
	size_t after = PM_COUNT_UP_TO_NEAR(ranges, map->ranges.count, start, address, hint);
	if (after && address < ranges[after - 1].end) {
		*limit = PM_MIN(*limit, ranges[after - 1].end);
		return &ranges[after - 1];
	}
	if (after < map->ranges.count)
		*limit = PM_MIN(*limit, ranges[after].start);
	return NULL;
}

void pm_range_map_fini(struct pm_range_map *map)
{
	PM_VECTOR_FINI(&map->ranges);
}
