#include "object/dwarf/values.h"

#include <dwarf.h>

/** A cursor at the bytes of @attribute. */
static struct pm_cursor bytes_of(const struct pm_split_unit *unit, const Dwarf_Attribute *attribute)
{
	Dwarf_Die top = unit->top;
	uint64_t offset = dwarf_dieoffset(&top) + (uint64_t)(attribute->valp - (uint8_t *)top.addr);
	return pm_dwarf_cursor(&unit->sections, PM_DWARF_INFO, offset);
}

/** An index into a table, of @size bytes; 0 is a LEB128 number. */
static uint64_t read_index(const struct pm_split_unit *unit, const Dwarf_Attribute *attribute,
			   unsigned size)
{
	struct pm_cursor bytes = bytes_of(unit, attribute);
	if (!size)
		return pm_cursor_uleb(&bytes);
	bool is_big_endian = unit->sections.file->facts.is_big_endian;
	uint64_t index = 0;
	for (unsigned i = 0; i < size; i++)
		index |= (uint64_t)pm_cursor_u8(&bytes) << 8 * (is_big_endian ? size - 1 - i : i);
	return index;
}

static const char *indexed_string(const struct pm_split_unit *unit, uint64_t index)
{
	/* From version 5 on, the table starts with its length and four more bytes. */
	struct pm_cursor offsets = pm_dwarf_cursor(&unit->sections, PM_DWARF_STR_OFFSETS,
						   unit->version >= 5 ? 2 * unit->offset_size : 0);
	if (index >= pm_cursor_left(&offsets) / unit->offset_size)
		return NULL;
	return pm_elf_string(&unit->sections.of[PM_DWARF_STR],
			     pm_dwarf_word_at(offsets, index, unit->offset_size));
}

const char *pm_value_string(const struct pm_split_unit *split, Dwarf_Attribute *attribute)
{
	unsigned form = split && attribute ? attribute->form : 0;
	if (form == DW_FORM_strx || form == DW_FORM_GNU_str_index)
		return indexed_string(split, read_index(split, attribute, 0));
	if (form >= DW_FORM_strx1 && form <= DW_FORM_strx4)
		return indexed_string(split,
				      read_index(split, attribute, form - DW_FORM_strx1 + 1));
	if (form == DW_FORM_strp)
		return pm_elf_string(&split->sections.of[PM_DWARF_STR],
				     read_index(split, attribute, split->offset_size));
	return dwarf_formstring(attribute);
}

const char *pm_value_text(const struct pm_split_unit *split, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *text = pm_value_string(split, dwarf_attr(die, name, &attribute));
	return text ? text : "";
}

static uint64_t indexed_address(const struct pm_split_unit *unit, uint64_t index)
{
	return pm_dwarf_word_at(pm_dwarf_cursor(&unit->sections, PM_DWARF_ADDR, 0), index,
				unit->address_size);
}

bool pm_value_address(const struct pm_split_unit *split, Dwarf_Attribute *attribute, uint64_t *out)
{
	unsigned form = split && attribute ? attribute->form : 0;
	if (form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index)
		*out = indexed_address(split, read_index(split, attribute, 0));
	else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
		*out = indexed_address(split,
				       read_index(split, attribute, form - DW_FORM_addrx1 + 1));
	else
		return dwarf_formaddr(attribute, out) == 0;
	return true;
}

static struct pm_error *read_address_pairs(const struct pm_split_unit *unit, struct pm_cursor list,
					   struct pm_range_map *out)
{
	uint64_t base = unit->base_elf_addr;
	for (;;) {
		uint64_t start = pm_dwarf_word(&list, unit->address_size);
		uint64_t end = pm_dwarf_word(&list, unit->address_size);
		if (!start && !end)
			return NULL;
		if (start == (unit->address_size == 8 ? UINT64_MAX : UINT32_MAX))
			base = end;
		else
			PM_TRY(pm_range_map_add(out, base + start, base + end, 0));
	}
}

/** A split unit cannot be relocated, so its lists hold no address but by index. */
static struct pm_error *read_range_entries(const struct pm_split_unit *unit, struct pm_cursor list,
					   struct pm_range_map *out)
{
	uint64_t base = unit->base_elf_addr;
	for (uint8_t kind; (kind = pm_cursor_u8(&list)) != DW_RLE_end_of_list;) {
		if (kind > DW_RLE_offset_pair)
			return pm_error_new(PM_ECORRUPT, "damaged range list");
		uint64_t start = pm_cursor_uleb(&list);
		start = kind == DW_RLE_offset_pair ? base + start : indexed_address(unit, start);
		if (kind == DW_RLE_base_addressx) {
			base = start;
			continue;
		}
		uint64_t end = pm_cursor_uleb(&list);
		if (kind == DW_RLE_startx_endx)
			end = indexed_address(unit, end);
		else
			end += kind == DW_RLE_startx_length ? start : base;
		PM_TRY(pm_range_map_add(out, start, end, 0));
	}
	return NULL;
}

static struct pm_error *read_split_ranges(const struct pm_split_unit *unit,
					  Dwarf_Attribute *attribute, struct pm_range_map *out)
{
	const struct pm_dwarf_sections *sections = &unit->sections;
	struct pm_cursor value = bytes_of(unit, attribute);
	uint64_t offset;
	if (attribute->form == DW_FORM_rnglistx) {
		/* The table of offsets follows the length and eight bytes of header. */
		uint64_t table = (unit->offset_size == 8 ? 12 : 4) + 8;
		offset = table +
			 pm_dwarf_word_at(pm_dwarf_cursor(sections, PM_DWARF_RNGLISTS, table),
					  pm_cursor_uleb(&value), unit->offset_size);
	} else {
		offset = pm_dwarf_word(&value, unit->offset_size);
	}
	if (unit->version < 5)
		return read_address_pairs(unit, pm_dwarf_cursor(sections, PM_DWARF_RANGES, offset),
					  out);
	return read_range_entries(unit, pm_dwarf_cursor(sections, PM_DWARF_RNGLISTS, offset), out);
}

struct pm_error *pm_value_ranges(const struct pm_split_unit *split, Dwarf_Die *die,
				 Dwarf_Attribute *attribute, struct pm_range_map *out)
{
	if (split)
		return read_split_ranges(split, attribute, out);
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		PM_TRY(pm_range_map_add(out, start, end, 0));
	return NULL;
}
