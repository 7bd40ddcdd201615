/* The records are those of tools/perf/Documentation/jitdump-specification.txt in Linux. */
#include "object/jit_details.h"

#include "base/text.h"

#define SMALLEST_LINE_ENTRY 17
#define SAME_FILE "\xff"
/* V8 gives lines the addresses that they would have behind the header of an ELF file. */
#define V8_LINE_BIAS 64

static int compare_lines(const void *left, const void *right)
{
	const struct pm_jit_line *a = left;
	const struct pm_jit_line *b = right;
	int order = PM_COMPARE(a->offset, b->offset);
	if (!order)
		order = PM_COMPARE(a->line, b->line);
	return order ? order : strcmp(a->file, b->file);
}

static struct pm_error *keep_file_name(struct pm_interner *files, const char *name,
				       const char **file)
{
	if (pm_text_equal(name, SAME_FILE) || pm_text_equal(name, *file))
		return NULL;
	uint32_t id;
	PM_TRY(pm_interner_add_string(files, name, &id));
	*file = pm_interner_string(files, id);
	return NULL;
}

struct pm_error *pm_jit_details_read_lines(struct pm_cursor *body, bool is_from_v8,
					   struct pm_arena *arena, struct pm_interner *files,
					   struct pm_jit_details *details, uint64_t *out_vaddr)
{
	*out_vaddr = pm_cursor_u64(body);
	uint64_t count = pm_cursor_u64(body);
	if (!count || count > pm_cursor_left(body) / SMALLEST_LINE_ENTRY)
		return NULL;
	struct pm_jit_line *lines = pm_arena_allocate(arena, count * sizeof(*lines));
	PM_TRY_ALLOC(lines);
	const char *file = "";
	size_t kept = 0;
	bool is_sorted = true;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t offset =
			pm_cursor_u64(body) - *out_vaddr - (is_from_v8 ? V8_LINE_BIAS : 0);
		uint32_t line = pm_cursor_u32(body);
		pm_cursor_skip(body, 4); /* a discriminator */
		const char *name = pm_cursor_string(body);
		if (body->overrun)
			return NULL;
		PM_TRY(keep_file_name(files, name, &file));
		if (offset > UINT32_MAX)
			continue;
		is_sorted &= !kept || lines[kept - 1].offset <= offset;
		lines[kept++] = (struct pm_jit_line){ (uint32_t)offset, line, file };
	}
	if (!is_sorted)
		qsort(lines, kept, sizeof(*lines), compare_lines);
	details->lines = lines;
	details->line_count = kept;
	return NULL;
}

struct pm_error *pm_jit_details_read_table(struct pm_cursor *body, struct pm_arena *arena,
					   struct pm_cfi_section *out)
{
	uint64_t size = pm_cursor_u64(body);
	uint64_t header_size = pm_cursor_u64(body);
	pm_cursor_skip(body, 8); /* how much of it is in the process's memory */
	/* The specification has the search table first, but perf and the compilers have it last. */
	const uint8_t *bytes = pm_cursor_bytes(body, size);
	*out = (struct pm_cfi_section){ .address_size = 8, .swap = body->swap };
	if (!bytes || size <= header_size)
		return NULL;
	PM_TRY_ALLOC(out->contents.bytes = pm_arena_copy(arena, bytes, size - header_size));
	out->contents.size = size - header_size;
	return NULL;
}

static bool next_entry(const struct pm_cfi_section *section, uint64_t *offset,
		       struct pm_cfi_entry *out)
{
	for (uint64_t at = *offset; pm_cfi_entry_skip(section, offset); at = *offset) {
		if (pm_cfi_entry_at(section, at, out))
			return true;
	}
	return false;
}

/*
 * The table is meant to follow the code at the next multiple of 8. Python 3.13 assumes one size of
 * code for all processors, so a lone entry is taken to start with the code wherever it says.
 */
void pm_jit_details_place_table(struct pm_jit_details *details, uint64_t code_size)
{
	struct pm_cfi_section *section = &details->eh_frame;
	struct pm_cfi_entry first;
	struct pm_cfi_entry second;
	uint64_t offset = 0;
	section->contents.elf_addr = PM_ALIGN_UP(code_size, 8);
	if (next_entry(section, &offset, &first) && !next_entry(section, &offset, &second))
		section->contents.elf_addr -= first.start_elf_addr;
}

const struct pm_jit_line *pm_jit_details_line(const struct pm_jit_details *details, uint64_t offset)
{
	size_t above = 0;
	for (size_t high = details ? details->line_count : 0; above < high;) {
		size_t middle = above + (high - above) / 2;
		if (details->lines[middle].offset <= offset)
			above = middle + 1;
		else
			high = middle;
	}
	return above ? &details->lines[above - 1] : NULL;
}

bool pm_jit_details_row(const struct pm_jit_details *details, uint64_t offset,
			struct pm_cfi_row *out)
{
	struct pm_cfi_entry entry;
	uint64_t at = 0;
	while (details && details->eh_frame.contents.size &&
	       next_entry(&details->eh_frame, &at, &entry)) {
		if (offset - entry.start_elf_addr < entry.size)
			return pm_cfi_entry_row(&entry, offset, out);
	}
	return false;
}
