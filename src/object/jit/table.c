#include "object/jit/table.h"

#include <inttypes.h>

/* Only a file made to overlap everything with everything comes near this. */
#define MAX_LIST_ENTRIES (UINT32_C(1) << 27)

struct pm_error *pm_jit_table_add(struct pm_jit_table *table, uint64_t start_vaddr, uint64_t size,
				  uint64_t loaded_ns, const char *name, int32_t writer_pid)
{
	const struct pm_jit_function function = {
		start_vaddr, pm_saturating_add(start_vaddr, size), loaded_ns,
		name,	     (uint32_t)table->functions.count,	   writer_pid
	};
	if (function.start_vaddr == function.end_vaddr)
		return NULL;
	if (table->functions.count == PM_JIT_MAX_FUNCTIONS)
		return pm_error_new(PM_ELIMIT, "more than the limit of %" PRIu32 " functions",
				    PM_JIT_MAX_FUNCTIONS);
	return PM_VECTOR_PUSH(&table->functions, function);
}

static int compare_loads(const void *left, const void *right)
{
	const struct pm_jit_function *a = left;
	const struct pm_jit_function *b = right;
	if (a->loaded_ns != b->loaded_ns)
		return PM_COMPARE(a->loaded_ns, b->loaded_ns);
	return PM_COMPARE(a->arrival, b->arrival);
}

/** Threads of a JIT take their times before their turn to write, so files are nearly in order. */
static void order_by_time(struct pm_jit_table *table)
{
	for (size_t i = 1; i < table->functions.count; i++) {
		if (table->functions.items[i].loaded_ns < table->functions.items[i - 1].loaded_ns) {
			PM_VECTOR_SORT(&table->functions, compare_loads);
			return;
		}
	}
}

/** One end of a function: slot 2i is where function i starts, and 2i + 1 where it ends. */
struct edge {
	uint64_t vaddr;
	uint32_t slot;
};

/** A radix sort, to keep loading linear. Returns whichever of the two arrays has the result. */
static const struct edge *sort_edges(struct edge *edges, struct edge *spare, size_t count)
{
	uint64_t varying = 0;
	for (size_t i = 0; i < count; i++)
		varying |= edges[i].vaddr ^ edges[0].vaddr;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!((varying >> shift) & 0xff))
			continue;
		size_t starts[257] = { 0 };
		for (size_t i = 0; i < count; i++)
			starts[((edges[i].vaddr >> shift) & 0xff) + 1]++;
		for (size_t digit = 0; digit < 256; digit++)
			starts[digit + 1] += starts[digit];
		for (size_t i = 0; i < count; i++)
			spare[starts[(edges[i].vaddr >> shift) & 0xff]++] = edges[i];
		struct edge *sorted = spare;
		spare = edges;
		edges = sorted;
	}
	return edges;
}

/** Lists the distinct bounds, and gives each slot the place of its own among them. */
static struct pm_error *find_bounds(struct pm_jit_table *table, uint32_t *places)
{
	size_t count = 2 * table->functions.count;
	PM_AUTO_FREE struct edge *edges = calloc(2 * count, sizeof(*edges));
	PM_TRY_ALLOC(edges);
	for (uint32_t slot = 0; slot < count; slot += 2) {
		const struct pm_jit_function *function = &table->functions.items[slot / 2];
		edges[slot] = (struct edge){ function->start_vaddr, slot };
		edges[slot + 1] = (struct edge){ function->end_vaddr, slot + 1 };
	}
	const struct edge *sorted = sort_edges(edges, edges + count, count);
	for (size_t i = 0; i < count; i++) {
		if (!i || sorted[i].vaddr != sorted[i - 1].vaddr)
			PM_TRY(PM_VECTOR_PUSH(&table->bounds, sorted[i].vaddr));
		places[sorted[i].slot] = (uint32_t)table->bounds.count - 1;
	}
	return NULL;
}

/** Stores the fewest nodes that together cover the leaves from places[0] up to places[1]. */
static size_t covering_nodes(const struct pm_jit_table *table, const uint32_t *places,
			     size_t nodes[static 64])
{
	size_t count = 0;
	size_t low = table->bounds.count + places[0];
	size_t high = table->bounds.count + places[1];
	for (; low < high; low /= 2, high /= 2) {
		if (low & 1)
			nodes[count++] = low++;
		if (high & 1)
			nodes[count++] = --high;
	}
	return count;
}

struct pm_error *pm_jit_table_seal(struct pm_jit_table *table)
{
	size_t count = table->functions.count;
	if (!count)
		return NULL;
	order_by_time(table);
	PM_AUTO_FREE uint32_t *places = calloc(2 * count, sizeof(*places));
	PM_TRY_ALLOC(places);
	PM_TRY(find_bounds(table, places));
	PM_TRY(PM_VECTOR_RESIZE(&table->list_starts, 2 * table->bounds.count + 1));
	uint32_t *starts = table->list_starts.items;
	size_t nodes[64];
	for (size_t i = 0; i < count; i++) {
		for (size_t left = covering_nodes(table, &places[2 * i], nodes); left--;)
			starts[nodes[left]]++;
	}
	/* Each start is first its list's end, and reaches its place as the list fills backwards. */
	uint64_t total = 0;
	for (size_t node = 0; node < table->list_starts.count; node++) {
		total += starts[node];
		starts[node] = (uint32_t)total;
	}
	if (total > MAX_LIST_ENTRIES)
		return pm_error_new(PM_ELIMIT, "its functions overlap too much to index");
	PM_TRY(PM_VECTOR_RESIZE(&table->lists, total));
	for (size_t i = count; i--;) {
		for (size_t left = covering_nodes(table, &places[2 * i], nodes); left--;)
			table->lists.items[--starts[nodes[left]]] = (uint32_t)i;
	}
	return NULL;
}

static void search_node(const struct pm_jit_table *table, size_t node, uint64_t time_ns,
			struct pm_jit_loads *loads)
{
	const uint32_t *list = table->lists.items;
	size_t first = table->list_starts.items[node];
	size_t end = table->list_starts.items[node + 1];
	size_t low = first;
	for (size_t high = end; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (table->functions.items[list[middle]].loaded_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > first && (loads->before == PM_JIT_NONE || list[low - 1] > loads->before))
		loads->before = list[low - 1];
	if (low < end && list[low] < loads->after)
		loads->after = list[low];
}

struct pm_jit_loads pm_jit_table_find(const struct pm_jit_table *table, uint64_t vaddr,
				      uint64_t time_ns)
{
	struct pm_jit_loads loads = { PM_JIT_NONE, PM_JIT_NONE };
	size_t above = 0;
	for (size_t high = table->lists.count ? table->bounds.count : 0; above < high;) {
		size_t middle = above + (high - above) / 2;
		if (table->bounds.items[middle] <= vaddr)
			above = middle + 1;
		else
			high = middle;
	}
	for (size_t node = above ? table->bounds.count + above - 1 : 0; node; node /= 2)
		search_node(table, node, time_ns, &loads);
	return loads;
}

void pm_jit_table_fini(struct pm_jit_table *table)
{
	PM_VECTOR_FINI(&table->functions);
	PM_VECTOR_FINI(&table->bounds);
	PM_VECTOR_FINI(&table->list_starts);
	PM_VECTOR_FINI(&table->lists);
	pm_arena_fini(&table->names);
	pm_interner_fini(&table->files);
}
