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

/** How the ranges that start at one address were entered. */
struct entries {
	uint64_t all;
	uint64_t from_elsewhere;
};

struct entry_table {
	struct pm_map numbers; /* from 1, by address */
	PM_VECTOR(struct entries) entries;
};

static void entry_table_fini(struct entry_table *table)
{
	pm_map_fini(&table->numbers);
	PM_VECTOR_FINI(&table->entries);
}

static struct pm_error *add_entry(struct entry_table *table, struct pm_binary *binary,
				  const struct pm_code_count *branch)
{
	struct pm_map_entry *slot = pm_map_entry(&table->numbers, branch->to_offset);
	PM_TRY_ALLOC(slot);
	if (!slot->number) {
		PM_TRY(PM_VECTOR_PUSH(&table->entries, (struct entries){ 0 }));
		slot->number = table->entries.count;
	}
	struct entries *entries = &table->entries.items[slot->number - 1];
	uint64_t ranges = branch->count - PM_MIN(branch->newest, branch->count);
	entries->all = pm_saturating_add(entries->all, ranges);
	if (branch->from_module == PM_OUTSIDE ||
	    pm_binary_symbol_at(binary, branch->from_offset) !=
		    pm_binary_symbol_at(binary, branch->to_offset))
		entries->from_elsewhere = pm_saturating_add(entries->from_elsewhere, ranges);
	return NULL;
}

/**
 * Takes the part of @range that was entered from another function. Which of the ranges from one
 * address get which letter makes no difference to BOLT, as long as the sum is right.
 */
static uint64_t take_from_elsewhere(struct entry_table *table, const struct pm_code_count *range)
{
	const struct pm_map_entry *slot = pm_map_find(&table->numbers, range->from_offset);
	if (!slot)
		return 0;
	struct entries *left = &table->entries.items[slot->number - 1];
	uint64_t count = PM_MIN(range->count, left->all);
	uint64_t share = (uint64_t)(__extension__(unsigned __int128) count * left->from_elsewhere /
				    PM_MAX(left->all, 1));
	left->all -= count;
	left->from_elsewhere -= share;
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
	PM_SCOPED(entry_table) table = { 0 };
	PM_VECTOR_EACH(branch, &counts->tables[PM_COUNT_BRANCH].counts) {
		put_record('B', branch, branch->count, out);
		if (branch->to_module == PM_INSIDE)
			PM_TRY(add_entry(&table, counts->binary, branch));
	}
	PM_VECTOR_EACH(range, &counts->tables[PM_COUNT_RANGE].counts) {
		uint64_t from_elsewhere = take_from_elsewhere(&table, range);
		put_record('F', range, range->count - from_elsewhere, out);
		put_record('f', range, from_elsewhere, out);
	}
	return pm_buffer_check(out);
}
