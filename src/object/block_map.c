/*
 * function  u8 version, features (u8; u16 from version 5), [uleb runs], run..., [PGO data]
 * run       address, uleb blocks, block...
 * block     [uleb id], uleb gap, [uleb calls, uleb step...], uleb size, uleb flags, [u64 hash]
 *
 * With the calls listed, the size is only that of the part after the last one.
 */
#include "object/block_map.h"

#include "base/bisect.h"
#include "base/text.h"
#include "object/binary_parts.h"

#define SHT_BLOCK_MAP 0x6fff4c0a
#define OLDEST_VERSION 1
#define VERSION_WITH_IDS 2
#define VERSION_WITH_WIDE_FEATURES 5
#define NEWEST_VERSION 5

enum feature {
	HAS_ENTRY_COUNT = 0x01,
	HAS_FREQUENCIES = 0x02,
	HAS_PROBABILITIES = 0x04,
	HAS_RUNS = 0x08,
	HAS_CALLS = 0x20,
	HAS_HASHES = 0x40,
	KNOWN_FEATURES = 0x6f,
};

enum block_flag { IS_LANDING_PAD = 4, CAN_FALL_THROUGH = 8 };

struct parser {
	struct pm_block_map *map;
	const struct pm_elf_file *file;
	struct pm_cursor cursor;
	unsigned version;
	unsigned features;
	const struct pm_elf_section *code; /* that held the last function */
};

static struct pm_error *read_block(struct parser *parser, uint32_t index, uint64_t *elf_addr)
{
	struct pm_cursor *cursor = &parser->cursor;
	uint64_t id = parser->version >= VERSION_WITH_IDS ? pm_cursor_uleb(cursor) : index;
	uint64_t start = pm_saturating_add(*elf_addr, pm_cursor_uleb(cursor));
	uint64_t size = 0;
	uint64_t calls = parser->features & HAS_CALLS ? pm_cursor_uleb(cursor) : 0;
	do
		size = pm_saturating_add(size, pm_cursor_uleb(cursor));
	while (calls-- && !cursor->overrun);
	uint64_t flags = pm_cursor_uleb(cursor);
	if (parser->features & HAS_HASHES)
		pm_cursor_skip(cursor, sizeof(uint64_t));
	if (id > UINT32_MAX || size > UINT32_MAX || parser->map->blocks.count >= PM_NO_BLOCK - 1)
		return pm_error_new(PM_ECORRUPT, "a block has an impossible number or size");
	*elf_addr = pm_saturating_add(start, size);
	return PM_VECTOR_PUSH(&parser->map->blocks,
			      (struct pm_basic_block){ start, (uint32_t)size, (uint32_t)id,
						       (uint32_t)parser->map->functions.count,
						       flags & IS_LANDING_PAD,
						       flags & CAN_FALL_THROUGH });
}

static struct pm_error *read_run(struct parser *parser)
{
	struct pm_cursor *cursor = &parser->cursor;
	uint64_t elf_addr = pm_elf_word(parser->file, cursor);
	struct pm_block_run run = { elf_addr, (uint32_t)parser->map->blocks.count };
	for (uint64_t count = pm_cursor_uleb(cursor); count-- && !cursor->overrun;)
		PM_TRY(read_block(parser, run.block_count++, &elf_addr));
	return run.block_count ? PM_VECTOR_PUSH(&parser->map->runs, run) : NULL;
}

static void skip_compiler_counts(struct parser *parser, size_t block_count)
{
	struct pm_cursor *cursor = &parser->cursor;
	if (parser->features & HAS_ENTRY_COUNT)
		pm_cursor_uleb(cursor);
	while (block_count--) {
		if (parser->features & HAS_FREQUENCIES)
			pm_cursor_uleb(cursor);
		uint64_t successors =
			parser->features & HAS_PROBABILITIES ? pm_cursor_uleb(cursor) : 0;
		while (successors-- && !cursor->overrun) {
			pm_cursor_uleb(cursor);
			pm_cursor_uleb(cursor);
		}
	}
}

static const struct pm_elf_section *find_code(struct parser *parser, uint64_t elf_addr)
{
	if (parser->code && pm_elf_section_holds(parser->code, elf_addr))
		return parser->code;
	for (size_t i = 0; i < parser->file->section_count; i++) {
		const struct pm_elf_section *section = &parser->file->sections[i];
		if (pm_elf_section_is_code(section) && pm_elf_section_holds(section, elf_addr))
			return parser->code = section;
	}
	return NULL;
}

static struct pm_error *read_function(struct parser *parser)
{
	struct pm_block_map *map = parser->map;
	struct pm_cursor *cursor = &parser->cursor;
	parser->version = pm_cursor_u8(cursor);
	parser->features = parser->version >= VERSION_WITH_WIDE_FEATURES ? pm_cursor_u16(cursor) :
									   pm_cursor_u8(cursor);
	if (parser->version < OLDEST_VERSION || parser->version > NEWEST_VERSION ||
	    (parser->features & ~(unsigned)KNOWN_FEATURES))
		return pm_error_new(
			PM_EUNSUPPORTED,
			"version %u with features %#x is not known; build with Clang 22 "
			"or older, and with no option on the map but "
			"-fbasic-block-address-map",
			parser->version, parser->features);
	size_t first_block = map->blocks.count;
	size_t first_run = map->runs.count;
	uint64_t runs = parser->features & HAS_RUNS ? pm_cursor_uleb(cursor) : 1;
	while (runs-- && !cursor->overrun)
		PM_TRY(read_run(parser));
	size_t count = map->blocks.count - first_block;
	skip_compiler_counts(parser, count);
	if (cursor->overrun)
		return pm_error_new(PM_ECORRUPT, "it is cut short");
	uint64_t elf_addr = count ? map->runs.items[first_run].elf_addr : 0;
	const struct pm_elf_section *code = count ? find_code(parser, elf_addr) : NULL;
	if (!code) { /* the linker dropped the function */
		map->blocks.count = first_block;
		map->runs.count = first_run;
		return NULL;
	}
	bool is_in_text =
		pm_text_equal(code->name, ".text") || pm_text_starts_with(code->name, ".text.");
	return PM_VECTOR_PUSH(&map->functions,
			      (struct pm_mapped_function){ elf_addr, (uint32_t)first_block,
							   (uint32_t)count, is_in_text });
}

static int compare_runs(const void *left, const void *right)
{
	const struct pm_block_run *a = left;
	const struct pm_block_run *b = right;
	int order = PM_COMPARE(a->elf_addr, b->elf_addr);
	return order ? order : PM_COMPARE(a->first_block, b->first_block);
}

struct pm_error *pm_block_map_init(struct pm_block_map *map, struct pm_binary *binary)
{
	const struct pm_elf_file *file = binary->file;
	if (!pm_elf_file_find_type(file, SHT_BLOCK_MAP))
		file = pm_binary_debug_file(binary);
	struct parser parser = { .map = map, .file = file };
	for (size_t i = 0; file && i < file->section_count; i++) {
		struct pm_section section;
		if (file->sections[i].header.sh_type != SHT_BLOCK_MAP)
			continue;
		PM_TRY(pm_elf_file_read(file, &file->sections[i], &section));
		parser.cursor = pm_cursor_over(section.bytes, section.size, file->swap);
		while (pm_cursor_left(&parser.cursor))
			PM_TRY(pm_error_wrap(read_function(&parser), "%s: section %s",
					     file->facts.path, file->sections[i].name));
	}
	PM_VECTOR_SORT(&map->runs, compare_runs);
	return NULL;
}

void pm_block_map_fini(struct pm_block_map *map)
{
	PM_VECTOR_FINI(&map->functions);
	PM_VECTOR_FINI(&map->blocks);
	PM_VECTOR_FINI(&map->runs);
}

/** The last block that starts at or before @elf_addr. */
static uint32_t find_before(const struct pm_block_map *map, uint64_t elf_addr)
{
	size_t runs = PM_COUNT_UP_TO(map->runs.items, map->runs.count, elf_addr, elf_addr);
	if (!runs)
		return PM_NO_BLOCK;
	const struct pm_block_run *run = &map->runs.items[runs - 1];
	const struct pm_basic_block *blocks = &map->blocks.items[run->first_block];
	size_t count = PM_COUNT_UP_TO(blocks, run->block_count, elf_addr, elf_addr);
	return count ? run->first_block + (uint32_t)count - 1 : PM_NO_BLOCK;
}

uint32_t pm_block_map_find(const struct pm_block_map *map, uint64_t elf_addr)
{
	const struct pm_basic_block *blocks = map->blocks.items;
	uint32_t index = find_before(map, elf_addr);
	if (index == PM_NO_BLOCK || elf_addr - blocks[index].elf_addr >= blocks[index].size)
		return PM_NO_BLOCK;
	return index;
}

uint32_t pm_block_map_find_target(const struct pm_block_map *map, uint64_t elf_addr)
{
	const struct pm_basic_block *blocks = map->blocks.items;
	uint32_t index = find_before(map, elf_addr);
	if (index == PM_NO_BLOCK || elf_addr - blocks[index].elf_addr > blocks[index].size)
		return PM_NO_BLOCK;
	while (index && blocks[index - 1].elf_addr == elf_addr &&
	       blocks[index - 1].can_fall_through &&
	       blocks[index - 1].function == blocks[index].function)
		index--;
	return index;
}
