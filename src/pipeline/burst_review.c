#include "pipeline/burst_review.h"

#include "base/text.h"
#include "object/binary.h"
#include "object/demangle.h"

#include <inttypes.h>

static bool is_cut(uint64_t number)
{
	return number - PM_FACT_CUT_SLOTS < PM_CUT_COUNT;
}

static bool is_about_windows(uint64_t number)
{
	return is_cut(number) || number == PM_FACT_COVERED_SLOTS || number == PM_FACT_MADE_UP_SLOTS;
}

static void add_fact(struct pm_burst_totals *totals, const struct pm_code_count *fact)
{
	uint64_t *total = &totals->of[fact->to_offset];
	*total = pm_saturating_add(*total, fact->count);
}

static bool ran_as_program(const struct pm_branch_profile *profile, const bool *programs)
{
	PM_VECTOR_EACH(fact, &profile->burst_facts.counts) {
		if (programs && programs[fact->to_module])
			return true;
	}
	return false;
}

/** Sets the totals, and lists the facts that have a place, whichever program they are of. */
static struct pm_error *add_up(struct pm_burst_review *review,
			       const struct pm_branch_profile *profile, const bool *programs,
			       struct pm_count_table *placed)
{
	struct pm_burst_totals own = { 0 };
	PM_VECTOR_EACH(fact, &profile->burst_facts.counts) {
		if (fact->to_offset >= PM_FACT_COUNT)
			continue;
		bool is_own = !programs || programs[fact->to_module];
		if (is_own)
			add_fact(&own, fact);
		if (is_own || !is_about_windows(fact->to_offset))
			add_fact(&review->totals, fact);
		struct pm_code_count merged = *fact;
		merged.to_module = 0;
		if (is_own && (is_cut(fact->to_offset) || fact->to_offset == PM_FACT_MADE_UP_SLOTS))
			PM_TRY(pm_count_table_add(placed, &merged));
	}
	uint64_t samples = own.of[PM_FACT_SAMPLES];
	review->independence =
		samples ? PM_MIN(pm_share_of(pm_bursts_independent(&own), samples), 1.0) : 1;
	return NULL;
}

static void rank_place(struct pm_burst_review *review, struct pm_cut_place place)
{
	size_t at = review->place_count;
	review->place_count += at < PM_REVIEWED_PLACES;
	for (; at && review->places[at - 1].lost_slots < place.lost_slots; at--) {
		if (at < PM_REVIEWED_PLACES)
			review->places[at] = review->places[at - 1];
	}
	if (at < PM_REVIEWED_PLACES)
		review->places[at] = place;
}

/** Sorted, what was made up for at a place comes just before what was cut there. */
static void rank_places(struct pm_burst_review *review, const struct pm_branch_profile *profile,
			struct pm_count_table *placed)
{
	pm_count_table_sort(placed);
	struct pm_code_count made_up = { 0 };
	PM_VECTOR_EACH(fact, &placed->counts) {
		if (!is_cut(fact->to_offset)) {
			made_up = *fact;
			continue;
		}
		bool is_here = made_up.from_module == fact->from_module &&
			       made_up.from_offset == fact->from_offset;
		uint64_t repaid = is_here ? PM_MIN(made_up.count, fact->count) : 0;
		made_up.count -= repaid;
		if (repaid < fact->count)
			rank_place(review,
				   (struct pm_cut_place){
					   &profile->modules.modules.items[fact->from_module],
					   fact->from_offset,
					   (enum pm_cut)(fact->to_offset - PM_FACT_CUT_SLOTS),
					   fact->count - repaid });
	}
}

static struct pm_error *name_place(struct pm_burst_review *review, struct pm_binaries *binaries,
				   struct pm_cut_place *place)
{
	if (place->module->kind != PM_MODULE_FILE)
		return NULL;
	struct pm_found_binary found;
	uint64_t elf_addr;
	PM_TRY(pm_binaries_find(binaries, place->module, &found));
	/* After a system call, the thread may go on at the very end of the function. */
	if (!found.binary ||
	    !pm_binary_module_address(found.binary, place->module,
				      place->offset - (place->cut == PM_CUT_AT_SYSTEM_CALL),
				      &elf_addr))
		return NULL;
	const struct pm_symbol *symbol = pm_binary_symbol_at(found.binary, elf_addr);
	PM_SCOPED(pm_buffer) name = { 0 };
	if (symbol && !pm_demangle(symbol->name, PM_NAMES_FULL, &name))
		pm_buffer_text(&name, symbol->name);
	if (symbol)
		PM_TRY_ALLOC(place->function =
				     pm_arena_string(&review->texts, pm_buffer_string(&name)));
	return pm_buffer_check(&name);
}

void pm_cut_place_put(const struct pm_cut_place *place, struct pm_buffer *out)
{
	const char *file = pm_text_base_name(place->module->path);
	if (place->function)
		pm_buffer_printf(out, "%s (%s)", place->function, file);
	else if (place->module->kind == PM_MODULE_UNMAPPED ||
		 place->module->kind == PM_MODULE_ANONYMOUS)
		pm_buffer_text(out, "code without a file");
	else
		pm_buffer_printf(out, "%s+%#" PRIx64, file, place->offset);
}

static struct pm_error *judge(struct pm_burst_review *review)
{
	PM_SCOPED(pm_buffer) place = { 0 };
	PM_SCOPED(pm_buffer) skew = { 0 };
	for (size_t i = 0; i < review->place_count && !place.size; i++) {
		if (review->places[i].cut == pm_bursts_worst_cut(&review->totals))
			pm_cut_place_put(&review->places[i], &place);
	}
	if (pm_bursts_put_skew(&review->totals, place.size ? pm_buffer_string(&place) : NULL,
			       &skew))
		PM_TRY_ALLOC(review->skew =
				     pm_arena_string(&review->texts, pm_buffer_string(&skew)));
	return pm_buffer_check(&skew);
}

struct pm_error *pm_burst_review_init(struct pm_burst_review *review,
				      const struct pm_branch_profile *profile, const bool *programs,
				      struct pm_binaries *binaries)
{
	PM_SCOPED(pm_count_table) placed = { 0 };
	PM_TRY(add_up(review, profile, ran_as_program(profile, programs) ? programs : NULL,
		      &placed));
	rank_places(review, profile, &placed);
	for (size_t i = 0; binaries && i < review->place_count; i++)
		PM_TRY(name_place(review, binaries, &review->places[i]));
	return judge(review);
}

void pm_burst_review_fini(struct pm_burst_review *review)
{
	pm_arena_fini(&review->texts);
}
