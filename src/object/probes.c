/*
 * .pseudo_probe_desc  { u64 hash, u64 checksum, uleb size, name }...
 * .pseudo_probe       scope...
 * scope               u64 hash, uleb probes, uleb children, probe..., { uleb site, scope }...
 * probe               uleb id, u8 flags, sleb step or u64, [uleb discriminator]
 *
 * Steps count from the previous probe, and at first from the symbol with the function's hash. Where
 * the symbol has another name, as a split part has, a sentinel probe comes first with its hash.
 * Up to LLVM 15 a section starts with an address instead, and steps run on across functions.
 */
#include "object/probes.h"
#include "object/dwarf/frame.h"

#include "base/bisect.h"
#include "object/binary_parts.h"

#define KIND_MASK 0x0f
#define KIND_BLOCK 0
#define IS_SENTINEL 0x20
#define HAS_DISCRIMINATOR 0x40
#define IS_STEP 0x80
#define MAX_PROBES (UINT32_MAX - 1)

struct parser {
	struct pm_probes *probes;
	struct pm_binary *binary;
	const struct pm_map *wanted;
	struct pm_map functions; /* their indices, by hash */
	struct pm_cursor cursor;
	const struct pm_symbol *symbol; /* of the outermost scope; NULL when it is not wanted */
	uint64_t elf_addr;
	bool steps_run_on;
};

static void parser_fini(struct parser *parser)
{
	pm_map_fini(&parser->functions);
}

bool pm_binary_has_probes(struct pm_binary *binary)
{
	struct pm_section section;
	return pm_binary_section(binary, ".pseudo_probe", &section);
}

static struct pm_error *read_functions(struct parser *parser)
{
	struct pm_cursor *cursor = &parser->cursor;
	while (pm_cursor_left(cursor)) {
		uint64_t hash = pm_cursor_u64(cursor);
		struct pm_probed_function function = { .checksum = pm_cursor_u64(cursor) };
		function.name_size = pm_cursor_uleb(cursor);
		function.name = (const char *)pm_cursor_bytes(cursor, function.name_size);
		if (cursor->overrun || pm_map_find(&parser->functions, hash))
			continue;
		if (!function.name_size || memchr(function.name, '\0', function.name_size))
			return pm_error_new(PM_ECORRUPT, "a function has no proper name");
		struct pm_map_entry *entry = pm_map_entry(&parser->functions, hash);
		PM_TRY_ALLOC(entry);
		entry->number = parser->probes->functions.count;
		PM_TRY(PM_VECTOR_PUSH(&parser->probes->functions, function));
	}
	return NULL;
}

static void enter_symbol(struct parser *parser, uint64_t hash)
{
	parser->symbol = pm_map_pointer(parser->wanted, hash);
	if (!parser->steps_run_on)
		parser->elf_addr = parser->symbol ? parser->symbol->elf_addr : 0;
}

static struct pm_error *read_probe(struct parser *parser, uint32_t scope)
{
	struct pm_cursor *cursor = &parser->cursor;
	struct pm_probe probe = { .scope = scope, .id = (uint32_t)pm_cursor_uleb(cursor) };
	uint8_t flags = pm_cursor_u8(cursor);
	if (flags & IS_STEP) {
		parser->elf_addr += (uint64_t)pm_cursor_sleb(cursor);
	} else if (flags & IS_SENTINEL) {
		enter_symbol(parser, pm_cursor_u64(cursor));
	} else {
		parser->elf_addr = pm_cursor_u64(cursor);
		parser->steps_run_on = true;
	}
	if (flags & HAS_DISCRIMINATOR)
		probe.discriminator = (uint32_t)pm_cursor_uleb(cursor);
	probe.elf_addr = parser->elf_addr;
	probe.is_call = (flags & KIND_MASK) != KIND_BLOCK;
	if ((flags & IS_SENTINEL) || !parser->symbol ||
	    probe.elf_addr - parser->symbol->elf_addr >= parser->symbol->size)
		return NULL;
	parser->probes->scopes.items[scope].probe_count++;
	return PM_VECTOR_PUSH(&parser->probes->probes, probe);
}

static struct pm_error *read_scope(struct parser *parser, uint32_t parent, unsigned depth)
{
	struct pm_probes *probes = parser->probes;
	struct pm_cursor *cursor = &parser->cursor;
	uint32_t site = depth ? (uint32_t)pm_cursor_uleb(cursor) : 0;
	uint64_t hash = pm_cursor_u64(cursor);
	uint64_t probe_count = pm_cursor_uleb(cursor);
	uint64_t child_count = pm_cursor_uleb(cursor);
	if (depth >= PM_MAX_INLINE_DEPTH || probes->scopes.count >= MAX_PROBES ||
	    probes->probes.count + PM_MIN(probe_count, pm_cursor_left(cursor)) >= MAX_PROBES)
		return pm_error_new(PM_ELIMIT, "too many probes, or inlining over %d deep",
				    PM_MAX_INLINE_DEPTH);
	if (!depth)
		enter_symbol(parser, hash);
	const struct pm_map_entry *function = pm_map_find(&parser->functions, hash);
	uint32_t index = (uint32_t)probes->scopes.count;
	uint32_t first_probe = (uint32_t)probes->probes.count;
	PM_TRY(PM_VECTOR_PUSH(&probes->scopes,
			      (struct pm_probe_scope){ function ? (uint32_t)function->number : 0,
						       parent, site, first_probe }));
	while (probe_count-- && !cursor->overrun)
		PM_TRY(read_probe(parser, index));
	while (child_count-- && !cursor->overrun)
		PM_TRY(read_scope(parser, index, depth + 1));
	/* Without a description a function has no name to be counted under. */
	if (!function || probes->probes.count == first_probe) {
		probes->scopes.count = index;
		probes->probes.count = first_probe;
	}
	return NULL;
}

static struct pm_error *read_scopes(struct parser *parser)
{
	while (pm_cursor_left(&parser->cursor))
		PM_TRY(read_scope(parser, PM_NO_PROBE_SCOPE, 0));
	return NULL;
}

/** An object file or a kernel module has a section of this name for each section of code. */
static struct pm_error *read_sections(struct parser *parser, const char *name,
				      struct pm_error *(*read)(struct parser *parser))
{
	const struct pm_elf_file *file = parser->binary->file;
	if (!pm_elf_file_find(file, name))
		file = pm_binary_debug_file(parser->binary);
	for (size_t i = 0; file && i < file->section_count; i++) {
		struct pm_section section;
		if (strcmp(file->sections[i].name, name) != 0)
			continue;
		PM_TRY(pm_elf_file_read(file, &file->sections[i], &section));
		parser->cursor = pm_cursor_over(section.bytes, section.size, file->swap);
		struct pm_error *error = read(parser);
		if (!error && parser->cursor.overrun)
			error = pm_error_new(PM_ECORRUPT, "it is cut short");
		PM_TRY(pm_error_wrap(error, "%s: section %s", file->facts.path, name));
	}
	return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct pm_probe *a = left;
	const struct pm_probe *b = right;
	int order = PM_COMPARE(a->elf_addr, b->elf_addr);
	if (!order)
		order = PM_COMPARE(a->scope, b->scope);
	return order ? order : PM_COMPARE(a->id, b->id);
}

struct pm_error *pm_probes_init(struct pm_probes *probes, struct pm_binary *binary,
				const struct pm_map *wanted)
{
	PM_SCOPED(parser) parser = { .probes = probes, .binary = binary, .wanted = wanted };
	PM_TRY(read_sections(&parser, ".pseudo_probe_desc", read_functions));
	PM_TRY(read_sections(&parser, ".pseudo_probe", read_scopes));
	PM_TRY(PM_VECTOR_RESERVE(&probes->by_address, probes->probes.count));
	PM_VECTOR_EACH(probe, &probes->probes)
		probes->by_address.items[probes->by_address.count++] = *probe;
	PM_VECTOR_SORT(&probes->by_address, compare_addresses);
	return NULL;
}

void pm_probes_fini(struct pm_probes *probes)
{
	PM_VECTOR_FINI(&probes->functions);
	PM_VECTOR_FINI(&probes->scopes);
	PM_VECTOR_FINI(&probes->probes);
	PM_VECTOR_FINI(&probes->by_address);
}

size_t pm_probes_from(const struct pm_probes *probes, uint64_t elf_addr)
{
	if (!elf_addr)
		return 0;
	return PM_COUNT_UP_TO(probes->by_address.items, probes->by_address.count, elf_addr,
			      elf_addr - 1);
}

const struct pm_probe *pm_probes_call_at(const struct pm_probes *probes, uint64_t elf_addr)
{
	const struct pm_probe *list = probes->by_address.items;
	for (size_t i = pm_probes_from(probes, elf_addr);
	     i < probes->by_address.count && list[i].elf_addr == elf_addr; i++) {
		if (list[i].is_call)
			return &list[i];
	}
	return NULL;
}
