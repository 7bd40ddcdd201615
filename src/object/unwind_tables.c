#include "object/unwind_tables.h"

#include "base/vector.h"
#include "object/binary_parts.h"
#include "object/cfi/go_frames.h"

#include <dwarf.h>

#define HEADER_VERSION 1
/* The only form of search table that linkers write: pairs of distances from the header. */
#define HEADER_TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define HEADER_PAIR_SIZE 8

struct index_item {
	uint64_t start_elf_addr;
	uint64_t offset;
};

/* A section, searched through the linker's table when there is one, and else through our own. */
struct table {
	bool is_open;
	struct pm_cfi_section section;
	const uint8_t *pairs;
	uint64_t header_elf_addr;
	struct index_item *index;
	size_t count;
};

struct pm_cfi {
	struct pm_binary *binary;
	struct table tables[2]; /* .eh_frame, then .debug_frame */
	struct pm_go_table go;
	struct pm_cfi_entry last; /* that .eh_frame gave: the next question is often about it too */
	struct pm_cfi_walk *walk;
};

struct pm_error *pm_cfi_new(struct pm_binary *binary, struct pm_cfi **out)
{
	struct pm_go_table go = { 0 };
	PM_TRY(pm_only_out_of_memory(pm_go_table_open(binary->file, &go)));
	struct pm_cfi *cfi = calloc(1, sizeof(*cfi));
	PM_TRY_ALLOC(cfi);
	cfi->go = go;
	const struct pm_binary_facts *facts = pm_binary_facts(binary);
	cfi->binary = binary;
	for (size_t i = 0; i < PM_COUNTOF(cfi->tables); i++) {
		cfi->tables[i].section = (struct pm_cfi_section){
			.address_size = facts->is_64_bit ? 8 : 4,
			.swap = facts->is_big_endian != PM_HOST_IS_BIG_ENDIAN,
			.is_debug_frame = i == 1,
		};
	}
	*out = cfi;
	return NULL;
}

void pm_cfi_free(struct pm_cfi *cfi)
{
	if (!cfi)
		return;
	for (size_t i = 0; i < PM_COUNTOF(cfi->tables); i++)
		free(cfi->tables[i].index);
	free(cfi->walk);
	free(cfi);
}

static bool open_through_header(struct pm_binary *binary, struct table *table)
{
	struct pm_cfi_section header = table->section;
	uint64_t elf_addr = pm_binary_facts(binary)->eh_frame_header_elf_addr;
	if (!elf_addr || !pm_binary_bytes_at(binary, elf_addr, &header.contents))
		return false;
	struct pm_cursor cursor =
		pm_cursor_over(header.contents.bytes, header.contents.size, header.swap);
	uint8_t version = pm_cursor_u8(&cursor);
	uint8_t pointer_encoding = pm_cursor_u8(&cursor);
	uint8_t count_encoding = pm_cursor_u8(&cursor);
	uint8_t table_encoding = pm_cursor_u8(&cursor);
	uint64_t section_elf_addr = pm_cfi_read_pointer(&header, &cursor, pointer_encoding);
	uint64_t count = pm_cfi_read_pointer(&header, &cursor, count_encoding);
	const uint8_t *pairs = pm_cursor_array(&cursor, count, HEADER_PAIR_SIZE);
	if (!pairs || !count || version != HEADER_VERSION ||
	    table_encoding != HEADER_TABLE_ENCODING ||
	    !pm_binary_bytes_at(binary, section_elf_addr, &table->section.contents))
		return false;
	table->pairs = pairs;
	table->count = count;
	table->header_elf_addr = elf_addr;
	return true;
}

static int compare_items(const void *first, const void *second)
{
	const struct index_item *a = first;
	const struct index_item *b = second;
	if (a->start_elf_addr != b->start_elf_addr)
		return PM_COMPARE(a->start_elf_addr, b->start_elf_addr);
	return PM_COMPARE(a->offset, b->offset);
}

static struct pm_error *build_index(struct table *table)
{
	PM_AUTO_FREE PM_VECTOR(struct index_item) index = { 0 };
	for (uint64_t offset = 0, next = 0; pm_cfi_entry_skip(&table->section, &next);
	     offset = next) {
		struct pm_cfi_entry entry;
		/* Linkers leave the entries of discarded functions at address zero. */
		if (pm_cfi_entry_at(&table->section, offset, &entry) && entry.start_elf_addr &&
		    entry.size)
			PM_TRY(PM_VECTOR_PUSH(&index,
					      (struct index_item){ entry.start_elf_addr, offset }));
	}
	PM_VECTOR_SORT(&index, compare_items);
	table->count = index.count;
	table->index = PM_MOVE(index.items);
	return NULL;
}

static void open_table(struct pm_binary *binary, struct table *table)
{
	bool is_debug_frame = table->section.is_debug_frame;
	table->is_open = true;
	if (!is_debug_frame && open_through_header(binary, table))
		return;
	const char *name = is_debug_frame ? ".debug_frame" : ".eh_frame";
	if (pm_binary_section(binary, name, &table->section.contents))
		pm_binary_note_unreadable(binary, build_index(table));
}

static struct index_item item_at(const struct table *table, size_t place)
{
	if (!table->pairs)
		return table->index[place];
	const uint8_t *pair = table->pairs + place * HEADER_PAIR_SIZE;
	int32_t to_code = (int32_t)pm_load_u32(pair, table->section.swap);
	int32_t to_entry = (int32_t)pm_load_u32(pair + 4, table->section.swap);
	return (struct index_item){
		table->header_elf_addr + (uint64_t)to_code,
		table->header_elf_addr + (uint64_t)to_entry - table->section.contents.elf_addr,
	};
}

static bool find_in(const struct table *table, uint64_t elf_addr, struct pm_cfi_entry *out)
{
	size_t low = 0;
	size_t high = table->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (item_at(table, middle).start_elf_addr <= elf_addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !pm_cfi_entry_at(&table->section, item_at(table, low - 1).offset, out))
		return false;
	/* Should entries overlap, each address still belongs to one alone. */
	if (low < table->count)
		out->size =
			PM_MIN(out->size, item_at(table, low).start_elf_addr - out->start_elf_addr);
	return elf_addr - out->start_elf_addr < out->size;
}

static bool find_entry(struct pm_cfi *cfi, uint64_t elf_addr, struct pm_cfi_entry *out)
{
	if (elf_addr - cfi->last.start_elf_addr < cfi->last.size) {
		*out = cfi->last;
		return true;
	}
	for (size_t i = 0; i < PM_COUNTOF(cfi->tables); i++) {
		if (!cfi->tables[i].is_open)
			open_table(cfi->binary, &cfi->tables[i]);
		if (!find_in(&cfi->tables[i], elf_addr, out))
			continue;
		if (i == 0)
			cfi->last = *out;
		return true;
	}
	return false;
}

bool pm_cfi_find(struct pm_cfi *cfi, uint64_t elf_addr, struct pm_cfi_row *out)
{
	if (pm_go_find_row(&cfi->go, pm_binary_facts(cfi->binary)->architecture, elf_addr, out))
		return true;
	struct pm_cfi_entry entry;
	return find_entry(cfi, elf_addr, &entry) &&
	       pm_cfi_walk_row(&cfi->walk, &entry, elf_addr, out);
}

struct pm_code_range pm_cfi_find_function(struct pm_cfi *cfi, uint64_t elf_addr)
{
	struct pm_code_range function = { 0 };
	struct pm_cfi_entry entry;
	if (!pm_go_find_function(&cfi->go, elf_addr, &function) &&
	    find_entry(cfi, elf_addr, &entry))
		function = (struct pm_code_range){ entry.start_elf_addr, entry.size };
	return function;
}

bool pm_cfi_is_go(const struct pm_cfi *cfi, uint64_t elf_addr)
{
	struct pm_code_range function;
	return pm_go_find_function(&cfi->go, elf_addr, &function);
}
