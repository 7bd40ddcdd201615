#include "object/cfi/entry.h"

#include <dwarf.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70

/* What both kinds of entry start with. */
struct record {
	struct pm_cursor body;
	bool is_shared;		/* a CIE */
	uint64_t shared_offset; /* of an FDE's CIE */
};

static uint64_t read_encoded_number(const struct pm_cfi_section *section, struct pm_cursor *cursor,
				    uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return section->address_size == 8 ? pm_cursor_u64(cursor) : pm_cursor_u32(cursor);
	case DW_EH_PE_uleb128:
		return pm_cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return (uint64_t)pm_cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return pm_cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)pm_cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return pm_cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)pm_cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return pm_cursor_u64(cursor);
	default:
		cursor->overrun = true;
		return 0;
	}
}

uint64_t pm_cfi_read_pointer(const struct pm_cfi_section *section, struct pm_cursor *cursor,
			     uint8_t encoding)
{
	if (cursor->overrun)
		return 0;
	size_t field_offset = (size_t)(cursor->data - section->contents.bytes) + cursor->position;
	uint64_t value = read_encoded_number(section, cursor, encoding);
	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		value += section->contents.elf_addr + field_offset;
	else if ((encoding & ENCODING_BASE) != DW_EH_PE_absptr)
		cursor->overrun = true;
	return section->address_size == 8 ? value : (uint32_t)value;
}

/** Reads the length at *@offset, moves *@offset past the entry and lends its contents. */
static struct pm_cursor read_contents(const struct pm_cfi_section *section, uint64_t *offset,
				      bool *out_is_wide)
{
	struct pm_cursor cursor =
		pm_cursor_over(section->contents.bytes, section->contents.size, section->swap);
	pm_cursor_skip(&cursor, *offset);
	uint64_t length = pm_cursor_u32(&cursor);
	*out_is_wide = length == UINT32_MAX;
	if (*out_is_wide)
		length = pm_cursor_u64(&cursor);
	struct pm_cursor contents = pm_cursor_slice(&cursor, length);
	*offset = cursor.position;
	return contents;
}

bool pm_cfi_entry_skip(const struct pm_cfi_section *section, uint64_t *offset)
{
	bool is_wide;
	return !read_contents(section, offset, &is_wide).overrun;
}

static bool read_record(const struct pm_cfi_section *section, uint64_t offset, struct record *out)
{
	bool is_wide;
	out->body = read_contents(section, &offset, &is_wide);
	if (section->is_debug_frame) {
		uint64_t id = is_wide ? pm_cursor_u64(&out->body) : pm_cursor_u32(&out->body);
		out->is_shared = id == (is_wide ? UINT64_MAX : UINT32_MAX);
		out->shared_offset = id;
	} else {
		uint32_t distance = pm_cursor_u32(&out->body);
		out->is_shared = distance == 0;
		out->shared_offset = offset - out->body.size - distance;
	}
	return !out->body.overrun;
}

static bool read_augmentation(const char *letters, struct pm_cursor *body,
			      struct pm_cfi_entry *entry)
{
	if (letters[0] != 'z') {
		entry->is_signal_frame = strcmp(letters, "S") == 0;
		return !letters[0] || entry->is_signal_frame;
	}
	entry->has_augmentation_data = true;
	struct pm_cursor data = pm_cursor_slice(body, pm_cursor_uleb(body));
	for (const char *letter = letters + 1; *letter; letter++) {
		if (*letter == 'R')
			entry->pointer_encoding = pm_cursor_u8(&data);
		else if (*letter == 'L') /* how exception tables are pointed to */
			pm_cursor_skip(&data, 1);
		else if (*letter == 'P') /* the personality routine */
			read_encoded_number(entry->section, &data, pm_cursor_u8(&data));
		else if (*letter == 'S')
			entry->is_signal_frame = true;
		else if (*letter != 'B' && *letter != 'G') /* AArch64's signing key, memory tags */
			break;
	}
	return !data.overrun;
}

static bool read_shared_part(uint64_t offset, struct pm_cfi_entry *entry)
{
	struct record record;
	if (!read_record(entry->section, offset, &record) || !record.is_shared)
		return false;
	struct pm_cursor *body = &record.body;
	uint8_t version = pm_cursor_u8(body);
	const char *augmentation = pm_cursor_string(body);
	if (version != 1 && version != 3 && version != 4)
		return false;
	if (version == 4) {
		uint8_t address_size = pm_cursor_u8(body);
		uint8_t segment_size = pm_cursor_u8(body);
		if (address_size != entry->section->address_size || segment_size)
			return false;
	}
	entry->code_alignment = pm_cursor_uleb(body);
	entry->data_alignment = pm_cursor_sleb(body);
	entry->return_column = version == 1 ? pm_cursor_u8(body) : pm_cursor_uleb(body);
	if (!read_augmentation(augmentation, body, entry))
		return false;
	entry->shared_instructions = *body;
	return !body->overrun;
}

bool pm_cfi_entry_at(const struct pm_cfi_section *section, uint64_t offset,
		     struct pm_cfi_entry *out)
{
	struct record record;
	struct pm_cfi_entry entry = { .section = section, .pointer_encoding = DW_EH_PE_absptr };
	if (!read_record(section, offset, &record) || record.is_shared ||
	    !read_shared_part(record.shared_offset, &entry))
		return false;
	struct pm_cursor *body = &record.body;
	entry.start_elf_addr = pm_cfi_read_pointer(section, body, entry.pointer_encoding);
	entry.size = read_encoded_number(section, body, entry.pointer_encoding);
	if (entry.has_augmentation_data)
		pm_cursor_skip(body, pm_cursor_uleb(body));
	if (body->overrun)
		return false;
	entry.instructions = *body;
	*out = entry;
	return true;
}
