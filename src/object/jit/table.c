#include "object/jit/table.h"

#include "base/bisect.h"
#include "base/ranking.h"

#include <inttypes.h>

/* Only a file made to overlap everything with everything comes near this. */
#define MAX_LIST_ENTRIES (UINT32_C(1) << 27)

struct pm_error *pm_jit_table_add(struct pm_jit_table *table, uint64_t start_vaddr, uint64_t size,
				  uint64_t loaded_ns, const char *name, int32_t writer_pid)
{
	const struct pm_jit_function function = { { name, .start_vaddr = start_vaddr },
						  pm_saturating_add(start_vaddr, size),
						  loaded_ns,
						  (uint32_t)table->functions.count,
						  writer_pid };
	if (start_vaddr == function.end_vaddr)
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

static void set_start_words(const void *context, struct pm_ranked *entries, size_t count,
			    size_t index PM_UNUSED)
{
	const struct pm_jit_table *table = context;
	for (size_t i = 0; i < count; i++)
		entries[i].word = table->functions.items[entries[i].id].code.start_vaddr;
}

/** The functions that overlap others, oldest first. */
struct crowd {
	const struct pm_jit_table *table;
	PM_VECTOR(uint32_t) members;
};

static struct pm_error *set_lone_apart(struct pm_jit_table *table, struct crowd *crowd)
{
	const struct pm_jit_function *functions = table->functions.items;
	const struct pm_ranking_key key = { table, set_start_words, .omits_ranks = true };
	PM_SCOPED(pm_ranking) by_start = { 0 };
	PM_TRY(pm_ranking_init(&by_start, &key, table->functions.count, 1));
	PM_AUTO_FREE bool *is_lone = calloc(by_start.count, sizeof(*is_lone));
	PM_TRY_ALLOC(is_lone);
	uint64_t covered_until = 0;
	for (const uint32_t *id = by_start.ids, *end = id + by_start.count; id < end; id++) {
		const struct pm_jit_function *function = &functions[*id];
		is_lone[*id] =
			function->code.start_vaddr >= covered_until &&
			(id + 1 == end || functions[id[1]].code.start_vaddr >= function->end_vaddr);
		if (is_lone[*id])
			PM_TRY(PM_VECTOR_PUSH(&table->lone, *id));
		covered_until = PM_MAX(covered_until, function->end_vaddr);
	}
	for (uint32_t id = 0; id < by_start.count; id++) {
		if (!is_lone[id])
			PM_TRY(PM_VECTOR_PUSH(&crowd->members, id));
	}
	return NULL;
}

/** Edge 2i is the address at which member i starts, and 2i + 1 where it ends. */
static uint64_t edge_vaddr(const struct crowd *crowd, uint32_t edge)
{
	const struct pm_jit_function *function =
		&crowd->table->functions.items[crowd->members.items[edge / 2]];
	return edge % 2 ? function->end_vaddr : function->code.start_vaddr;
}

static void set_edge_words(const void *crowd, struct pm_ranked *edges, size_t count,
			   size_t index PM_UNUSED)
{
	for (size_t i = 0; i < count; i++)
		edges[i].word = edge_vaddr(crowd, edges[i].id);
}

/** Lists the distinct addresses of edges, and gives each edge the place of its own among them. */
static struct pm_error *find_bounds(struct pm_jit_table *table, const struct crowd *crowd,
				    uint32_t *places)
{
	const struct pm_ranking_key key = { crowd, set_edge_words, .omits_ranks = true };
	PM_SCOPED(pm_ranking) edges = { 0 };
	PM_TRY(pm_ranking_init(&edges, &key, 2 * crowd->members.count, 1));
	for (size_t i = 0; i < edges.count; i++) {
		uint64_t vaddr = edge_vaddr(crowd, edges.ids[i]);
		if (!i || vaddr != table->bounds.items[table->bounds.count - 1])
			PM_TRY(PM_VECTOR_PUSH(&table->bounds, vaddr));
		places[edges.ids[i]] = (uint32_t)table->bounds.count - 1;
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

static struct pm_error *build_tree(struct pm_jit_table *table, const struct crowd *crowd)
{
	size_t count = crowd->members.count;
	PM_AUTO_FREE uint32_t *places = calloc(2 * count, sizeof(*places));
	PM_TRY_ALLOC(places);
	PM_TRY(find_bounds(table, crowd, places));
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
			table->lists.items[--starts[nodes[left]]] = crowd->members.items[i];
	}
	return NULL;
}

static uint64_t writer_key(int32_t writer_pid, uint32_t id)
{
	return (uint64_t)(uint32_t)writer_pid << 32 | id;
}

static int compare_writers(const void *left, const void *right, void *untyped_functions)
{
	const struct pm_jit_function *functions = untyped_functions;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	return PM_COMPARE(writer_key(functions[a].writer_pid, a),
			  writer_key(functions[b].writer_pid, b));
}

static struct pm_error *list_by_writer(struct pm_jit_table *table, const struct crowd *crowd)
{
	bool has_forks = false;
	PM_VECTOR_EACH(id, &crowd->members)
		has_forks |= table->functions.items[*id].writer_pid != 0;
	for (size_t i = 0; has_forks && i < crowd->members.count; i++)
		PM_TRY(PM_VECTOR_PUSH(&table->by_writer, crowd->members.items[i]));
	pm_sort_with(table->by_writer.items, table->by_writer.count, sizeof(uint32_t),
		     compare_writers, table->functions.items);
	return NULL;
}

struct pm_error *pm_jit_table_seal(struct pm_jit_table *table)
{
	if (!table->functions.count)
		return NULL;
	order_by_time(table);
	struct crowd crowd = { table };
	struct pm_error *error = set_lone_apart(table, &crowd);
	if (!error && crowd.members.count)
		error = build_tree(table, &crowd);
	if (!error)
		error = list_by_writer(table, &crowd);
	PM_VECTOR_FINI(&crowd.members);
	return error;
}

/** The lone function at @vaddr, or PM_JIT_NONE. */
static uint32_t find_lone(const struct pm_jit_table *table, uint64_t vaddr)
{
	const struct pm_jit_function *functions = table->functions.items;
	const uint32_t *lone = table->lone.items;
	size_t low = 0;
	for (size_t high = table->lone.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (functions[lone[middle]].code.start_vaddr <= vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	return low && vaddr < functions[lone[low - 1]].end_vaddr ? lone[low - 1] : PM_JIT_NONE;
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
	uint32_t lone = find_lone(table, vaddr);
	if (lone != PM_JIT_NONE) {
		bool is_loaded = table->functions.items[lone].loaded_ns <= time_ns;
		*(is_loaded ? &loads.before : &loads.after) = lone;
		return loads;
	}
	size_t count = table->lists.count ? table->bounds.count : 0;
	size_t above = pm_count_up_to(table->bounds.items, count, sizeof(uint64_t), 0, vaddr);
	for (size_t node = above ? table->bounds.count + above - 1 : 0; node; node /= 2)
		search_node(table, node, time_ns, &loads);
	return loads;
}

uint32_t pm_jit_table_find_by(const struct pm_jit_table *table, int32_t writer_pid, uint64_t vaddr,
			      uint32_t end)
{
	const struct pm_jit_function *functions = table->functions.items;
	const uint32_t *ids = table->by_writer.items;
	size_t low = 0;
	for (size_t high = table->by_writer.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (writer_key(functions[ids[middle]].writer_pid, ids[middle]) <
		    writer_key(writer_pid, end))
			low = middle + 1;
		else
			high = middle;
	}
	for (; low && functions[ids[low - 1]].writer_pid == writer_pid; low--) {
		const struct pm_jit_function *function = &functions[ids[low - 1]];
		if (function->code.start_vaddr <= vaddr && vaddr < function->end_vaddr)
			return ids[low - 1];
	}
	return PM_JIT_NONE;
}

void pm_jit_table_fini(struct pm_jit_table *table)
{
	PM_VECTOR_FINI(&table->by_writer);
	PM_VECTOR_FINI(&table->functions);
	PM_VECTOR_FINI(&table->lone);
	PM_VECTOR_FINI(&table->bounds);
	PM_VECTOR_FINI(&table->list_starts);
	PM_VECTOR_FINI(&table->lists);
	pm_arena_fini(&table->names);
	pm_interner_fini(&table->files);
}
