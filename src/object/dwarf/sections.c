#include "object/dwarf/sections.h"

#include "base/file.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#define ROOM_BYTES (8 * PM_MIB)
#define ROOM_BYTES_PER_UNIT (2 * PM_KIB)

/* An ELF string table, in the order of enum pm_dwarf_section. */
static const char section_names[] = "\0.debug_info\0.debug_abbrev\0.debug_str\0.debug_str_offsets"
				    "\0.debug_line\0.debug_line_str\0.debug_addr\0.debug_ranges"
				    "\0.debug_rnglists";

static size_t name_offset(enum pm_dwarf_section section)
{
	size_t offset = 1;
	for (unsigned i = 0; i < section; i++)
		offset += strlen(section_names + offset) + 1;
	return offset;
}

struct pm_error *pm_dwarf_sections_read(const struct pm_elf_file *file, const char *suffix,
					struct pm_dwarf_sections *out)
{
	struct pm_dwarf_sections sections = { .file = file };
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT; i++) {
		char name[32];
		snprintf(name, sizeof(name), "%s%s", section_names + name_offset(i), suffix);
		PM_TRY(pm_elf_file_read(file, pm_elf_file_find(file, name), &sections.of[i]));
	}
	/* libdw reads strings up to a NUL, so a table must end with one. */
	struct pm_section *tables[] = { &sections.of[PM_DWARF_STR],
					&sections.of[PM_DWARF_LINE_STR] };
	for (size_t i = 0; i < PM_COUNTOF(tables); i++) {
		while (tables[i]->size && tables[i]->bytes[tables[i]->size - 1])
			tables[i]->size--;
	}
	*out = sections;
	return NULL;
}

struct pm_cursor pm_dwarf_cursor(const struct pm_dwarf_sections *sections,
				 enum pm_dwarf_section section, uint64_t offset)
{
	struct pm_cursor cursor = pm_cursor_over(sections->of[section].bytes,
						 sections->of[section].size, sections->file->swap);
	pm_cursor_skip(&cursor, offset);
	return cursor;
}

struct pm_cursor pm_dwarf_next_part(struct pm_cursor *cursor, unsigned *out_offset_size)
{
	uint64_t length = pm_cursor_u32(cursor);
	*out_offset_size = length == UINT32_MAX ? 8 : 4;
	return pm_cursor_slice(cursor, length == UINT32_MAX ? pm_cursor_u64(cursor) : length);
}

static bool has_sound_header(struct pm_cursor unit, unsigned offset_size, size_t abbreviation_bytes)
{
	unsigned version = pm_cursor_u16(&unit);
	unsigned type = version >= 5 ? pm_cursor_u8(&unit) : DW_UT_compile;
	unsigned address_size = version >= 5 ? pm_cursor_u8(&unit) : 0;
	uint64_t abbreviations = pm_dwarf_word(&unit, offset_size);
	if (version < 5)
		address_size = pm_cursor_u8(&unit);
	return version >= 2 && version <= 5 && type >= DW_UT_compile && type <= DW_UT_split_type &&
	       (address_size == 4 || address_size == 8) && abbreviations < abbreviation_bytes;
}

struct pm_error *pm_dwarf_sections_mend(struct pm_dwarf_sections *sections, uint8_t **out_copy)
{
	struct pm_section *info = &sections->of[PM_DWARF_INFO];
	struct pm_cursor units = pm_dwarf_cursor(sections, PM_DWARF_INFO, 0);
	while (pm_cursor_left(&units)) {
		unsigned offset_size;
		struct pm_cursor unit = pm_dwarf_next_part(&units, &offset_size);
		if (unit.size < 3 + offset_size ||
		    has_sound_header(unit, offset_size, sections->of[PM_DWARF_ABBREV].size))
			continue;
		if (!*out_copy) {
			PM_TRY_ALLOC(*out_copy = malloc(info->size));
			info->bytes = memcpy(*out_copy, info->bytes, info->size);
		}
		uint8_t *header = memset(*out_copy + (unit.data - units.data), 0, unit.size);
		header[sections->file->facts.is_big_endian] = 4; /* the version */
		header[2 + offset_size] = 4;			 /* the address size */
	}
	return NULL;
}

static bool add_section(Elf *elf, size_t name, unsigned type, const void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	if (!data)
		return false;
	data->d_buf = (void *)bytes;
	data->d_size = size;
	GElf_Shdr header = { .sh_name = (GElf_Word)name, .sh_type = type, .sh_size = size };
	return gelf_update_shdr(section, &header);
}

static bool fill_elf(Elf *elf, const struct pm_dwarf_sections *sections)
{
	const struct pm_binary_facts *facts = &sections->file->facts;
	GElf_Ehdr header = { .e_type = ET_DYN, .e_version = EV_CURRENT, .e_shstrndx = 1 };
	memcpy(header.e_ident, sections->file->image, EI_NIDENT);
	bool is_filled = gelf_newehdr(elf, facts->is_64_bit ? ELFCLASS64 : ELFCLASS32) &&
			 add_section(elf, 0, SHT_STRTAB, section_names, sizeof(section_names)) &&
			 gelf_update_ehdr(elf, &header);
	for (unsigned i = 0; i < PM_DWARF_SECTION_COUNT && is_filled; i++) {
		struct pm_section contents = sections->of[i];
		/* libdw turns down a file of strings alone, which dwz may well write. */
		if (i == PM_DWARF_LINE && !sections->of[PM_DWARF_INFO].size)
			contents = sections->of[PM_DWARF_STR];
		if (contents.size)
			is_filled = add_section(elf, name_offset(i), SHT_PROGBITS, contents.bytes,
						contents.size);
	}
	return is_filled;
}

struct pm_error *pm_dwarf_check_room(size_t unit_count)
{
	size_t size = ROOM_BYTES + unit_count * ROOM_BYTES_PER_UNIT;
	void *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	PM_TRY_ALLOC(room != MAP_FAILED);
	munmap(room, size);
	return NULL;
}

struct pm_error *pm_dwarf_handle_init(struct pm_dwarf_handle *handle,
				      const struct pm_dwarf_sections *sections)
{
	PM_TRY(pm_dwarf_check_room(0));
	/* libelf wants a descriptor even for an image that is never written. */
	PM_AUTO_CLOSE int fd = open("/", O_PATH | O_CLOEXEC);
	if (fd < 0)
		return pm_error_system(errno, "cannot open /");
	handle->elf = elf_begin(fd, ELF_C_WRITE, NULL);
	PM_TRY_ALLOC(handle->elf && elf_cntl(handle->elf, ELF_C_FDDONE) == 0 &&
		     fill_elf(handle->elf, sections));
	handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
	return handle->dwarf ? NULL : pm_dwarf_error();
}

void pm_dwarf_handle_fini(struct pm_dwarf_handle *handle)
{
	dwarf_end(handle->dwarf);
	elf_end(handle->elf);
	*handle = (struct pm_dwarf_handle){ 0 };
}

bool pm_dwarf_unit_at(const struct pm_dwarf_handle *handle, uint64_t offset, Dwarf_Die *out)
{
	Dwarf_Die inside;
	return dwarf_offdie(handle->dwarf, offset, &inside) &&
	       dwarf_diecu(&inside, out, NULL, NULL);
}

const char *pm_dwarf_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr(die, name, &attribute));
	return text ? text : "";
}

bool pm_dwarf_number(Dwarf_Die *die, unsigned name, uint64_t *out)
{
	Dwarf_Attribute attribute;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), out) == 0;
}

struct pm_error *pm_dwarf_error(void)
{
	if (errno == ENOMEM) /* libdw's own error numbers are private */
		return pm_error_nomem();
	return pm_error_new(PM_ECORRUPT, "%s", dwarf_errmsg(-1));
}
