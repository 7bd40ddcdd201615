/*
 * An alignment pairs lines of two shapes in rising order. Each pair earns points for what its lines
 * have in common, and each change in the distance between paired lines costs some.
 */
#include "pgo/line_alignment.h"

#define POINTS_FOR_CODE 2
#define POINTS_FOR_BLOCKS 1
#define POINTS_FOR_CALLS 4
#define POINTS_FOR_COLUMNS 8
#define COST_OF_SHIFT 3
#define MAX_SHIFT 1000
#define MAX_PAIRS (8 * 1000 * 1000)
#define MAX_COMPARED_FACTS 32
#define NO_LINE UINT32_MAX

struct line {
	const struct pm_line_fact *facts;
	size_t count;
	uint32_t partner; /* in the other function, or NO_LINE */
};

struct function {
	struct pm_shapes *shapes;
	PM_VECTOR(struct line) lines;
};

static void function_fini(struct function *function)
{
	PM_VECTOR_FINI(&function->lines);
}

static int offset_of(const struct function *function, size_t line)
{
	return function->lines.items[line].facts->offset;
}

/** The declaration's own line is left out, as it cannot move. */
static struct pm_error *list_lines(struct pm_shape_of of, struct function *out)
{
	const struct pm_shape *shape = &of.shapes->functions.items[of.function];
	PM_FACTS_EACH(fact, shape->facts, shape->fact_count)
	{
		if (!fact->offset)
			continue;
		if (fact == shape->facts || fact[-1].offset != fact->offset)
			PM_TRY(PM_VECTOR_PUSH(&out->lines, (struct line){ fact, 0, NO_LINE }));
		out->lines.items[out->lines.count - 1].count++;
	}
	return NULL;
}

static uint64_t value_of(struct pm_shapes *shapes, const struct pm_line_fact *fact)
{
	return fact->kind == PM_HAS_CALL ? pm_shapes_stem(shapes, fact->value) : fact->value;
}

static bool has_fact(struct pm_shapes *shapes, const struct line *line, unsigned kind,
		     uint64_t value)
{
	PM_FACTS_EACH(fact, line->facts, PM_MIN(line->count, MAX_COMPARED_FACTS))
	{
		if (fact->kind == kind && value_of(shapes, fact) == value)
			return true;
	}
	return false;
}

static int points_of(struct pm_shapes *a_shapes, const struct line *a, struct pm_shapes *b_shapes,
		     const struct line *b)
{
	int shared[PM_HAS_COLUMN + 1] = { 0 };
	int columns = 0;
	PM_FACTS_EACH(fact, a->facts, PM_MIN(a->count, MAX_COMPARED_FACTS))
	{
		shared[fact->kind] += has_fact(b_shapes, b, fact->kind, value_of(a_shapes, fact));
		columns += fact->kind == PM_HAS_COLUMN;
	}
	PM_FACTS_EACH(fact, b->facts, PM_MIN(b->count, MAX_COMPARED_FACTS))
	columns += fact->kind == PM_HAS_COLUMN;
	return POINTS_FOR_CODE + (shared[PM_HAS_BLOCKS] ? POINTS_FOR_BLOCKS : 0) +
	       (shared[PM_HAS_CALL] ? POINTS_FOR_CALLS : 0) +
	       2 * POINTS_FOR_COLUMNS * shared[PM_HAS_COLUMN] / PM_MAX(columns, 1);
}

static int points_of_pair(const struct function *old, size_t i, const struct function *now,
			  size_t j)
{
	return points_of(old->shapes, &old->lines.items[i], now->shapes, &now->lines.items[j]);
}

int64_t pm_shapes_likeness(struct pm_shape_of a, struct pm_shape_of b)
{
	const struct pm_shape *first = &a.shapes->functions.items[a.function];
	const struct pm_shape *second = &b.shapes->functions.items[b.function];
	int64_t points = first->checksum && first->checksum == second->checksum;
	PM_FACTS_EACH(fact, second->facts, second->fact_count)
	{
		struct line line;
		line.count = pm_shape_line(first, fact->offset, &line.facts);
		if (fact->kind == PM_HAS_CODE || fact->kind == PM_HAS_CALL)
			points += has_fact(a.shapes, &line, fact->kind, value_of(b.shapes, fact)) ?
					  2 :
					  -1;
	}
	return points;
}

/** The last pair of an alignment. Pair 0 stands for the two declarations. */
struct pair {
	int points;
	uint32_t previous;
	uint16_t old_line;
	uint16_t new_line;
};

struct search {
	PM_VECTOR(struct pair) pairs;
	/* The best alignments so far, by their last pair's line in the new shape and its shift. */
	PM_VECTOR(uint32_t) by_line;
	uint32_t by_shift[2 * MAX_SHIFT + 1];
};

static void search_fini(struct search *search)
{
	PM_VECTOR_FINI(&search->pairs);
	PM_VECTOR_FINI(&search->by_line);
}

static uint32_t better(const struct search *search, uint32_t a, uint32_t b)
{
	return search->pairs.items[b].points > search->pairs.items[a].points ? b : a;
}

/** Adds the best alignment that ends with @pair. @rival is the best that may come before it. */
static struct pm_error *add_pair(struct search *search, struct pair pair, int shift, uint32_t rival)
{
	uint32_t *same = &search->by_shift[shift + MAX_SHIFT];
	int shifted = search->pairs.items[rival].points - COST_OF_SHIFT;
	bool stays = (*same || !shift) && search->pairs.items[*same].points >= shifted;
	pair.previous = stays ? *same : rival;
	pair.points += stays ? search->pairs.items[*same].points : shifted;
	*same = (uint32_t)search->pairs.count;
	PM_TRY(PM_VECTOR_PUSH(&search->pairs, pair));
	uint32_t *best = &search->by_line.items[pair.new_line];
	*best = shift ? better(search, *best, *same) : better(search, *same, *best);
	return NULL;
}

static struct pm_error *pair_by_points(struct function *old, const struct function *now)
{
	PM_SCOPED(search) search = { 0 };
	int reach = (int)PM_MIN(MAX_SHIFT, MAX_PAIRS / 2 / old->lines.count);
	PM_TRY(PM_VECTOR_RESIZE(&search.pairs, 1));
	PM_TRY(PM_VECTOR_RESIZE(&search.by_line, now->lines.count));
	uint32_t out_of_reach = 0;
	for (size_t i = 0, first = 0; i < old->lines.count; i++) {
		int offset = offset_of(old, i);
		for (; first < now->lines.count && offset_of(now, first) < offset - reach; first++)
			out_of_reach = better(&search, out_of_reach, search.by_line.items[first]);
		uint32_t rival = out_of_reach;
		for (size_t j = first; j < now->lines.count && offset_of(now, j) <= offset + reach;
		     j++) {
			uint32_t before = search.by_line.items[j];
			const struct pair pair = { points_of_pair(old, i, now, j), 0, (uint16_t)i,
						   (uint16_t)j };
			PM_TRY(add_pair(&search, pair, offset_of(now, j) - offset, rival));
			rival = better(&search, rival, before);
		}
	}
	uint32_t last = search.by_shift[MAX_SHIFT];
	PM_VECTOR_EACH(best, &search.by_line)
		last = better(&search, last, *best);
	for (; last; last = search.pairs.items[last].previous)
		old->lines.items[search.pairs.items[last].old_line].partner =
			search.pairs.items[last].new_line;
	return NULL;
}

static bool is_same_line(const struct function *old, size_t i, const struct function *now, size_t j)
{
	return points_of_pair(old, i, now, j) >= points_of_pair(old, i, old, i);
}

/**
 * Pairs the first line with the first and so on, if they are all alike and one edit explains their
 * offsets. Where every line has code, a shift by one would earn too few points to be seen.
 */
static bool pair_in_order(struct function *old, const struct function *now)
{
	size_t count = old->lines.count;
	size_t shifted = 0;
	if (count != now->lines.count)
		return false;
	int last_shift = offset_of(now, count - 1) - offset_of(old, count - 1);
	for (size_t i = 0; i < count; i++) {
		int shift = offset_of(now, i) - offset_of(old, i);
		shifted += shifted || shift;
		if ((shifted && shift != last_shift) || !is_same_line(old, i, now, i))
			return false;
	}
	/* Builds differ in whether they put a function's end on its `return` or on its brace. */
	if (shifted == 1)
		return false;
	for (uint32_t i = 0; i < count; i++)
		old->lines.items[i].partner = i;
	return true;
}

/** A line without a partner goes with its neighbours. If they part, it lay in what was edited. */
static struct pm_error *list_moves(const struct function *old, const struct function *now,
				   pm_line_moves *out)
{
	const struct line *lines = old->lines.items;
	int shift = 0;
	for (size_t i = 0, paired = 0; i < old->lines.count; i++) {
		while (paired < old->lines.count &&
		       (paired < i || lines[paired].partner == NO_LINE))
			paired++;
		int next_shift = paired < old->lines.count ? offset_of(now, lines[paired].partner) -
								     offset_of(old, paired) :
							     shift;
		shift = paired == i ? next_shift : shift;
		const struct pm_line_move move = {
			(uint32_t)offset_of(old, i),
			shift == next_shift ? (uint32_t)(offset_of(old, i) + shift) :
					      PM_LINE_IS_GONE,
		};
		if (move.to != move.from)
			PM_TRY(PM_VECTOR_PUSH(out, move));
	}
	return NULL;
}

struct pm_error *pm_lines_align(struct pm_shape_of old, struct pm_shape_of now, pm_line_moves *out)
{
	PM_SCOPED(function) before = { old.shapes };
	PM_SCOPED(function) after = { now.shapes };
	PM_TRY(list_lines(old, &before));
	PM_TRY(list_lines(now, &after));
	if (!before.lines.count || !after.lines.count)
		return NULL;
	if (!pair_in_order(&before, &after))
		PM_TRY(pair_by_points(&before, &after));
	return list_moves(&before, &after, out);
}
