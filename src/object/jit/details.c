/* The records are those of tools/perf/Documentation/jitdump-specification.txt in Linux. */
#include "object/jit/details.h"

#include "base/text.h"

#define SMALLEST_LINE_ENTRY 17
#define MAX_PADDING 7
#define SAME_FILE "\xff"
/* V8 gives lines the addresses that they would have behind the header of an ELF file. */
#define V8_LINE_BIAS 64

static int compare_lines(const void *left, const void *right)
{
	const struct pm_jit_line *a = left;
	const struct pm_jit_line *b = right;
	int order = PM_COMPARE(a->offset, b->offset);
	return order ? order : PM_COMPARE(a->line, b->line);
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

struct entries {
	struct pm_cursor body;
	uint64_t code_vaddr; /* as their addresses have it */
	struct pm_jit_line *lines;
	size_t count;
};

/** Reads what comes before an entry's file name. False if that is not in the code. */
static bool read_place(const struct entries *entries, struct pm_cursor *body,
		       struct pm_jit_line *out)
{
	uint64_t offset = pm_cursor_u64(body) - entries->code_vaddr;
	*out = (struct pm_jit_line){ (uint32_t)offset, pm_cursor_u32(body) };
	pm_cursor_skip(body, 4); /* a discriminator */
	return offset <= UINT32_MAX && !body->overrun;
}

static struct pm_error *read_entries(const struct entries *entries, struct pm_interner *files,
				     bool *out_are_sound)
{
	struct pm_cursor body = entries->body;
	const char *file = "";
	*out_are_sound = false;
	for (struct pm_jit_line *line = entries->lines; line < entries->lines + entries->count;
	     line++) {
		if (!read_place(entries, &body, line))
			return NULL;
		PM_TRY(keep_file_name(files, pm_cursor_string(&body), &file));
		line->file = file;
	}
	*out_are_sound = !body.overrun && pm_cursor_left(&body) <= MAX_PADDING;
	return NULL;
}

static bool read_entries_of_size(const struct entries *entries, size_t size)
{
	struct pm_cursor body = entries->body;
	for (size_t i = 0; i < entries->count; i++) {
		struct pm_cursor entry = pm_cursor_slice(&body, size);
		if (!read_place(entries, &entry, &entries->lines[i]))
			return false;
	}
	return true;
}

/** Node.js 18 writes a name only in the first entry, and SAME_FILE in the others. */
static bool read_entries_after_one_name(const struct entries *entries, size_t padding)
{
	const size_t entry_size = SMALLEST_LINE_ENTRY + strlen(SAME_FILE);
	struct pm_cursor body = entries->body;
	size_t rest_size = (entries->count - 1) * entry_size + padding;
	if (pm_cursor_left(&body) < SMALLEST_LINE_ENTRY + rest_size)
		return false;
	struct pm_cursor entry = pm_cursor_slice(&body, pm_cursor_left(&body) - rest_size);
	bool is_sound = read_place(entries, &entry, &entries->lines[0]);
	for (size_t i = 1; i < entries->count && is_sound; i++)
		is_sound = read_place(entries, &body, &entries->lines[i]) &&
			   pm_text_equal(pm_cursor_string(&body), SAME_FILE);
	return is_sound;
}

/**
 * The V8 of Node.js writes file names that it has freed, and which now start with pointers and
 * zeros. They have kept their length, so the entries of one file can be found all the same.
 */
static bool read_entries_without_names(const struct entries *entries)
{
	for (size_t padding = 0; padding <= MAX_PADDING; padding++) {
		if (read_entries_after_one_name(entries, padding))
			return true;
	}
	size_t left = pm_cursor_left(&entries->body);
	for (size_t size = left / entries->count;
	     size >= SMALLEST_LINE_ENTRY && left - size * entries->count <= MAX_PADDING; size--) {
		if (read_entries_of_size(entries, size))
			return true;
	}
	return false;
}

static bool is_sorted(const struct entries *entries)
{
	for (size_t i = 1; i < entries->count; i++) {
		if (entries->lines[i].offset < entries->lines[i - 1].offset)
			return false;
	}
	return true;
}

struct pm_error *pm_jit_details_read_lines(struct pm_cursor *body, bool is_from_v8,
					   struct pm_arena *arena, struct pm_interner *files,
					   struct pm_jit_details *details, uint64_t *out_vaddr)
{
	*out_vaddr = pm_cursor_u64(body);
	uint64_t count = pm_cursor_u64(body);
	if (!count || count > pm_cursor_left(body) / SMALLEST_LINE_ENTRY)
		return NULL;
	const struct entries entries = { *body, *out_vaddr + (is_from_v8 ? V8_LINE_BIAS : 0),
					 pm_arena_allocate(arena, count * sizeof(*entries.lines)),
					 count };
	PM_TRY_ALLOC(entries.lines);
	bool are_sound;
	PM_TRY(read_entries(&entries, files, &are_sound));
	if (!are_sound && !(is_from_v8 && read_entries_without_names(&entries)))
		return NULL;
	if (!is_sorted(&entries))
		qsort(entries.lines, count, sizeof(*entries.lines), compare_lines);
	details->lines = entries.lines;
	details->line_count = count;
	return NULL;
}

/** V8 names a function as in "JS:*hot /app/main.js:2:13". Older ones leave the column out. */
struct pm_error *pm_jit_details_name_file(struct pm_jit_details *details, const char *function,
					  struct pm_interner *files)
{
	if (!details->line_count || details->lines->file)
		return NULL;
	const char *start = strchrnul(function, ' ');
	start += *start == ' ';
	const char *end = start + strlen(start);
	for (int numbers = 0; numbers < 2; numbers++) {
		const char *colon = memrchr(start, ':', (size_t)(end - start));
		if (colon && colon + 1 + strspn(colon + 1, "0123456789") == end)
			end = colon;
	}
	uint32_t id;
	PM_TRY(pm_interner_add(files, start, (size_t)(end - start), &id));
	for (size_t i = 0; i < details->line_count; i++)
		details->lines[i].file = pm_interner_string(files, id);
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
