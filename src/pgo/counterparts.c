#include "pgo/counterparts.h"

#include "base/bisect.h"
#include "base/hash.h"
#include "base/text.h"
#include "object/demangle.h"
#include "pgo/suffixes.h"

/* A larger function leaves some trace even where it is inlined. */
#define MAX_FOLDED_LINES 4
#define MAX_NAMESAKES 1000

struct stem {
	uint64_t stem;
	uint32_t function;
};

struct search {
	struct pm_counterparts *result;
	PM_VECTOR(uint32_t) found; /* functions whose lines and callees are still to be followed */
	PM_VECTOR(struct stem) stems;	  /* of the build, sorted; made on first use */
	PM_VECTOR(struct stem) unmangled; /* the same, with hash_of_identifier() for a stem */
	pm_line_moves moves;
};

static void search_fini(struct search *search)
{
	PM_VECTOR_FINI(&search->found);
	PM_VECTOR_FINI(&search->stems);
	PM_VECTOR_FINI(&search->unmangled);
	PM_VECTOR_FINI(&search->moves);
}

static const char *name_of(const struct pm_shapes *shapes, uint32_t function)
{
	return pm_interner_string(&shapes->names, function);
}

static uint32_t find_name(const struct pm_shapes *shapes, const char *name)
{
	uint32_t function;
	bool is_there = pm_interner_find(&shapes->names, name, strlen(name), &function) ||
			pm_interner_find(&shapes->names, name,
					 pm_name_length(name, PM_SUFFIXES_LLVM), &function);
	return is_there ? function : PM_NO_FUNCTION;
}

static uint64_t line_word(uint32_t function, uint32_t offset)
{
	return (uint64_t)function << 32 | offset;
}

uint32_t pm_counterparts_line(const struct pm_counterparts *counterparts, uint32_t function,
			      uint32_t offset)
{
	const struct pm_map_entry *move =
		pm_map_find(&counterparts->moves, line_word(function, offset));
	return move ? (uint32_t)move->number : offset;
}

static struct pm_error *set_line(struct pm_counterparts *result, uint32_t function,
				 struct pm_line_move move)
{
	struct pm_map_entry *entry = pm_map_entry(&result->moves, line_word(function, move.from));
	PM_TRY_ALLOC(entry);
	entry->number = move.to;
	return NULL;
}

static bool is_open(const struct pm_counterparts *result, uint32_t function)
{
	return result->list.items[function].function == PM_NO_FUNCTION;
}

static struct pm_error *pair(struct search *search, uint32_t function, uint32_t counterpart,
			     bool is_renamed)
{
	if (counterpart == PM_NO_FUNCTION)
		return NULL;
	search->result->list.items[function] = (struct pm_counterpart){ counterpart, is_renamed };
	return PM_VECTOR_PUSH(&search->found, function);
}

/** Lends the facts that the build has where the profile has @fact. */
static size_t facts_in_build(const struct pm_counterparts *result, const struct pm_line_fact *fact,
			     const struct pm_line_fact **out)
{
	uint32_t function = result->list.items[fact->function].function;
	return pm_shape_line(&result->build->functions.items[function],
			     pm_counterparts_line(result, fact->function, fact->offset), out);
}

/** Whether the build's @function is unknown to the profile. */
static bool is_new(const struct pm_counterparts *result, uint32_t function)
{
	return find_name(result->profile, name_of(result->build, function)) == PM_NO_FUNCTION;
}

/** Many instances of a generic function differ only in their hashes. Their callers tell which. */
static struct pm_error *follow_call(struct search *search, const struct pm_line_fact *call)
{
	struct pm_counterparts *result = search->result;
	if (!is_open(result, call->value) ||
	    !pm_name_has_hash(name_of(result->profile, call->value)))
		return NULL;
	const struct pm_line_fact *facts;
	size_t count = facts_in_build(result, call, &facts);
	size_t matches = 0;
	uint32_t callee = PM_NO_FUNCTION;
	PM_FACTS_EACH(fact, facts, count)
	{
		if (fact->kind == PM_HAS_CALL && is_new(result, fact->value) &&
		    pm_shapes_stem(result->build, fact->value) ==
			    pm_shapes_stem(result->profile, call->value)) {
			callee = fact->value;
			matches++;
		}
	}
	return matches == 1 ? pair(search, call->value, callee, true) : NULL;
}

static struct pm_error *align(struct search *search, uint32_t function)
{
	struct pm_counterparts *result = search->result;
	struct pm_shape_of old = { result->profile, function };
	uint32_t in_old_build = result->old_build ? find_name(result->old_build,
							      name_of(result->profile, function)) :
						    PM_NO_FUNCTION;
	if (in_old_build != PM_NO_FUNCTION)
		old = (struct pm_shape_of){ result->old_build, in_old_build };
	search->moves.count = 0;
	PM_TRY(pm_lines_align(
		old, (struct pm_shape_of){ result->build, result->list.items[function].function },
		&search->moves));
	PM_VECTOR_EACH(move, &search->moves)
		PM_TRY(set_line(result, function, *move));
	return NULL;
}

static struct pm_error *follow_found(struct search *search)
{
	while (search->found.count) {
		uint32_t function = search->found.items[--search->found.count];
		const struct pm_shape *shape = &search->result->profile->functions.items[function];
		PM_TRY(align(search, function));
		PM_FACTS_EACH(fact, shape->facts, shape->fact_count)
		{
			if (fact->kind == PM_HAS_CALL)
				PM_TRY(follow_call(search, fact));
		}
	}
	return NULL;
}

static int compare_stems(const void *left, const void *right)
{
	return PM_COMPARE(((const struct stem *)left)->stem, ((const struct stem *)right)->stem);
}

static struct pm_error *list_stems(struct search *search)
{
	struct pm_shapes *build = search->result->build;
	if (search->stems.count)
		return NULL;
	for (uint32_t function = 0; function < build->functions.count; function++)
		PM_TRY(PM_VECTOR_PUSH(&search->stems,
				      (struct stem){ pm_shapes_stem(build, function), function }));
	PM_VECTOR_SORT(&search->stems, compare_stems);
	return NULL;
}

/** Takes the function of the same stem that is most like @function, if no other is as like it. */
static struct pm_error *pair_by_stem(struct search *search, uint32_t function, bool has_hash)
{
	struct pm_counterparts *result = search->result;
	PM_TRY(list_stems(search));
	uint64_t stem = pm_shapes_stem(result->profile, function);
	size_t end = PM_COUNT_UP_TO(search->stems.items, search->stems.count, stem, stem);
	uint32_t best = PM_NO_FUNCTION;
	int64_t most = INT64_MIN;
	for (size_t i = end; i && search->stems.items[i - 1].stem == stem; i--) {
		uint32_t candidate = search->stems.items[i - 1].function;
		if (end - i > MAX_NAMESAKES)
			return NULL;
		if (has_hash && !is_new(result, candidate))
			continue;
		int64_t likeness =
			pm_shapes_likeness((struct pm_shape_of){ result->profile, function },
					   (struct pm_shape_of){ result->build, candidate });
		/* The variants of a constructor are one function, so any of them will do. */
		if (likeness >= most)
			best = likeness > most || !has_hash ? candidate : PM_NO_FUNCTION;
		most = PM_MAX(most, likeness);
	}
	return pair(search, function, best,
		    has_hash || (best != PM_NO_FUNCTION &&
				 pm_name_has_hash(name_of(result->build, best))));
}

/** Hashes the "fill" of "ns::list<int>::fill<ns::item>". */
static uint64_t hash_of_identifier(const char *readable)
{
	const char *start = readable;
	int depth = 0;
	for (const char *at = readable; *at; at++) {
		depth += (*at == '<') - (*at == '>');
		if (depth <= 0 && pm_text_starts_with(at, "::"))
			start = at + strlen("::");
	}
	return pm_hash_bytes(start, strcspn(start, "<"));
}

static struct pm_error *list_unmangled(struct search *search)
{
	const struct pm_shapes *build = search->result->build;
	if (search->unmangled.count)
		return NULL;
	for (uint32_t function = 0; function < build->functions.count; function++) {
		const char *name = name_of(build, function);
		if (!pm_text_starts_with(name, "_Z"))
			PM_TRY(PM_VECTOR_PUSH(&search->unmangled,
					      (struct stem){ hash_of_identifier(name), function }));
	}
	PM_VECTOR_SORT(&search->unmangled, compare_stems);
	return NULL;
}

/**
 * Where GCC has inlined a local C++ function everywhere, only its unqualified name is left. It
 * spells a template's arguments in its own way, so the lines have to tell overloads apart.
 */
static struct pm_error *pair_unqualified(struct search *search, uint32_t function)
{
	const struct pm_counterparts *result = search->result;
	PM_SCOPED(pm_buffer) readable = { 0 };
	if (!(result->build->compilers & 1U << PM_COMPILER_GCC) ||
	    !pm_demangle(name_of(result->profile, function), PM_NAMES_BRIEF, &readable))
		return NULL;
	PM_TRY(list_unmangled(search));
	const struct stem *names = search->unmangled.items;
	uint64_t stem = hash_of_identifier(pm_buffer_string(&readable));
	size_t end = PM_COUNT_UP_TO(names, search->unmangled.count, stem, stem);
	uint32_t best = PM_NO_FUNCTION;
	int64_t most = INT64_MIN;
	for (size_t i = end; i && names[i - 1].stem == stem && end - i <= MAX_NAMESAKES; i--) {
		int64_t likeness = pm_shapes_likeness(
			(struct pm_shape_of){ result->profile, function },
			(struct pm_shape_of){ result->build, names[i - 1].function });
		best = likeness > most ? names[i - 1].function : best;
		most = PM_MAX(most, likeness);
	}
	return pair(search, function, best, false);
}

static struct pm_error *pair_leftover(struct search *search, uint32_t function)
{
	struct pm_counterparts *result = search->result;
	const struct pm_shape *shape = &result->profile->functions.items[function];
	const char *name = name_of(result->profile, function);
	bool has_hash = pm_name_has_hash(name);
	if (!shape->fact_count && !shape->checksum)
		return NULL;
	/* An inlined instance may have been folded away, and another of its stem is no match. */
	if (!has_hash || shape->has_own_counts || shape->checksum)
		PM_TRY(pair_by_stem(search, function, has_hash));
	if (!has_hash && is_open(result, function))
		PM_TRY(pair_unqualified(search, function));
	return follow_found(search);
}

static bool calls(struct pm_shapes *shapes, const struct pm_line_fact *facts, size_t count,
		  uint64_t stem)
{
	PM_FACTS_EACH(fact, facts, count)
	{
		if (fact->kind == PM_HAS_CALL && pm_shapes_stem(shapes, fact->value) == stem)
			return true;
	}
	return false;
}

/** Whether the line of @call now calls what the profile has on another line, or not at all. */
static bool is_replaced(const struct pm_counterparts *result, const struct pm_line_fact *call)
{
	const struct pm_shape *old = &result->profile->functions.items[call->function];
	const struct pm_shape *now =
		&result->build->functions.items[result->list.items[call->function].function];
	const struct pm_line_fact *before;
	const struct pm_line_fact *after;
	size_t before_count = pm_shape_line(old, call->offset, &before);
	size_t after_count = facts_in_build(result, call, &after);
	bool is_swapped = false;
	bool calls_new = false;
	PM_FACTS_EACH(fact, after, after_count)
	{
		if (fact->kind == PM_HAS_OTHER_CALL)
			return false;
		if (fact->kind != PM_HAS_CALL)
			continue;
		uint64_t stem = pm_shapes_stem(result->build, fact->value);
		if (calls(result->profile, before, before_count, stem))
			return false;
		is_swapped |= calls(result->profile, old->facts, old->fact_count, stem);
		calls_new |= is_new(result, fact->value);
	}
	if (is_open(result, call->value))
		return calls_new && !result->build->is_of_profile;
	return is_swapped && calls(result->build, now->facts, now->fact_count,
				   pm_shapes_stem(result->profile, call->value));
}

static bool may_be_folded(const struct pm_shape *shape)
{
	size_t lines = 0;
	PM_FACTS_EACH(fact, shape->facts, shape->fact_count)
	lines += fact->kind == PM_HAS_CODE;
	return lines <= MAX_FOLDED_LINES;
}

/** A small callee that is absent was folded into its caller, if no other call took its place. */
static struct pm_error *judge_call(struct pm_counterparts *result, const struct pm_line_fact *call)
{
	if (is_replaced(result, call))
		return set_line(result, call->function,
				(struct pm_line_move){ call->offset, PM_LINE_IS_GONE });
	const struct pm_line_fact *facts;
	size_t count = facts_in_build(result, call, &facts);
	bool is_folded = is_open(result, call->value) &&
			 may_be_folded(&result->profile->functions.items[call->value]);
	PM_FACTS_EACH(fact, facts, count)
	is_folded &= fact->kind != PM_HAS_OTHER_CALL;
	result->list.items[call->value].is_folded_away |= is_folded;
	return NULL;
}

struct pm_error *pm_counterparts_find(struct pm_counterparts *counterparts)
{
	PM_SCOPED(search) search = { counterparts };
	const struct pm_shapes *profile = counterparts->profile;
	for (uint32_t function = 0; function < profile->functions.count; function++) {
		PM_TRY(PM_VECTOR_PUSH(&counterparts->list,
				      (struct pm_counterpart){ PM_NO_FUNCTION }));
		PM_TRY(pair(&search, function,
			    find_name(counterparts->build, name_of(profile, function)), false));
	}
	PM_TRY(follow_found(&search));
	for (uint32_t function = 0; function < profile->functions.count; function++) {
		if (is_open(counterparts, function))
			PM_TRY(pair_leftover(&search, function));
	}
	PM_VECTOR_EACH(fact, &profile->facts) {
		if (fact->kind == PM_HAS_CALL && !is_open(counterparts, fact->function))
			PM_TRY(judge_call(counterparts, fact));
	}
	return NULL;
}

void pm_counterparts_fini(struct pm_counterparts *counterparts)
{
	PM_VECTOR_FINI(&counterparts->list);
	pm_map_fini(&counterparts->moves);
}
