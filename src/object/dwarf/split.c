#include "object/dwarf/split.h"

#include "base/text.h"
#include "object/elf/fingerprint.h"
#include "object/search/archive_members.h"

#include <dwarf.h>

/** What a skeleton says of its other half. */
struct skeleton {
	const struct pm_dwarf_sections *own;
	uint64_t id;
	uint64_t addresses_offset;
	uint64_t ranges_offset;
	const char *name;
	const char *directory;
};

bool pm_split_is_skeleton(Dwarf_Die *unit)
{
	return dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
}

static uint64_t unit_id(Dwarf_Die *unit)
{
	uint64_t id = 0;
	if (!pm_dwarf_number(unit, DW_AT_GNU_dwo_id, &id))
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

/** Empty where the range does not lie within @section. */
static struct pm_section part_of(struct pm_section section, uint64_t offset, uint64_t size)
{
	if (offset >= section.size)
		return (struct pm_section){ 0 };
	return (struct pm_section){ section.bytes + offset, PM_MIN(size, section.size - offset) };
}

/** Opens the unit's handle if its `sections` hold the other half of @skeleton. */
static struct pm_error *open_if_there(struct pm_split_unit *unit, const struct skeleton *skeleton)
{
	struct pm_section *of = unit->sections.of;
	if (!of[PM_DWARF_INFO].size)
		return NULL;
	/* Addresses stay in the binary, and so do range lists before version 5. */
	of[PM_DWARF_ADDR] =
		part_of(skeleton->own->of[PM_DWARF_ADDR], skeleton->addresses_offset, UINT64_MAX);
	of[PM_DWARF_RANGES] =
		part_of(skeleton->own->of[PM_DWARF_RANGES], skeleton->ranges_offset, UINT64_MAX);
	const struct pm_dwarf_sections entries = {
		.file = unit->sections.file,
		.of = { [PM_DWARF_INFO] = of[PM_DWARF_INFO],
			[PM_DWARF_ABBREV] = of[PM_DWARF_ABBREV] },
	};
	pm_dwarf_image_fini(&unit->image);
	PM_TRY(pm_dwarf_image_copy(&unit->image, &entries));
	PM_TRY(pm_dwarf_handle_init(&unit->handle, &unit->image));
	struct pm_cursor units = pm_dwarf_cursor(&unit->sections, PM_DWARF_INFO, 0);
	for (unsigned offset_size; pm_cursor_left(&units);
	     pm_dwarf_next_part(&units, &offset_size)) {
		if (pm_dwarf_unit_at(&unit->handle, units.position, &unit->top) &&
		    dwarf_tag(&unit->top) == DW_TAG_compile_unit &&
		    unit_id(&unit->top) == skeleton->id &&
		    dwarf_cu_info(unit->top.cu, &unit->version, NULL, NULL, NULL, NULL,
				  &unit->address_size, &unit->offset_size) == 0)
			return NULL;
	}
	pm_dwarf_handle_fini(&unit->handle);
	return NULL;
}

static enum pm_dwarf_section section_of_column(uint64_t column, bool is_version_5)
{
	if (column == DW_SECT_INFO)
		return PM_DWARF_INFO;
	if (column == DW_SECT_ABBREV)
		return PM_DWARF_ABBREV;
	if (column == DW_SECT_STR_OFFSETS)
		return PM_DWARF_STR_OFFSETS;
	return column == DW_SECT_RNGLISTS && is_version_5 ? PM_DWARF_RNGLISTS :
							    PM_DWARF_SECTION_COUNT;
}

/** Narrows a package's @sections to the unit @id, by the hash table of DWARF 5, section 7.3.5. */
static bool narrow_to_unit(struct pm_dwarf_sections *sections, struct pm_cursor index, uint64_t id)
{
	bool is_version_5 = pm_cursor_u32(&index) != 2;
	uint64_t column_count = pm_cursor_u32(&index);
	uint64_t unit_count = pm_cursor_u32(&index);
	uint64_t slot_count = pm_cursor_u32(&index);
	uint64_t table_bytes = pm_saturating_multiply(4 * column_count, unit_count);
	struct pm_cursor ids = pm_cursor_slice(&index, 8 * slot_count);
	struct pm_cursor rows = pm_cursor_slice(&index, 4 * slot_count);
	struct pm_cursor columns = pm_cursor_slice(&index, 4 * column_count);
	struct pm_cursor offsets = pm_cursor_slice(&index, table_bytes);
	struct pm_cursor sizes = pm_cursor_slice(&index, table_bytes);
	uint64_t row = 0;
	for (uint64_t probe = 0; probe < slot_count && !index.overrun && !row; probe++) {
		uint64_t slot = (id + probe * (id >> 32 | 1)) & (slot_count - 1);
		if (!pm_dwarf_word_at(rows, slot, 4))
			break;
		row = pm_dwarf_word_at(ids, slot, 8) == id ? pm_dwarf_word_at(rows, slot, 4) : 0;
	}
	for (uint64_t i = 0; row && i < column_count; i++) {
		enum pm_dwarf_section section =
			section_of_column(pm_dwarf_word_at(columns, i, 4), is_version_5);
		uint64_t cell = (row - 1) * column_count + i;
		if (section != PM_DWARF_SECTION_COUNT)
			sections->of[section] =
				part_of(sections->of[section], pm_dwarf_word_at(offsets, cell, 4),
					pm_dwarf_word_at(sizes, cell, 4));
	}
	return row != 0;
}

static const struct pm_elf_file *package_of(struct pm_split_places *places)
{
	if (!pm_once_begin(&places->package_once))
		return places->package;
	PM_SCOPED(pm_paths) paths = { 0 };
	const struct pm_build_id id = pm_elf_file_id(places->binary);
	pm_search_add_id_paths(places->search, &id, "/elf.dwp", &paths);
	pm_paths_add(&paths, "%s.dwp", places->binary->facts.path);
	pm_paths_add(&paths, "%s.dwp", places->debug_path);
	pm_search_add_folder_paths(places->search, places->binary->facts.path, ".dwp", &paths);
	for (size_t i = 0; i < paths.list.count && !places->package; i++)
		pm_search_pass_over(
			places->search,
			pm_search_open(places->search, paths.list.items[i], &places->package));
	pm_search_pass_over(places->search, paths.failed ? pm_error_nomem() : NULL);
	pm_once_end(&places->package_once);
	return places->package;
}

static struct pm_error *try_dwo_file(struct pm_split_unit *unit, const struct skeleton *skeleton,
				     struct pm_search *search, const char *path)
{
	pm_elf_file_close(PM_MOVE(unit->file));
	PM_TRY(pm_only_out_of_memory(pm_search_open(search, path, &unit->file)));
	if (!unit->file)
		return NULL;
	PM_TRY(pm_error_wrap(pm_dwarf_sections_read(unit->file, ".dwo", &unit->sections), "%s",
			     path));
	/* GCC gives each type unit a section of the same name. */
	for (size_t i = 0; i < unit->file->section_count && !unit->handle.dwarf; i++) {
		struct pm_elf_section *section = &unit->file->sections[i];
		if (!pm_text_ends_with(section->name, "debug_info.dwo"))
			continue;
		PM_TRY(pm_elf_file_read(unit->file, section, &unit->sections.of[PM_DWARF_INFO]));
		PM_TRY(open_if_there(unit, skeleton));
	}
	return NULL;
}

static struct pm_error *find_dwo_file(struct pm_split_unit *unit, const struct skeleton *skeleton,
				      struct pm_split_places *places)
{
	const char *name = skeleton->name;
	PM_SCOPED(pm_buffer) buffer = { 0 };
	if (name[0] != '/' && *skeleton->directory)
		pm_buffer_printf(&buffer, "%s/", skeleton->directory);
	pm_buffer_text(&buffer, name);
	const char *built_path = pm_buffer_string(&buffer);
	const char *binary = places->binary->facts.path;
	PM_SCOPED(pm_paths) paths = { 0 };
	PM_VECTOR_EACH(archive, &places->search->archives)
		pm_paths_add(&paths, "%s" PM_ARCHIVE_DWO_FORMAT, archive->prefix, skeleton->id);
	pm_paths_add(&paths, "%s%s", built_path[0] == '/' ? places->search->root : "", built_path);
	pm_paths_add(&paths, "%.*s%s", pm_search_folder_length(binary), binary, name);
	pm_paths_add(&paths, "%.*s%s", pm_search_folder_length(binary), binary,
		     pm_text_base_name(name));
	pm_search_add_folder_paths(places->search, built_path, "", &paths);
	PM_TRY_ALLOC(!paths.failed && !buffer.failed);
	for (size_t i = 0; i < paths.list.count && !unit->handle.dwarf; i++)
		PM_TRY(try_dwo_file(unit, skeleton, places->search, paths.list.items[i]));
	if (unit->handle.dwarf)
		return NULL;
	places->lacks_units = true;
	pm_notes_item(places->search->notes, PM_NOTE_DAMAGE,
		      "inline frames are missing for {count} .dwo file{s} not found or of another "
		      "build (put a .dwp beside the binary, or give --debug-dir)",
		      "%s", built_path);
	return NULL;
}

struct pm_error *pm_split_unit_init(struct pm_split_unit *unit, struct pm_split_places *places,
				    const struct pm_dwarf_sections *own, Dwarf_Die *skeleton)
{
	struct skeleton facts = {
		.own = own,
		.id = unit_id(skeleton),
		.name = pm_value_text(NULL, skeleton,
				      dwarf_hasattr(skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name :
										DW_AT_GNU_dwo_name),
		.directory = pm_value_text(NULL, skeleton, DW_AT_comp_dir),
	};
	if (!pm_dwarf_number(skeleton, DW_AT_addr_base, &facts.addresses_offset))
		pm_dwarf_number(skeleton, DW_AT_GNU_addr_base, &facts.addresses_offset);
	pm_dwarf_number(skeleton, DW_AT_GNU_ranges_base, &facts.ranges_offset);
	unit->id = facts.id;
	Dwarf_Attribute low_address;
	dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &low_address), &unit->base_elf_addr);

	const struct pm_elf_file *package = package_of(places);
	if (package) {
		PM_TRY(pm_error_wrap(pm_dwarf_sections_read(package, ".dwo", &unit->sections), "%s",
				     package->facts.path));
		struct pm_cursor index;
		PM_TRY(pm_elf_file_cursor(package, ".debug_cu_index", &index));
		if (narrow_to_unit(&unit->sections, index, facts.id))
			PM_TRY(open_if_there(unit, &facts));
	}
	return unit->handle.dwarf ? NULL : find_dwo_file(unit, &facts, places);
}

void pm_split_unit_fini(struct pm_split_unit *unit)
{
	pm_dwarf_handle_fini(&unit->handle);
	pm_dwarf_image_fini(&unit->image);
	pm_elf_file_close(PM_MOVE(unit->file));
}
