#include "object/dwarf/reader.h"
#include "object/dwarf/values.h"

#include <dwarf.h>

struct pm_error *pm_dwarf_reader_new(const struct pm_debug_info *info, struct pm_dwarf_reader **out)
{
	PM_AUTO(pm_dwarf_reader) reader = calloc(1, sizeof(*reader));
	PM_TRY_ALLOC(reader);
	reader->info = info;
	PM_TRY(pm_dwarf_handle_init(&reader->own, &info->own));
	if (info->shared.bytes) {
		PM_TRY(pm_dwarf_handle_init(&reader->shared, &info->shared));
		dwarf_setalt(reader->own.dwarf, reader->shared.dwarf);
	}
	*out = PM_MOVE(reader);
	return NULL;
}

void pm_dwarf_reader_free(struct pm_dwarf_reader *reader)
{
	if (!reader)
		return;
	pm_dwarf_handle_fini(&reader->own);
	pm_dwarf_handle_fini(&reader->shared);
	pm_arena_fini(&reader->arena);
	pm_map_fini(&reader->declarations);
	pm_interner_fini(&reader->header_keys);
	PM_VECTOR_FINI(&reader->headers);
	free(reader);
}

struct pm_error *pm_dwarf_reader_header(struct pm_dwarf_reader *reader, Dwarf_Die *unit,
					const struct pm_line_header **out)
{
	static const struct pm_line_header no_header;
	*out = &no_header;
	uint64_t offset;
	if (!pm_dwarf_number(unit, DW_AT_stmt_list, &offset))
		return NULL;
	const char *directory = pm_value_text(NULL, unit, DW_AT_comp_dir);
	bool is_shared = dwarf_cu_getdwarf(unit->cu) == reader->shared.dwarf;
	const uint64_t key[] = { offset, (uintptr_t)directory, is_shared };
	uint32_t id;
	PM_TRY(PM_VECTOR_RESERVE(&reader->headers, reader->headers.count + 1));
	PM_TRY(pm_interner_add(&reader->header_keys, key, sizeof(key), &id));
	if (id == reader->headers.count) {
		reader->headers.items[reader->headers.count++] = &no_header;
		struct pm_line_header *header = pm_arena_allocate(&reader->arena, sizeof(*header));
		PM_TRY_ALLOC(header);
		const struct pm_dwarf_image *image =
			is_shared ? &reader->info->shared : &reader->info->own;
		PM_TRY(pm_line_header_read(&image->sections, offset, directory, &reader->arena,
					   header));
		reader->headers.items[id] = header;
	}
	*out = reader->headers.items[id];
	return NULL;
}
