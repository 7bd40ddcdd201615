/*
 *   B FROM TO COUNT MISPREDICTED   a taken branch; X:0 is any place outside the binary
 *   F BEGIN END COUNT              a range that was entered from its own function
 *   f BEGIN END COUNT              one that was entered from another
 *
 * The letter matters where a call ends a basic block. The return to the next block is the only
 * sign of the edge between the two, and BOLT draws that edge for each `f`.
 */
#include "format/bolt.h"

#include "base/map.h"

static struct pm_error *add_entry(struct pm_map *map, const struct pm_code_count *branch)
{
	struct pm_map_entry *entry = pm_map_entry(map, branch->to_offset);
	PM_TRY_ALLOC(entry);
	uint64_t ranges = branch->count - PM_MIN(branch->newest, branch->count);
	entry->number = pm_saturating_add(entry->number, ranges);
	return NULL;
}

/**
 * Takes the part of @range that was entered from another function. Which of the ranges from one
 * address get which letter makes no difference to BOLT, as long as the sum is right.
 */
static uint64_t take_from_elsewhere(struct pm_map *entries, struct pm_map *foreign_entries,
				    const struct pm_code_count *range)
{
	struct pm_map_entry *elsewhere = pm_map_find(foreign_entries, range->from_offset);
	if (!elsewhere)
		return 0;
	struct pm_map_entry *all = pm_map_find(entries, range->from_offset);
	uint64_t count = PM_MIN(range->count, all->number);
	uint64_t share = (uint64_t)(__extension__(unsigned __int128) count * elsewhere->number /
				    PM_MAX(all->number, 1));
	all->number -= count;
	elsewhere->number -= share;
	return share;
}

static void put_place(uint32_t module, uint64_t elf_addr, struct pm_buffer *out)
{
	pm_buffer_text(out, module == PM_OUTSIDE ? " X:" : " ");
	pm_buffer_hex(out, elf_addr, 0, ' ');
}

/** BOLT reads counts as signed numbers. */
static void put_count(uint64_t count, struct pm_buffer *out)
{
	pm_buffer_char(out, ' ');
	pm_buffer_decimal(out, PM_MIN(count, INT64_MAX), 0, ' ');
}

static void put_record(char letter, const struct pm_code_count *places, uint64_t count,
		       struct pm_buffer *out)
{
	if (!count)
		return;
	pm_buffer_char(out, letter);
	put_place(places->from_module, places->from_offset, out);
	put_place(places->to_module, places->to_offset, out);
	put_count(count, out);
	if (letter == 'B')
		put_count(places->mispredicted, out);
	pm_buffer_char(out, '\n');
}

struct pm_error *pm_bolt_write(const struct pm_binary_counts *counts, struct pm_buffer *out)
{
	/* By address: how many ranges start there, and how many of them came from elsewhere. */
	PM_SCOPED(pm_map) entries = { 0 };
	PM_SCOPED(pm_map) foreign_entries = { 0 };
	PM_VECTOR_EACH(branch, &counts->tables[PM_COUNT_BRANCH].counts) {
		put_record('B', branch, branch->count, out);
		if (branch->to_module == PM_OUTSIDE)
			continue;
		PM_TRY(add_entry(&entries, branch));
		if (branch->from_module == PM_OUTSIDE ||
		    pm_binary_symbol_at(counts->binary, branch->from_offset) !=
			    pm_binary_symbol_at(counts->binary, branch->to_offset))
			PM_TRY(add_entry(&foreign_entries, branch));
	}
	PM_VECTOR_EACH(range, &counts->tables[PM_COUNT_RANGE].counts) {
		uint64_t from_elsewhere = take_from_elsewhere(&entries, &foreign_entries, range);
		put_record('F', range, range->count - from_elsewhere, out);
		put_record('f', range, from_elsewhere, out);
	}
	return pm_buffer_check(out);
}
