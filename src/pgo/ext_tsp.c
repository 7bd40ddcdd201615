/*
 * Every node starts as a chain of its own, and the two chains whose joining gains most are joined
 * until no gain is left. One of the two may be cut for that, and its halves placed on either side
 * of the other. What a join gains is worked out only once the most that it could gain would make it
 * the best, so the many cold edges of a long chain cost nothing until their turn.
 */
#include "pgo/ext_tsp.h"

#include "base/map.h"

#define FALL_THROUGH_FACTOR 10.0
#define SMALLEST_GAIN 1e-6
/* A longer chain is cut only next to the heaviest edges to the other, and a tangled one never. */
#define CUT_ANYWHERE_NODES 32
#define CUT_CANDIDATE_EDGES 4
#define CUT_MOST_EDGES 4096
/* Up to this size, pieces of the result are moved about for as long as that gains. */
#define POLISH_NODES 16
#define POLISH_ROUNDS 32
/* Up to this size, trying every order costs no more than that. */
#define EXACT_NODES 7

enum piece { HEAD, TAIL, WHOLE, PIECES };

/* The first is a plain join when the tail is empty. */
static const enum piece arrangements[][PIECES] = {
	{ HEAD, WHOLE, TAIL },
	{ TAIL, HEAD, WHOLE },
	{ WHOLE, TAIL, HEAD },
	{ TAIL, WHOLE, HEAD },
};

typedef PM_VECTOR(uint32_t) indices;

struct place {
	uint32_t chain;
	uint32_t index;
	uint64_t offset;
	uint64_t fall_through_weight; /* from the node before it */
};

struct chain {
	indices nodes; /* none once it is part of another */
	indices edges; /* inside it */
	indices links; /* dead ones included */
	uint64_t size;
	double weight;
};

struct join {
	double gain;
	uint32_t cut_chain;
	uint32_t whole_chain;
	uint32_t cut; /* the number of nodes in the head */
	uint32_t arrangement;
};

/** The edges between two chains. */
struct link {
	uint32_t chains[2];
	indices edges; /* none when it is dead */
	double weight;
	bool is_weighed; /* else best.gain is only what it could be at most */
	struct join best;
};

struct layout {
	const struct pm_layout_node *nodes;
	const struct pm_layout_edge *edges;
	size_t edge_count;
	const struct pm_layout_rules *rules;
	PM_VECTOR(struct place) places;
	PM_VECTOR(struct chain) chains;
	PM_VECTOR(struct link) links;
	struct pm_map link_numbers; /* from 1, by their chains */
	indices winners;	    /* a tournament tree of the links, by gain */
};

static void layout_fini(struct layout *layout)
{
	PM_VECTOR_EACH(chain, &layout->chains) {
		PM_VECTOR_FINI(&chain->nodes);
		PM_VECTOR_FINI(&chain->edges);
		PM_VECTOR_FINI(&chain->links);
	}
	PM_VECTOR_EACH(link, &layout->links)
		PM_VECTOR_FINI(&link->edges);
	PM_VECTOR_FINI(&layout->places);
	PM_VECTOR_FINI(&layout->chains);
	PM_VECTOR_FINI(&layout->links);
	PM_VECTOR_FINI(&layout->winners);
	pm_map_fini(&layout->link_numbers);
}

void pm_layout_graph_fini(struct pm_layout_graph *graph)
{
	PM_VECTOR_FINI(&graph->nodes);
	PM_VECTOR_FINI(&graph->edges);
}

static double score_edge(const struct layout *layout, const struct pm_layout_edge *edge,
			 uint64_t from_offset, uint64_t to_offset)
{
	uint64_t end = from_offset + layout->nodes[edge->from].size;
	if (end == to_offset)
		return FALL_THROUGH_FACTOR * (double)edge->weight;
	uint64_t distance = end < to_offset ? to_offset - end : end - to_offset;
	uint64_t limit =
		end < to_offset ? layout->rules->forward_bytes : layout->rules->backward_bytes;
	return distance < limit ? (double)edge->weight * (1 - (double)distance / (double)limit) : 0;
}

static bool holds_entry(const struct layout *layout, uint32_t chain)
{
	return layout->rules->keeps_first && layout->places.items[0].chain == chain;
}

static enum piece piece_of(const struct join *join, const struct place *place)
{
	if (place->chain == join->whole_chain)
		return WHOLE;
	return place->index < join->cut ? HEAD : TAIL;
}

/** Sets how far each piece moves. That wraps around for a tail that moves to the front. */
static void find_shifts(const struct layout *layout, const struct join *join, uint64_t *shifts)
{
	const struct chain *cut = &layout->chains.items[join->cut_chain];
	uint64_t head_size = join->cut < cut->nodes.count ?
				     layout->places.items[cut->nodes.items[join->cut]].offset :
				     cut->size;
	const uint64_t sizes[PIECES] = { head_size, cut->size - head_size,
					 layout->chains.items[join->whole_chain].size };
	uint64_t offset = 0;
	for (size_t i = 0; i < PIECES; i++) {
		enum piece piece = arrangements[join->arrangement][i];
		shifts[piece] = offset - (piece == TAIL ? head_size : 0);
		offset += sizes[piece];
	}
}

/** What those of @edges that lead from one piece to another gain. */
static double gain_of(const struct layout *layout, const struct join *join, const uint64_t *shifts,
		      const indices *edges)
{
	double gain = 0;
	PM_VECTOR_EACH(index, edges) {
		const struct pm_layout_edge *edge = &layout->edges[*index];
		const struct place *from = &layout->places.items[edge->from];
		const struct place *to = &layout->places.items[edge->to];
		if (piece_of(join, from) == piece_of(join, to))
			continue;
		gain += score_edge(layout, edge, from->offset + shifts[piece_of(join, from)],
				   to->offset + shifts[piece_of(join, to)]);
		if (from->chain == to->chain)
			gain -= score_edge(layout, edge, from->offset, to->offset);
	}
	return gain;
}

static void try_cut(const struct layout *layout, struct link *link, size_t side, uint32_t cut)
{
	struct join join = { 0, link->chains[side], link->chains[!side], cut };
	const struct chain *chain = &layout->chains.items[join.cut_chain];
	bool is_plain = cut == chain->nodes.count;
	for (; join.arrangement < (is_plain ? 1 : PM_COUNTOF(arrangements)); join.arrangement++) {
		enum piece first = arrangements[join.arrangement][0];
		if ((holds_entry(layout, join.cut_chain) && first != HEAD) ||
		    (holds_entry(layout, join.whole_chain) && first != WHOLE))
			continue;
		uint64_t shifts[PIECES];
		find_shifts(layout, &join, shifts);
		join.gain = gain_of(layout, &join, shifts, &link->edges);
		if (!is_plain)
			join.gain += gain_of(layout, &join, shifts, &chain->edges);
		if (join.gain > link->best.gain + SMALLEST_GAIN)
			link->best = join;
	}
}

static void try_cuts(const struct layout *layout, struct link *link, size_t side)
{
	const struct chain *chain = &layout->chains.items[link->chains[side]];
	if (chain->nodes.count <= CUT_ANYWHERE_NODES) {
		for (uint32_t cut = 1; cut < chain->nodes.count; cut++)
			try_cut(layout, link, side, cut);
		return;
	}
	for (size_t i = 0; i < PM_MIN(link->edges.count, CUT_CANDIDATE_EDGES); i++) {
		const struct pm_layout_edge *edge = &layout->edges[link->edges.items[i]];
		const struct place *from = &layout->places.items[edge->from];
		uint32_t cut = from->chain == link->chains[side] ?
				       from->index + 1 :
				       layout->places.items[edge->to].index;
		if (cut && cut < chain->nodes.count &&
		    (double)layout->places.items[chain->nodes.items[cut]].fall_through_weight <=
			    link->weight)
			try_cut(layout, link, side, cut);
	}
}

static int compare_indices(const void *a, const void *b)
{
	return PM_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void weigh(const struct layout *layout, struct link *link)
{
	link->is_weighed = true;
	link->best.gain = 0;
	PM_VECTOR_SORT(&link->edges, compare_indices);
	for (size_t side = 0; side < 2; side++)
		try_cut(layout, link, side,
			(uint32_t)layout->chains.items[link->chains[side]].nodes.count);
	for (size_t side = 0; side < 2 && !layout->rules->keeps_chains_whole; side++) {
		if (layout->chains.items[link->chains[side]].edges.count <= CUT_MOST_EDGES)
			try_cuts(layout, link, side);
	}
}

/** Plays a link's matches again, after its gain has changed. Link i is leaf count + i. */
static void replay(struct layout *layout, size_t link)
{
	const struct link *links = layout->links.items;
	uint32_t *winners = layout->winners.items;
	for (size_t match = (layout->links.count + link) / 2; match; match /= 2) {
		uint32_t a = PM_MIN(winners[2 * match], winners[2 * match + 1]);
		uint32_t b = PM_MAX(winners[2 * match], winners[2 * match + 1]);
		winners[match] = links[b].best.gain > links[a].best.gain ? b : a;
	}
}

static void forget_gain(struct layout *layout, size_t index)
{
	struct link *link = &layout->links.items[index];
	double most = link->edges.count ? FALL_THROUGH_FACTOR * link->weight : 0;
	bool changes = link->best.gain != most;
	link->is_weighed = false;
	link->best.gain = most;
	if (changes)
		replay(layout, index);
}

static struct pm_error *append(indices *list, const uint32_t *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		PM_TRY(PM_VECTOR_PUSH(list, items[i]));
	return NULL;
}

static struct pm_map_entry *link_number(struct layout *layout, uint32_t a, uint32_t b)
{
	return pm_map_entry(&layout->link_numbers, (uint64_t)PM_MIN(a, b) << 32 | PM_MAX(a, b));
}

/** Hands a link of the chain @gone to the chain @kept. */
static struct pm_error *move_link(struct layout *layout, uint32_t index, uint32_t gone,
				  uint32_t kept)
{
	struct link *link = &layout->links.items[index];
	struct chain *chain = &layout->chains.items[kept];
	size_t side = link->chains[1] == gone;
	indices *heir = &chain->edges;
	if (link->chains[!side] != kept) {
		struct pm_map_entry *number = link_number(layout, kept, link->chains[!side]);
		PM_TRY_ALLOC(number);
		if (!number->number) {
			number->number = (uint64_t)index + 1;
			link->chains[side] = kept;
			return PM_VECTOR_PUSH(&chain->links, index);
		}
		layout->links.items[number->number - 1].weight += link->weight;
		heir = &layout->links.items[number->number - 1].edges;
	}
	PM_TRY(append(heir, link->edges.items, link->edges.count));
	PM_VECTOR_FINI(&link->edges);
	forget_gain(layout, index);
	return NULL;
}

static void place_nodes(struct layout *layout, uint32_t index)
{
	struct chain *chain = &layout->chains.items[index];
	chain->size = 0;
	for (uint32_t i = 0; i < chain->nodes.count; i++) {
		layout->places.items[chain->nodes.items[i]] =
			(struct place){ index, i, chain->size };
		chain->size += layout->nodes[chain->nodes.items[i]].size;
	}
	PM_VECTOR_EACH(number, &chain->edges) {
		const struct pm_layout_edge *edge = &layout->edges[*number];
		struct place *to = &layout->places.items[edge->to];
		if (layout->places.items[edge->from].index + 1 == to->index)
			to->fall_through_weight = PM_MAX(to->fall_through_weight, edge->weight);
	}
}

static struct pm_error *apply(struct layout *layout, struct join join)
{
	struct chain *kept = &layout->chains.items[join.cut_chain];
	struct chain *gone = &layout->chains.items[join.whole_chain];
	const indices pieces[PIECES] = {
		{ kept->nodes.items, join.cut },
		{ kept->nodes.items + join.cut, kept->nodes.count - join.cut },
		gone->nodes,
	};
	PM_AUTO_FREE indices nodes = { 0 };
	for (size_t i = 0; i < PIECES; i++) {
		const indices *piece = &pieces[arrangements[join.arrangement][i]];
		PM_TRY(append(&nodes, piece->items, piece->count));
	}
	kept->nodes.count = 0;
	PM_TRY(append(&kept->nodes, nodes.items, nodes.count));
	PM_TRY(append(&kept->edges, gone->edges.items, gone->edges.count));
	kept->weight += gone->weight;
	PM_VECTOR_EACH(link, &gone->links) {
		if (layout->links.items[*link].edges.count)
			PM_TRY(move_link(layout, *link, join.whole_chain, join.cut_chain));
	}
	PM_VECTOR_FINI(&gone->nodes);
	PM_VECTOR_FINI(&gone->edges);
	PM_VECTOR_FINI(&gone->links);
	place_nodes(layout, join.cut_chain);
	PM_VECTOR_EACH(link, &kept->links)
		forget_gain(layout, *link);
	return NULL;
}

static struct pm_error *add_edge(struct layout *layout, uint32_t index)
{
	const struct pm_layout_edge *edge = &layout->edges[index];
	struct pm_map_entry *number = link_number(layout, edge->from, edge->to);
	PM_TRY_ALLOC(number);
	if (!number->number) {
		uint32_t added = (uint32_t)layout->links.count;
		PM_TRY(PM_VECTOR_PUSH(&layout->links, (struct link){ { edge->from, edge->to } }));
		PM_TRY(PM_VECTOR_PUSH(&layout->chains.items[edge->from].links, added));
		PM_TRY(PM_VECTOR_PUSH(&layout->chains.items[edge->to].links, added));
		number->number = layout->links.count;
	}
	struct link *link = &layout->links.items[number->number - 1];
	link->weight += (double)edge->weight;
	return PM_VECTOR_PUSH(&link->edges, index);
}

static struct pm_error *start(struct layout *layout, size_t node_count)
{
	PM_TRY(PM_VECTOR_RESIZE(&layout->places, node_count));
	PM_TRY(PM_VECTOR_RESIZE(&layout->chains, node_count));
	for (uint32_t i = 0; i < node_count; i++) {
		PM_TRY(PM_VECTOR_PUSH(&layout->chains.items[i].nodes, i));
		layout->chains.items[i].weight = (double)layout->nodes[i].weight;
		place_nodes(layout, i);
	}
	for (uint32_t i = 0; i < layout->edge_count; i++) {
		if (layout->edges[i].from != layout->edges[i].to)
			PM_TRY(add_edge(layout, i));
	}
	PM_TRY(PM_VECTOR_RESIZE(&layout->winners, 2 * layout->links.count));
	for (uint32_t i = 0; i < layout->links.count; i++)
		layout->winners.items[layout->links.count + i] = i;
	for (uint32_t i = 0; i < layout->links.count; i++) {
		forget_gain(layout, i);
		replay(layout, i);
	}
	return NULL;
}

static struct pm_error *join_chains(struct layout *layout)
{
	while (layout->links.count) {
		uint32_t index = layout->winners.items[1];
		struct link *link = &layout->links.items[index];
		if (link->best.gain <= 0)
			break;
		if (link->is_weighed) {
			PM_TRY(apply(layout, link->best));
		} else {
			weigh(layout, link);
			replay(layout, index);
		}
	}
	return NULL;
}

/** The entry first, then by falling weight for each byte. */
static int compare_chains(const void *left, const void *right, void *context)
{
	const struct layout *layout = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	const struct chain *chains = layout->chains.items;
	int order = holds_entry(layout, b) - holds_entry(layout, a);
	if (!order)
		order = PM_COMPARE(chains[b].weight / (double)chains[b].size,
				   chains[a].weight / (double)chains[a].size);
	return order ? order : PM_COMPARE(a, b);
}

static struct pm_error *list_nodes(struct layout *layout, uint32_t *order)
{
	PM_AUTO_FREE indices chains = { 0 };
	for (uint32_t i = 0; i < layout->chains.count; i++)
		PM_TRY(PM_VECTOR_PUSH(&chains, i));
	pm_sort_with(chains.items, chains.count, sizeof(*chains.items), compare_chains, layout);
	PM_VECTOR_EACH(chain, &chains) {
		PM_VECTOR_EACH(node, &layout->chains.items[*chain].nodes)
			*order++ = *node;
	}
	return NULL;
}

static double score_order(const struct layout *layout, const uint32_t *order)
{
	struct place *places = layout->places.items;
	uint64_t offset = 0;
	for (size_t i = 0; i < layout->places.count; i++) {
		places[order[i]].offset = offset;
		offset += layout->nodes[order[i]].size;
	}
	double score = 0;
	for (size_t i = 0; i < layout->edge_count; i++) {
		const struct pm_layout_edge *edge = &layout->edges[i];
		score += score_edge(layout, edge, places[edge->from].offset,
				    places[edge->to].offset);
	}
	return score;
}

static void keep_if_better(const struct layout *layout, const uint32_t *trial, uint32_t *order,
			   double *score)
{
	double new_score = score_order(layout, trial);
	if (new_score > *score + SMALLEST_GAIN) {
		memcpy(order, trial, layout->places.count * sizeof(*order));
		*score = new_score;
	}
}

/** Swaps the stretch from ends[0] to ends[1] with that from ends[2] to ends[3], if that gains. */
static void try_swap(const struct layout *layout, const size_t *ends, uint32_t *order,
		     double *score)
{
	uint32_t swapped[POLISH_NODES];
	size_t at = ends[0];
	memcpy(swapped, order, layout->places.count * sizeof(*order));
	for (size_t stretch = 3; stretch-- > 0;) {
		for (size_t i = ends[stretch]; i < ends[stretch + 1]; i++)
			swapped[at++] = order[i];
	}
	keep_if_better(layout, swapped, order, score);
}

/** False if no swap of two stretches gains. */
static bool swap_stretches(const struct layout *layout, uint32_t *order)
{
	size_t count = layout->places.count;
	double before = score_order(layout, order);
	double score = before;
	size_t ends[4];
	for (ends[0] = layout->rules->keeps_first; ends[0] < count; ends[0]++) {
		for (ends[1] = ends[0] + 1; ends[1] < count; ends[1]++) {
			for (ends[2] = ends[1]; ends[2] < count; ends[2]++) {
				for (ends[3] = ends[2] + 1; ends[3] <= count; ends[3]++)
					try_swap(layout, ends, order, &score);
			}
		}
	}
	return score > before;
}

/** Tries every order of the nodes of @trial from @placed on, and keeps the best in @order. */
static void try_all(const struct layout *layout, uint32_t *trial, size_t placed, uint32_t *order,
		    double *score)
{
	if (placed == layout->places.count)
		keep_if_better(layout, trial, order, score);
	for (size_t i = placed; i < layout->places.count; i++) {
		uint32_t displaced = trial[placed];
		trial[placed] = trial[i];
		trial[i] = displaced;
		try_all(layout, trial, placed + 1, order, score);
		trial[i] = trial[placed];
		trial[placed] = displaced;
	}
}

/** Returns the score of the result. */
static double polish(const struct layout *layout, uint32_t *order)
{
	bool may_gain = !layout->rules->keeps_chains_whole && layout->places.count <= POLISH_NODES;
	for (size_t round = 0; may_gain && round < POLISH_ROUNDS; round++)
		may_gain = swap_stretches(layout, order);
	return score_order(layout, order);
}

/** The heaviest first. */
static int compare_edges(const void *left, const void *right)
{
	const struct pm_layout_edge *a = left;
	const struct pm_layout_edge *b = right;
	int order = PM_COMPARE(b->weight, a->weight);
	if (!order)
		order = PM_COMPARE(a->from, b->from);
	return order ? order : PM_COMPARE(a->to, b->to);
}

struct pm_error *pm_layout_order(struct pm_layout_graph *graph, const struct pm_layout_rules *rules,
				 uint32_t *order)
{
	PM_VECTOR_SORT(&graph->edges, compare_edges);
	PM_SCOPED(layout) layout = { graph->nodes.items, graph->edges.items, graph->edges.count,
				     rules };
	PM_TRY(start(&layout, graph->nodes.count));
	PM_TRY(join_chains(&layout));
	PM_TRY(list_nodes(&layout, order));
	/* Greed can lead astray, so the order that the nodes came in gets a chance too. */
	PM_AUTO_FREE indices given = { 0 };
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		PM_TRY(PM_VECTOR_PUSH(&given, i));
	if (!given.count)
		return NULL;
	double score = polish(&layout, order);
	if (given.count <= EXACT_NODES && !rules->keeps_chains_whole) {
		try_all(&layout, given.items, rules->keeps_first, order, &score);
		return NULL;
	}
	polish(&layout, given.items);
	keep_if_better(&layout, given.items, order, &score);
	return NULL;
}
